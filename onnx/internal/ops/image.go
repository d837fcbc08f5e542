package ops

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() { register(importer.Ops{"ImageDecoder": {20: imageDecoder}}) }

func imageDecoder(n *Node) {
	stream := n.In(0)
	if stream.Elem != dtype.Uint8 {
		graph.Failf("it needs bytes, but got %v", stream.Type)
	}
	rgb := n.Call("DecodeImage", graph.Tensor(dtype.Uint8, graph.AnySize, graph.AnySize, dim.Const(3)), stream)
	switch n.Choice("pixel_format", "RGB", "BGR", "Grayscale") {
	case "RGB":
		n.Return(rgb)
	case "BGR":
		n.Return(n.Flip(rgb, 2))
	default: // the luma of ITU-R BT.601, in units of 1/65536
		luma := n.Sum(n.Mul(n.Cast(rgb, dtype.Int32), importer.List(n, []int32{19595, 38470, 7471})), 2)
		n.Return(n.Cast(n.Apply("shr", n.Add(luma, 1<<15), 16), dtype.Uint8))
	}
}
