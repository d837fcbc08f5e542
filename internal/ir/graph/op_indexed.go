package graph

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/support/dtype"
)

// Indexed, in the From of a Gather or Scatter, marks an axis that the next index operand indexes.
const Indexed = -1

// Gather takes (data, indices...) and has the dims of the indices, which all have the same. Its
// element at index i is data's at j, where j[a] is i[From[a]], or an index operand's element at i.
// A negative index counts from the end, and one out of range is an error.
type Gather struct{ From []int }

func (op Gather) infer(c *checker, in []Type) []Type {
	c.plain(in, -2)
	c.indices(op.From, in[0], in[1:])
	return []Type{Tensor(in[0].Elem, in[1].Shape...)}
}

// Scatter takes (data, updates, indices...). It is a copy of data into which each update is
// written, in row-major order, at the place where a Gather would have read it.
type Scatter struct {
	From []int
	By   Combiner // how an update meets the old element; it replaces it if this is empty
}

func (op Scatter) infer(c *checker, in []Type) []Type {
	c.plain(in, -3)
	c.sameElem(in[0], in[1])
	c.sameDims(in[1], in[2])
	c.indices(op.From, in[0], in[2:])
	if op.By != "" {
		c.combiner(op.By, in[0])
	}
	return []Type{in[0].Dense()}
}

func (c *checker) indices(from []int, data Type, indices []Type) {
	c.assert(len(from) == data.Rank(), "needs a source for each axis of %v", data)
	for _, t := range indices {
		c.assert(t.Elem == dtype.Int32 || t.Elem == dtype.Int64, "needs indices of type int32 or int64, but got %v", t.Elem)
		c.sameDims(indices[0], t)
	}
	var followed []int
	for axis, source := range from {
		if source == Indexed {
			continue
		}
		followed = append(followed, source)
		c.axes(indices[0], followed...)
		size := indices[0].Shape[source]
		c.constrain(Exceeds(size, data.Shape[axis]), "the indices span {} on axis {}, where the data has only {}", size, dim.Const(axis), data.Shape[axis])
	}
	c.assert(len(from)-len(followed) == len(indices), "indexes %d axes, but got %d index operands", len(from)-len(followed), len(indices))
}

// Search takes (rows, values), and bisects for each value the row of the same leading index: rows
// has the dims of values, and one more along which it ascends, with NaN last. It gives int64.
type Search struct{ For Target }

// Target is what a Search looks for.
type Target string

const (
	LowerBound Target = "lower" // the count of elements less than the value
	UpperBound Target = "upper" // the count of elements not greater than the value
	// Match is the first equal element that is met when the closed range [0, n-1] is probed at its
	// midpoint, rounded down; or -1.
	Match Target = "match"
)

func (op Search) infer(c *checker, in []Type) []Type {
	c.plain(in, 2)
	c.sameElem(in[0], in[1])
	c.assert(op.For == LowerBound || op.For == UpperBound || op.For == Match, "cannot search for %q", op.For)
	c.assert(in[0].Elem.IsNumber() && in[0].Elem == in[0].Elem.Compute(), "cannot order elements of type %v", in[0].Elem)
	c.assert(in[0].Rank() == in[1].Rank()+1, "needs a row of %v for each of %v", in[0], in[1])
	c.sameDims(Tensor(in[0].Elem, in[0].Shape[:in[1].Rank()]...), in[1])
	return []Type{Tensor(dtype.Int64, in[1].Shape...)}
}
