package importer

// Structure is what an op must know before it can be built: the ranks of its operands, its axes, the
// length of a shape. Where that is not constant, an op has three ways out, tried in this order:
//
//  1. The model's inputs decide it, and the program is specialised on them (this file).
//  2. It has a few possible values, and the node is built once for each, under an If (cases.go).
//  3. The node is compiled during the run (deferred.go).
//
// Ops see none of this. They ask, and are built again when there is an answer.

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/dtype"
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
	among  []int64        // the values that it can take, if those are few and known
}

// inputsBehind finds the inputs that, once fixed, make constants of values and dims. It fails if that
// takes the contents of an input that keyable refuses, or anything that only a run computes.
func (im *importer) inputsBehind(values []*graph.Value, dims []dim.Expr, keyable func(input *graph.Value) bool) (needs specialise.Needs, ok bool) {
	seen := map[any]bool{}
	values, dims = slices.Clone(values), slices.Clone(dims)
	for len(values)+len(dims) > 0 {
		for ; len(dims) > 0; dims = dims[1:] {
			for _, symbol := range dims[0].Symbols() {
				s := im.sources[symbol]
				if len(s.inputs)+len(s.values)+len(s.dims) == 0 { // a loop changes it
					return needs, false
				} else if !seen[symbol] {
					seen[symbol], needs.Shapes = true, append(needs.Shapes, s.inputs...)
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
			if name, isInput := im.inputs[v]; isInput && keyable(v) {
				needs.Values = append(needs.Values, name)
			} else if v.Def == nil || v.AnyRank || !mayFold(v.Def.Op) {
				return needs, false
			} else {
				values = append(values, v.Def.In...)
				v.Def.Mentions(func(d dim.Expr) { dims = append(dims, d) })
			}
		}
	}
	return needs, len(needs.Values)+len(needs.Shapes) > 0
}

// mayFold rules out the ops that cannot be evaluated while compiling, or are too costly to be.
func mayFold(op graph.Op) bool {
	switch op := op.(type) {
	case graph.Loop, graph.BlockMatMul:
		return false
	case graph.Call:
		return !op.Impure
	}
	return !graph.IsContraction(op)
}

// isFlag admits the inputs that have too few values to fill a cache of programs.
func isFlag(input *graph.Value) bool { return input.Elem == dtype.Bool && isShortList(input) }

// isShortList admits the inputs that could be a shape or a list of axes.
func isShortList(input *graph.Value) bool {
	count, fixed := input.Len().Const()
	return input.IsPlain() && (input.Elem.IsInt() || input.Elem == dtype.Bool) && fixed && count <= specialise.MostFixed
}

// specialise abandons the node if fixing some inputs would make constants of values and dims.
func (im *importer) specialise(values []*graph.Value, dims []dim.Expr, keyable func(input *graph.Value) bool) {
	if needs, ok := im.inputsBehind(values, dims, keyable); ok {
		im.needs.Add(needs)
		check(errBlocked)
	}
}

// Known returns the elements of v if they depend on no input. v may be nil.
func (n *Node) Known(v *graph.Value) (*value.Value, bool) {
	if v == nil {
		return nil, false
	}
	return n.im.folder.Constant(v)
}

// Constant returns the elements of v, which is an operand or follows from one. It is for structure:
// the node is compiled anew for each value. A size should come from Sizes.
func (n *Node) Constant(v *graph.Value) *value.Value { return n.constant(v, contents) }

func (n *Node) constant(v *graph.Value, about aspect) *value.Value {
	if constant, ok := n.Known(v); ok {
		return constant
	}
	if es, isSymbolic := n.im.folder.Symbolic(v); isSymbolic {
		n.im.specialise(nil, es, isShortList)
	} else {
		n.im.specialise([]*graph.Value{v}, nil, func(input *graph.Value) bool {
			return isShortList(input) || input.IsPlain() && input.Elem.IsInt() && input.Len() == v.Len()
		})
	}
	panic(graph.Failure{Err: &undecided{about: about, value: v}})
}

// ConstInts returns the Constant elements of v, or nil if v is nil.
func (n *Node) ConstInts(v *graph.Value) []int {
	return elements(n, v, contents, func(bits uint64) int { return clampInt(v.Elem.Int(bits)) })
}

// ConstAxes is ConstInts for axes, which can take only a few values, none of which changes the rank
// of a result.
func (n *Node) ConstAxes(v *graph.Value) []int {
	return elements(n, v, axisList, func(bits uint64) int { return clampInt(v.Elem.Int(bits)) })
}

// ConstFloats returns the Constant elements of v, or nil if v is nil.
func (n *Node) ConstFloats(v *graph.Value) []float64 {
	return elements(n, v, contents, func(bits uint64) float64 { return v.Elem.Float(bits) })
}

func elements[T any](n *Node, v *graph.Value, about aspect, convert func(bits uint64) T) []T {
	if v == nil {
		return nil
	}
	if !v.IsPlain() {
		graph.Failf("it needs numbers, but got %v", v.Type)
	}
	if about == axisList {
		n.checkAxisCount(v.Len())
	}
	if (v.Len() == dim.Expr{}) {
		return []T{}
	}
	constant := n.constant(v, about)
	out := make([]T, constant.Len())
	for i := range out {
		out[i] = convert(v.Elem.Load(constant.Data, i))
	}
	return out
}

// Static returns the value of a dim that decides structure. The dim is an operand's, or follows
// from one.
func (n *Node) Static(d dim.Expr) int {
	size, ok := d.Const()
	if !ok {
		n.im.specialise(nil, []dim.Expr{d}, isShortList)
		check(&undecided{about: oneSize, size: d})
	}
	return clampInt(size)
}

// IsOne reports whether d is 1, where that decides a rank. If only a run can tell, known is false.
func (n *Node) IsOne(d dim.Expr) (is, known bool) {
	differs := dim.NonZero(d.Plus(-1))
	if holds, known := n.im.byCounts(differs); known {
		return !holds, true
	}
	n.im.specialiseOnCounts(differs)
	n.im.specialise(nil, []dim.Expr{d}, isFlag)
	return false, false
}

// Ranked returns v, an operand that must be a tensor, with a known rank.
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
	if chosen := unconverted(v); graph.Is[graph.If](chosen) {
		if condition, ok := n.im.folder.Symbolic(chosen.Def.In[0]); ok {
			n.im.specialiseOnCounts(condition[0])
		}
		n.im.specialise(chosen.Def.In[:1], nil, isFlag)
	}
	if len(n.im.openContainers) > 0 && n.im.possible[v] == nil {
		n.im.needs.Add(specialise.Needs{Shapes: n.im.openContainers})
		check(errBlocked)
	}
	panic(graph.Failure{Err: &undecided{about: itsRank, value: v}})
}

// WithRank returns v, a tensor that must turn out to have the given rank.
func (n *Node) WithRank(v *graph.Value, rank int) *graph.Value {
	if !v.AnyRank {
		return n.Ranked(v)
	}
	return n.Call("Copy", graph.Tensor(v.Elem, slices.Repeat([]dim.Expr{graph.AnySize}, rank)...), v)
}

// Single returns the one element of a tensor of any rank as a scalar, or nil if v is nil.
func (n *Node) Single(v *graph.Value) *graph.Value {
	switch {
	case v == nil:
		return nil
	case v.AnyRank:
		return n.Call("Squeeze", graph.Tensor(v.Elem), v)
	}
	return n.Reshape(n.Ranked(v))
}

// checkAxisCount refuses a shape or a list of axes that is too long, before anything is built on it.
func (n *Node) checkAxisCount(length dim.Expr) {
	if count, fixed := length.Const(); fixed && count > int64(n.im.options.MaxRank) {
		graph.FailPastLimit("it is given %d axes, past the limit of %d", count, n.im.options.MaxRank)
	}
}
