package reference

import (
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

func (s *scope) iota(size int) array {
	out := s.alloc(dtype.Int64, []int{size})
	for i := range size {
		memory[int64](out)[i] = int64(i)
	}
	return out
}

func (s *scope) pointwise(op graph.Pointwise, elem dtype.Type, in []array) array {
	out := s.alloc(elem, in[0].shape)
	types, args := make([]graph.Type, len(in)), make([][]byte, len(in))
	for i, v := range s.denseAll(in) {
		types[i].Elem, args[i] = v.Elem, v.Data
	}
	if f := op.Op.Func(); f != nil {
		check(f(elem, out.base.Data, args))
		return out
	}
	e, err := op.Expr(types)
	check(err)
	point.Eval(e, out.base.Data, args)
	return out
}

// cast returns a row-major copy of a, with elements of another type.
func (s *scope) cast(a array, to dtype.Type) array {
	return s.pointwise(graph.Pointwise{Op: graph.Row("cast"), To: to}, to, []array{a})
}

func (s *scope) pad(x, fill array, before []int64, shape []int) array {
	out := s.copyOf(fill.broadcast(shape))
	inside := out
	for axis, amount := range before {
		from, to := max(-int(amount), 0), max(int(amount), 0)
		size := max(min(x.shape[axis]-from, shape[axis]-to), 0)
		x, inside = x.sliced(axis, from, 1, size), inside.sliced(axis, to, 1, size)
	}
	assign(inside, x)
	return out
}

func (s *scope) concat(pieces []array, axis int, shape []int) array {
	out, start := s.alloc(pieces[0].base.Elem, shape), 0
	for _, piece := range pieces {
		assign(out.sliced(axis, start, 1, piece.shape[axis]), piece)
		start += piece.shape[axis]
	}
	return out
}

func (s *scope) unpack(packed array, shape []int) array {
	last := len(shape) - 1
	panels, width := packed.shape[0], packed.shape[last+1]
	joined := whole(s.dense(packed.last(0, last+1))).reshaped(graph.With(shape, last, panels*width))
	return joined.sliced(last, 0, 1, shape[last])
}
