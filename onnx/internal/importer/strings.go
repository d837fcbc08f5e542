package importer

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// Str returns a scalar string.
func (n *Node) Str(s string) *graph.Value {
	return n.Const(&value.Value{Elem: dtype.String, Strings: []string{s}})
}

// Strs returns a vector of strings.
func (n *Node) Strs(texts ...string) *graph.Value {
	return n.Const(&value.Value{Elem: dtype.String, Shape: []int{len(texts)}, Strings: texts})
}

// StringsIn is In for an input that must hold strings.
func (n *Node) StringsIn(i int) *graph.Value {
	if n.In(i).Elem != dtype.String {
		graph.Failf("it needs strings, but got %v", n.In(i).Type)
	}
	return n.In(i)
}

// TakeStrings returns the string that each of ids stands for, counting through sources in row-major order.
func (n *Node) TakeStrings(ids *graph.Value, sources ...*graph.Value) *graph.Value {
	return n.Call("TakeStrings", graph.Tensor(dtype.String, ids.Shape...), append([]*graph.Value{ids}, sources...)...)
}

// Moving lets an op that only moves elements take strings, for which there are no primitives. It
// moves their numbers instead, and a library call then fetches the strings.
func Moving(build Build) Build {
	return func(n *Node) {
		var sources []*graph.Value
		var count dim.Expr
		for i, v := range n.inputs {
			if v != nil && v.Kind == value.Tensor && v.Elem == dtype.String {
				v = n.Ranked(v)
				n.inputs[i] = n.Reshape(n.Add(n.Iota(v.Len()), count), v.Shape...)
				sources, count = append(sources, v), n.Size(count.Add(v.Len()))
			}
		}
		build(n)
		for i, ids := range n.results {
			if sources != nil && ids != nil {
				n.results[i] = n.TakeStrings(ids, sources...)
			}
		}
	}
}
