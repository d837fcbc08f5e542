package reference

import (
	"fmt"
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/value"
)

func (s *scope) eval(e dim.Expr) int64 {
	if n, ok := s.symbols[e]; ok {
		return n
	}
	n, err := e.Eval(s.symbols)
	check(err)
	return n
}

func (s *scope) evalAll(es []dim.Expr) []int64 {
	ns := make([]int64, len(es))
	for i, e := range es {
		ns[i] = s.eval(e)
	}
	return ns
}

// explain returns the error of a constraint that does not hold.
func (s *scope) explain(c graph.Constraint) error {
	c, input := graph.NewBlamer(s.model).Blame(c)
	return &fault.Error{Kind: fault.ErrInput, Input: input, Err: graph.Explain(c.Message, s.evalAll(c.Args))}
}

func (s *scope) shape(dims []dim.Expr) []int {
	shape := make([]int, len(dims))
	for i, n := range s.evalAll(dims) {
		if n > min(dim.MaxSize, math.MaxInt) {
			graph.Failf("a dim of %d is too large", n)
		}
		shape[i] = int(n)
	}
	_, err := value.Count(shape)
	check(err)
	return shape
}

// arrive checks values against their declared types, in which each new symbol takes its size.
func (s *scope) arrive(types []graph.Type, values []*value.Value, name func(i int) string) {
	setter := map[dim.Expr]int{}
	for i, t := range types {
		if values[i] == nil {
			graph.Failf("%s is missing", name(i))
		}
		if err := t.Admits(values[i]); err != nil {
			graph.Failf("%s %w", name(i), err)
		}
		for axis, d := range t.Shape {
			if _, bound := s.symbols[d]; !bound && d.IsSymbol() {
				s.symbols[d], setter[d] = int64(values[i].Shape[axis]), i
			}
		}
	}
	for i, t := range types {
		for axis, d := range t.Shape {
			shape, want := values[i].Shape, s.eval(d)
			if int64(shape[axis]) == want {
				continue
			}
			if by, ok := setter[d]; ok {
				graph.Failf("%s has shape %v, but %s set %v to %d", name(i), shape, name(by), d, want)
			}
			graph.Failf("%s has shape %v, but must have size %d on axis %d", name(i), shape, want, axis)
		}
	}
}

// declared checks the results of a node against the types that it declares.
func (s *scope) declared(n *graph.Node, results []*value.Value) []array {
	if len(results) != len(n.Out) {
		graph.Failf("it gave %d results, but must give %d", len(results), len(n.Out))
	}
	s.arrive(graph.Types(n.Out), results, func(i int) string { return fmt.Sprintf("result %d", i) })
	return wholeAll(results)
}
