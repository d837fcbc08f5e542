package fold

import (
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/reference"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// MaxSymbolic is the most elements whose expressions are followed: two pads for every axis.
const MaxSymbolic = 2 * graph.MaxRank

// maxText bounds the length of an expression, which could otherwise double at every node.
const maxText = 400

func isSmall(t graph.Type) bool {
	n, ok := t.Len().Const()
	_, static := t.Static()
	return ok && static && n <= MaxSymbolic && (t.Elem.IsInt() || t.Elem == dtype.Bool)
}

// symbolic returns the elements of the result of n, or nil, given a way to find its operands'.
func (f *Folder) symbolic(n *graph.Node, elements func(*graph.Value) ([]dim.Expr, bool)) []dim.Expr {
	if op, ok := n.Op.(graph.Dims); ok {
		return append([]dim.Expr{}, op.Values...)
	}
	if len(n.Out) != 1 || !isSmall(n.Out[0].Type) {
		return nil
	}
	in := make([][]dim.Expr, len(n.In))
	for i, v := range n.In {
		var ok bool
		if in[i], ok = elements(v); !ok {
			return nil
		}
	}
	var out []dim.Expr
	switch op := n.Op.(type) {
	case graph.Pointwise:
		if e, err := op.Expr(graph.Types(n.In)); err == nil {
			out = pointwise(op, e, in)
		}
	case graph.Reduce:
		out = reduce(op, n.In[0].Type, n.Out[0].Type, in[0])
	case graph.View, graph.Store, graph.Concat, graph.Pad:
		return f.move(n, in)
	case graph.Gather:
		return f.move(n, in[:1])
	case graph.Scatter:
		if op.By == "" {
			return f.move(n, in[:2])
		}
	}
	if slices.ContainsFunc(out, func(e dim.Expr) bool { return !fits(e, n.Out[0].Elem) }) {
		return nil
	}
	return out
}

// Follow is like Symbolic for a tensor of sizes that may come from data. It asks bind for the
// elements of the data, as far back as it can follow, so that a shape which is joined from data
// and constants keeps its constants.
func (f *Folder) Follow(v *graph.Value, bind func(*graph.Value) []dim.Expr) []dim.Expr {
	budget := 64 // nodes; an exporter's longest idiom for one shape has about 30
	var follow func(v *graph.Value) ([]dim.Expr, bool)
	follow = func(v *graph.Value) ([]dim.Expr, bool) {
		if es, ok := f.Symbolic(v); ok {
			return es, true
		}
		if budget--; budget > 0 && v.Def != nil && f.isFollowed(v.Def) {
			if es := f.symbolic(v.Def, follow); es != nil {
				return es, true
			}
		}
		return bind(v), true
	}
	es, _ := follow(v)
	return es
}

// isFollowed leaves out arithmetic, where one symbol for the result makes for shorter dims.
func (f *Folder) isFollowed(n *graph.Node) bool {
	switch n.Op.(type) {
	case graph.Gather:
		if _, ok := f.Constant(n.In[1]); !ok {
			return false
		}
	case graph.View, graph.Concat:
	default:
		return false
	}
	return !slices.ContainsFunc(n.In, func(v *graph.Value) bool { return !isSmall(v.Type) })
}

// fits reports whether e can stand for an element of type t, which would wrap. Sizes and their
// products are taken to fit in an int32, since exporters cast shapes to that.
func fits(e dim.Expr, t dtype.Type) bool {
	if e == dim.Overflow || len(e.String()) > maxText {
		return false
	}
	lo, hi := e.Bounds()
	if t.Int(t.Lowest()) <= lo && lo > math.MinInt64 && hi <= t.Int(t.Highest()) && hi < math.MaxInt64 {
		return true
	}
	const most = math.MaxInt32 / 2 // room for a size to be added
	isLarge := func(n int64) bool { return n < -most || n > most }
	return (t == dtype.Int64 || t == dtype.Int32) && !isLarge(e.Offset()) &&
		!slices.ContainsFunc(e.Terms(), func(t dim.Term) bool { return isLarge(t.Coef) })
}

// move evaluates an op that only moves the elements of its first operands, by moving their numbers.
func (f *Folder) move(n *graph.Node, moved [][]dim.Expr) []dim.Expr {
	var all []dim.Expr
	operands := make([]*value.Value, len(n.In))
	for i, v := range n.In {
		if i >= len(moved) {
			if operands[i], _ = f.Constant(v); operands[i] == nil {
				return nil
			}
			continue
		}
		shape, _ := v.Static()
		operands[i] = value.New(dtype.Int64, shape...)
		for j, e := range moved[i] {
			value.Elems[int64](operands[i])[j], all = int64(len(all)), append(all, e)
		}
	}
	results, err := reference.Apply(n, operands, reference.Options{})
	if err != nil {
		return nil
	}
	out := make([]dim.Expr, results[0].Len())
	for i, number := range value.Elems[int64](results[0]) {
		out[i] = all[number]
	}
	return out
}

func reduce(op graph.Reduce, from, to graph.Type, in []dim.Expr) []dim.Expr {
	shape, _ := from.Static()
	n, _ := to.Len().Const()
	out, seen := make([]dim.Expr, n), make([]bool, n)
	for i, e := range in {
		at, stride := 0, 1
		for axis, size := range slices.Backward(shape) {
			if !slices.Contains(op.Axes, axis) {
				at, stride = at+i%size*stride, stride*size
			}
			i /= size
		}
		if seen[at] {
			e = binaryRules[string(op.By)](out[at], e)
		}
		if out[at], seen[at] = e, true; !fits(e, to.Elem) {
			return nil
		}
	}
	return out
}
