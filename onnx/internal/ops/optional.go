package ops

import (
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"Optional":           {15: optional},
		"OptionalHasElement": {15: optionalHasElement},
		"OptionalGetElement": {15: optionalGetElement},
	})
}

func optional(n *Node) {
	if x := n.Any(0); x != nil {
		n.Return(n.Call("Wrap", graph.Container(value.Optional, x.Type), x))
		return
	}
	n.Return(n.Call("Wrap", graph.Container(value.Optional, n.Type("type"))))
}

// held returns what an optional holds, if the graph shows that. Any other value holds itself.
func held(v *Value) (items []*Value, known bool) {
	switch {
	case v == nil:
		return nil, true
	case v.Kind != value.Optional:
		return []*Value{v}, true
	}
	return calledWith(v, "Wrap")
}

func countItems(n *Node, container *Value) *Value {
	return n.Call("CountItems", graph.Tensor(dtype.Int64), container)
}

func optionalHasElement(n *Node) {
	if items, known := held(n.Any(0)); known {
		n.Return(n.Of(dtype.Bool, len(items) > 0))
		return
	}
	n.Return(n.Less(0, countItems(n, n.Any(0))))
}

func optionalGetElement(n *Node) {
	x := n.Given(0)
	if items, _ := held(x); len(items) > 0 {
		n.Return(items[0])
		return
	}
	n.Return(n.Call("Unwrap", *x.Item, x))
}
