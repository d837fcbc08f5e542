package reference

import (
	"math"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
)

// number is the widest type of each kind. Integers wrap to the same narrow result from there.
type number interface{ float64 | int64 | uint64 }

// wide evaluates the ops that combine or compare elements, in T.
type wide[T number] struct{ *scope }

func (s *scope) arithmetic(n *graph.Node, shape []int, in []array) array {
	evaluate := wide[int64]{s}.evaluate
	if elem := in[0].base.Elem; elem.IsFloat() {
		evaluate = wide[float64]{s}.evaluate
	} else if elem.IsUnsigned() {
		evaluate = wide[uint64]{s}.evaluate
	}
	return s.cast(evaluate(n.Op, shape, in), n.Out[0].Elem)
}

func (w wide[T]) evaluate(op graph.Op, shape []int, in []array) array {
	switch op := op.(type) {
	case graph.Reduce:
		return w.reduce(op, in[0], shape)
	case graph.Scan:
		return w.scan(op, in[0])
	case graph.Scatter:
		return w.scatter(op, in[0], in[1], in[2:])
	case graph.Search:
		return w.search(op, in[0], in[1])
	case graph.MatMul:
		return w.matMul(in[0], in[1], shape)
	case graph.Conv:
		return w.conv(op, in[0], in[1], shape)
	}
	graph.Failf("the reference evaluator lacks the op %s", graph.Name(op))
	return array{}
}

func (w wide[T]) widen(a array) array { return w.cast(a, dtype.Of[T]()) }

func isNaN[T number](x T) bool { return math.IsNaN(float64(x)) }

func combiner[T number](by graph.Combiner) func(a, b T) T {
	switch by {
	case graph.Sum:
		return func(a, b T) T { return a + b }
	case graph.Product:
		return func(a, b T) T { return a * b }
	}
	return func(a, b T) T {
		if by == graph.Minimum && b < a || by == graph.Maximum && b > a || isNaN(b) {
			return b
		}
		return a
	}
}

func (w wide[T]) reduce(op graph.Reduce, x array, shape []int) array {
	identity := w.alloc(x.base.Elem, nil)
	x.base.Elem.Store(identity.base.Data, 0, op.By.Identity(x.base.Elem))
	out := w.widen(identity.broadcast(shape))
	totals, elements, combine := memory[T](out), memory[T](w.widen(x)), combiner[T](op.By)
	for i, at := range out.broadcast(x.shape).offsets() {
		totals[at] = combine(totals[at], elements[i])
	}
	return out
}

func (w wide[T]) scan(op graph.Scan, x array) array {
	out := w.widen(x)
	totals, step, combine := memory[T](out), out.strides[op.Axis], combiner[T](op.By)
	for _, at := range out.sliced(op.Axis, 1, 1, max(x.shape[op.Axis]-1, 0)).offsets() {
		totals[at] = combine(totals[at-step], totals[at])
	}
	return out
}
