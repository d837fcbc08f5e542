package microsoft

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
	"github.com/smelt/smelt/onnx/internal/ops"
)

func init() {
	register(importer.Ops{
		"NhwcConv":                     {1: nhwcConv},
		"NhwcMaxPool":                  {1: nhwcMaxPool},
		"ConvTransposeWithDynamicPads": {1: convTransposeWithDynamicPads},
		"CropAndResize":                {1: importer.Widened(cropAndResize)},
	})
}

// nhwcConv has the channels last in its weights too.
func nhwcConv(n *Node) {
	n.Return(n.MoveAxis(n.As("Conv", n.MoveAxis(n.In(0), -1, 1), n.MoveAxis(n.In(1), -1, 1), n.Opt(2)), 1, -1))
}

func nhwcMaxPool(n *Node) { n.Return(n.MoveAxis(n.As("MaxPool", n.MoveAxis(n.In(0), -1, 1)), 1, -1)) }

func convTransposeWithDynamicPads(n *Node) {
	y := n.As("ConvTranspose", n.In(0), n.In(1), n.Opt(3))
	if pads, rank := n.Sizes(n.Opt(2)), y.Rank()-2; len(pads) > 0 && n.Text("auto_pad", "NOTSET") == "NOTSET" {
		if len(pads) != 2*rank {
			graph.Failf("it has %d pads, but needs two for each of %d axes", len(pads), rank)
		}
		for i := range rank {
			y = n.Slice(y, 2+i, n.Size(pads[i]), n.Size(y.Shape[2+i].Sub(pads[i]).Sub(n.Size(pads[rank+i]))))
		}
	}
	n.Return(y)
}

// cropAndResize is TensorFlow's op. Its boxes are fractions of the distance from the first pixel to the last.
func cropAndResize(n *Node) {
	x, boxes, sizes := n.In(0), n.In(1), ops.Shape(n, n.In(3))
	if x.Rank() != 4 || len(sizes) != 2 {
		graph.Failf("it needs images of rank 4 and a crop_size of 2 numbers, but got %v and %d", x.Dense(), len(sizes))
	}
	shape := []dim.Expr{n.In(2).Len(), x.Shape[1], sizes[0], sizes[1]}
	boxes, images := n.Conform(boxes, "rois", shape[0], dim.Const(4)), n.Along(n.Cast(n.In(2), dtype.Int64), 0, 4)
	at, isInside := make([]*Value, 2), n.Of(dtype.Bool, true)
	for i, size := range sizes {
		edge := func(column int) *Value { return n.Along(n.Slice(boxes, 1, dim.Const(column), dim.One), 0, 4) }
		from, to, reach, step := edge(i), edge(2+i), x.Shape[2+i].Plus(-1), n.Index(shape, 2+i)
		p := n.Add(n.Mul(from, reach), n.Mul(n.Cast(step, x.Elem), n.Div(n.Mul(n.Sub(to, from), reach), size.Plus(-1))))
		p = n.Where(n.Equal(step, size.Plus(-1)), n.Mul(to, reach), p) // so that rounding cannot take it past the edge
		p = n.Where(n.Equal(size, 1), n.Mul(n.Mul(n.Add(from, to), 0.5), reach), p)
		isWithin := n.And(n.LessEqual(0, p), n.LessEqual(p, reach))
		at[i], isInside = n.Where(isWithin, p, 0), n.And(isInside, isWithin)
	}
	pixel := func(row, column *Value) *Value {
		index := func(v *Value) *Value { return n.Broadcast(n.Cast(v, dtype.Int64), shape...) }
		return n.Op(graph.Gather{From: []int{graph.Indexed, 1, graph.Indexed, graph.Indexed}}, x, index(images), index(row), index(column))
	}
	sample := func(p *Value, f func(p *Value) *Value) *Value {
		low := f(n.Floor(p))
		return n.Add(low, n.Mul(n.Sub(f(n.Apply("ceil", p)), low), n.Sub(p, n.Floor(p))))
	}
	if n.Choice("mode", "bilinear", "nearest") == "nearest" {
		sample = func(p *Value, f func(p *Value) *Value) *Value { return f(n.Floor(n.Add(p, 0.5))) }
	}
	y := sample(at[0], func(row *Value) *Value {
		return sample(at[1], func(column *Value) *Value { return pixel(row, column) })
	})
	n.Return(n.Where(isInside, y, n.Float("extrapolation_value", 0)))
}
