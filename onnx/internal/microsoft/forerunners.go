package microsoft

import (
	"cmp"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/onnx/internal/importer"
)

// These ops came before the standard ones that do the same.
func init() {
	for name, f := range map[string]func(n *Node) *Value{
		"SampleOp":   func(n *Node) *Value { return n.In(0) },
		"GatherND":   func(n *Node) *Value { return n.Emit("GatherND", nil, n.In(0), n.In(1)) },
		"GridSample": func(n *Node) *Value { return n.As("GridSample", n.In(0), n.In(1)) },
		"Trilu":      func(n *Node) *Value { return n.As("Trilu", n.In(0), n.Opt(1)) },
		"ExpandDims": func(n *Node) *Value { return n.Emit("Unsqueeze", nil, n.In(0), n.Reshape(n.In(1), dim.One)) },
		"Pad":        func(n *Node) *Value { return n.As("Pad", n.In(0), n.Reshape(n.In(1), n.In(1).Len()), n.Opt(2)) },
		"Range": func(n *Node) *Value {
			return n.Emit("Range", nil, n.In(0), n.In(1), cmp.Or(n.Opt(2), n.Of(n.In(0).Elem, 1)))
		},
	} {
		register(importer.Ops{name: {1: func(n *Node) { n.Return(f(n)) }}})
	}
	register(importer.Ops{"Unique": {1: unique}})
}

func unique(n *Node) {
	out := n.EmitAll("Unique", 4, importer.Attrs{"sorted": false}, n.In(0))
	n.Return(out[0], out[2], out[3])
}
