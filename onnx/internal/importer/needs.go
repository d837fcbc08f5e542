package importer

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/value"
)

// errBlocked abandons a node whose structure waits for what has been added to the importer's needs.
var errBlocked = errors.New("it depends on an input that is not fixed")

// source is what gives a symbol its value.
type source struct {
	frame  *frame
	inputs []string       // the shapes of these inputs,
	values []*graph.Value // or the contents of these values,
	dims   []dim.Expr     // or other symbols
}

// cause is all that some values and dims depend on.
type cause struct {
	specialise.Needs
	heavy bool // the way from the inputs leads through a product or a loop
}

func (im *importer) trace(values []*graph.Value, dims []dim.Expr) (c cause) {
	seen := map[any]bool{}
	for len(values)+len(dims) > 0 {
		for ; len(dims) > 0; dims = dims[1:] {
			for _, symbol := range dims[0].Symbols() {
				if s := im.sources[symbol]; !seen[symbol] {
					seen[symbol], c.Shapes = true, append(c.Shapes, s.inputs...)
					values, dims = append(values, s.values...), append(dims, s.dims...)
				}
			}
		}
		for ; len(values) > 0; values = values[1:] {
			v := values[0]
			if _, isConstant := im.folder.Constant(v); seen[v] || isConstant {
				continue
			}
			seen[v] = true
			if name, isInput := im.inputs[v]; isInput {
				c.Values = append(c.Values, name)
			} else if n := v.Def; n != nil {
				values, c.heavy = append(values, n.In...), c.heavy || graph.IsContraction(n.Op) || graph.Is[graph.Loop](v)
				n.Mentions(func(d dim.Expr) { dims = append(dims, d) })
			}
		}
	}
	return c
}

// demand abandons the node, and asks for the inputs that would make constants of values and dims.
// what is the thing that must be known, for where no input would help.
func (im *importer) demand(what string, values []*graph.Value, dims []dim.Expr) {
	c := im.trace(values, dims)
	if len(c.Values)+len(c.Shapes) == 0 {
		graph.Failf("%s must be known before the model runs, but only a run can tell", what)
	}
	im.needs.Values = union(im.needs.Values, c.Values)
	im.needs.Shapes = slices.DeleteFunc(union(im.needs.Shapes, c.Shapes), func(name string) bool {
		return slices.Contains(im.needs.Values, name)
	})
	check(errBlocked)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(append(a, b...))))
}

// Known returns the elements of v if they depend on no input. v may be nil.
func (n *Node) Known(v *graph.Value) (*value.Value, bool) {
	if v == nil {
		return nil, false
	}
	return n.im.folder.Constant(v)
}

// Constant returns the elements of v, and has the program specialised on inputs if that is what it
// takes. It is for structure, such as axes. A size should come from Sizes.
func (n *Node) Constant(v *graph.Value) *value.Value {
	constant, ok := n.Known(v)
	if es, isSymbolic := n.im.folder.Symbolic(v); !ok && isSymbolic {
		n.im.demand("one of its inputs", nil, es)
	} else if !ok {
		n.im.demand("one of its inputs", []*graph.Value{v}, nil)
	}
	return constant
}

// ConstInts returns the Constant elements of v, or nil if v is nil.
func (n *Node) ConstInts(v *graph.Value) []int {
	return elements(n, v, func(bits uint64) int { return clampInt(v.Elem.Int(bits)) })
}

// ConstFloats returns the Constant elements of v, or nil if v is nil.
func (n *Node) ConstFloats(v *graph.Value) []float64 {
	return elements(n, v, func(bits uint64) float64 { return v.Elem.Float(bits) })
}

func elements[T any](n *Node, v *graph.Value, convert func(bits uint64) T) []T {
	if v == nil {
		return nil
	}
	if !v.IsPlain() {
		graph.Failf("it needs numbers, but got %v", v.Type)
	}
	constant := n.Constant(v)
	out := make([]T, constant.Len())
	for i := range out {
		out[i] = convert(v.Elem.Load(constant.Data, i))
	}
	return out
}

// Static returns the value of a dim that decides structure, and has the program specialised on the
// shapes of inputs if that is what it takes.
func (n *Node) Static(d dim.Expr) int {
	size, ok := d.Const()
	if !ok {
		n.im.demand("the size "+d.String(), nil, []dim.Expr{d})
	}
	return clampInt(size)
}

// CanBeStatic reports whether Static could find d, short of running the model to compile it.
func (n *Node) CanBeStatic(d dim.Expr) bool {
	_, isConst := d.Const()
	c := n.im.trace(nil, []dim.Expr{d})
	return isConst || !c.heavy && len(c.Values)+len(c.Shapes) > 0
}

// Ranked returns v, which must be a tensor. If only a run could tell its rank, the program is
// specialised on the inputs that decide it.
func (n *Node) Ranked(v *graph.Value) *graph.Value {
	if v.Kind != value.Tensor {
		graph.Failf("it needs a tensor, but got %v", v.Type)
	}
	if !v.AnyRank {
		return v
	}
	if constant, ok := n.Known(v); ok {
		return n.Const(constant)
	}
	deciding := v
	if graph.Is[graph.If](v) {
		deciding = v.Def.In[0]
	}
	n.im.demand("the rank of one of its inputs", []*graph.Value{deciding}, nil)
	return nil
}
