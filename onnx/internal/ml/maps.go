package ml

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{"CastMap": {1: castMap}, "DictVectorizer": {1: dictVectorizer}, "ZipMap": {1: zipMap}})
}

func zipMap(n *Node) {
	x, labels := samples(n, n.In(0), dtype.Float32), labelsOf(n)
	if len(ascending(labels)) != labels.Len() {
		graph.Failf("one of its labels stands twice")
	}
	n.Require(x.Shape[1].Plus(-labels.Len()), "its input has {} columns for {} labels", x.Shape[1], dim.Const(labels.Len()))
	item := graph.Type{Kind: value.Map, Elem: labels.Elem, Item: &graph.Type{Elem: dtype.Float32}}
	n.Return(n.Call("ZipMaps", graph.Container(value.Sequence, item), x, n.Const(labels)))
}

// entries returns the keys and the values of the node's input, in the order of the keys.
func entries(n *Node) (keys, values *Value) {
	m := n.Any(0)
	if m == nil || m.Kind != value.Map || m.Item.Kind != value.Tensor {
		graph.Failf("its input must be a map to numbers or strings")
	}
	size := n.Fresh()
	both := n.CallAll(graph.Call{Name: "SortedEntries", Results: []graph.Type{graph.Tensor(m.Elem, size), graph.Tensor(m.Item.Elem, size)}}, m)
	return both[0], both[1]
}

// lookUp returns a row with the value of each of wanted, and 0 or "" for those that the map lacks.
func lookUp(n *Node, wanted, keys, values *Value) *Value {
	table := n.Emit("Concat", importer.Attrs{"axis": 0}, n.Const(value.New(values.Elem, 1)), values)
	return take(n, table, n.Unsqueeze(n.Add(n.Find(wanted, keys), 1), 0))
}

func dictVectorizer(n *Node) {
	keys, values := entries(n)
	n.Return(lookUp(n, n.Const(oneOf(n, "string_vocabulary", "int64_vocabulary")), keys, values))
}

func castMap(n *Node) {
	to := map[string]dtype.Type{"TO_FLOAT": dtype.Float32, "TO_STRING": dtype.String, "TO_INT64": dtype.Int64}
	keys, values := entries(n)
	values = n.Emit("Cast", importer.Attrs{"to": to[n.Choice("cast_to", "TO_FLOAT", "TO_STRING", "TO_INT64")]}, values)
	if n.Choice("map_form", "DENSE", "SPARSE") == "DENSE" {
		n.Return(n.Emit("Unsqueeze", nil, values, n.Vector(dim.Const(0))))
		return
	}
	size := n.Int("max_map", 1)
	if size < 1 {
		graph.Failf("its max_map is %d, but must be positive", size)
	}
	n.Return(lookUp(n, n.Iota(dim.Const(size)), keys, values))
}
