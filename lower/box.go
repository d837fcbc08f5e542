package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

// A box is a rectangular part of a value, lying in scratch memory. Schedules that slide a window copy
// the box of the padded image that a task reads, so that their inner loops have no edges to check and
// constant strides, whatever the image's size and layout.
type box struct {
	origin   []dim.Expr // the index of its first element
	capacity []dim.Expr // the most that it holds along each axis
	order    []int      // of the axes, from the outside in
	strides  []dim.Expr
	start    kernel.Address
	scope    *scope
}

func (e *evaluator) newBox(s *scope, elem dtype.Type, origin, capacity []dim.Expr, order []int) box {
	b := box{origin: origin, capacity: capacity, order: order, strides: make([]dim.Expr, len(origin)), scope: s}
	size := dim.One
	for _, axis := range slices.Backward(order) {
		b.strides[axis], size = size, size.Mul(capacity[axis])
	}
	b.start = e.reserve(elem, size)
	return b
}

// at is the address of the element that has index in the whole value.
func (b box) at(index []dim.Expr) kernel.Address {
	address := b.start
	for axis, i := range index {
		if b.capacity[axis] != dim.One {
			address = plus(address, i.Sub(b.origin[axis]).Mul(b.strides[axis]))
		}
	}
	return address
}

// within has the evaluator read v from b, while write runs.
func (e *evaluator) within(v *graph.Value, b box, write func()) {
	e.boxes[v] = b
	write()
	delete(e.boxes, v)
}

// viewsBox reports whether v is a view of a value that is being read from a box.
func (e *evaluator) viewsBox(v *graph.Value) bool {
	_, boxed := e.boxes[v]
	return boxed || len(e.boxes) > 0 && graph.Is[graph.View](v) && e.viewsBox(v.Def.In[0])
}

// finishBox writes the outputs over some extents from the origin of sums, which holds result.
func (e *evaluator) finishBox(s *scope, result *graph.Value, sums box, extents []dim.Expr) {
	var dims []loopDim
	for _, axis := range e.body.Outputs[0].Order() {
		if extents[axis] != dim.One {
			dims = append(dims, loopDim{axis, extents[axis]})
		}
	}
	e.within(result, sums, func() {
		e.loops(s, dims, sums.origin, true, func(s *scope, index []dim.Expr) {
			for i, v := range e.body.Outputs {
				e.store(s, e.output(i, index), e.at(v, index))
			}
		})
	})
}

// An image is a value with padding around it. Its indices count from the start of the padding.
type image struct {
	*graph.Value
	before, after []dim.Expr
	fill          kernel.Reg
}

// image returns v with zeros around it, or if there are none and v is a Pad, its operand and padding.
func (e *evaluator) image(v *graph.Value, before, after []dim.Expr) image {
	if op, ok := graph.DefinedBy[graph.Pad](v); ok && !slices.ContainsFunc(slices.Concat(before, after), isNotZero) {
		return image{v.Def.In[0], op.Before, op.After, e.at(v.Def.In[1], nil)}
	}
	if before == nil {
		before, after = make([]dim.Expr, v.Rank()), make([]dim.Expr, v.Rank())
	}
	return image{v, before, after, e.constant(v.Elem, 0)}
}

func isNotZero(e dim.Expr) bool { return e != dim.Expr{} }

// liesInWords reports whether x is narrow elements in memory that can be moved an int32 at a time
// along the last axis. A vector holds as many words as it does bytes.
func (e *evaluator) liesInWords(x image) bool {
	last, per := x.Rank()-1, dim.Const(perWord(x.Elem))
	if x.Elem != dtype.Uint8 && x.Elem != dtype.BFloat16 || !isStored(x.Value) || isNotZero(x.before[last]) || isNotZero(x.after[last]) {
		return false
	}
	index := e.freshIndex(x.Rank())
	step, rest, linear := e.stored(x.Value, index).Offset.Linear(index[last])
	_, aligned := rest.DivExactly(per)
	_, whole := x.Shape[last].DivExactly(per)
	return linear && step == dim.One && aligned && whole
}

func perWord(elem dtype.Type) int { return max(4/elem.Size(), 1) }

// wordAt turns the address of an element into that of the int32 which starts there.
func (x image) wordAt(element kernel.Address) kernel.Address {
	return kernel.Address{Buffer: element.Buffer, Offset: element.Offset.Div(dim.Const(perWord(x.Elem)))}
}

// wordOf repeats a narrow element in an int32.
func (w *writer) wordOf(element kernel.Reg) kernel.Reg {
	repeats := uint64(0x01010101)
	if element.Type.Size() == 2 {
		element, repeats = w.apply(point.Bitcast, dtype.Uint16, element), 0x00010001
	}
	return w.apply(point.Mul, dtype.Int32, w.apply(point.Cast, dtype.Int32, element), w.constant(dtype.Int32, repeats))
}

// stage fills some extents of b from x. On the axes listed in overhangs they may reach past the padding.
func (e *evaluator) stage(s *scope, b box, x image, extents []dim.Expr, overhangs []int) {
	first, counts := make([]dim.Expr, x.Rank()), slices.Clone(extents) // of the part that x's own elements cover
	unit, fill, at := 1, x.fill, func(a kernel.Address) kernel.Address { return a }
	if _, whole := extents[x.Rank()-1].DivExactly(dim.Const(perWord(x.Elem))); whole && b.strides[x.Rank()-1] == dim.One && e.liesInWords(x) {
		unit, fill, at = perWord(x.Elem), e.wordOf(x.fill), x.wordAt
	}
	for place, axis := range b.order {
		start := b.origin[axis].Sub(x.before[axis])
		if first[axis] = start; !isNotZero(x.before[axis]) && !isNotZero(x.after[axis]) && !slices.Contains(overhangs, axis) {
			continue
		}
		first[axis] = e.let(dim.Max(start, dim.Expr{}))
		counts[axis] = e.let(dim.Max(dim.Min(start.Add(extents[axis]), x.Shape[axis]).Sub(first[axis]), dim.Expr{}))
		lead := e.let(dim.Min(dim.Max(start.Neg(), dim.Expr{}), extents[axis]))
		end := lead.Add(counts[axis])
		outer := dim.Product(graph.Permute(b.capacity, b.order[:place])...)
		for _, margin := range [][2]dim.Expr{{{}, lead}, {end, extents[axis].Sub(end)}} {
			e.loop(s, outer, false, func(s *scope, i dim.Expr) {
				from := at(plus(b.start, i.Mul(b.capacity[axis]).Add(margin[0]).Mul(b.strides[axis])))
				e.loop(s, margin[1].Mul(b.strides[axis]).Div(dim.Const(unit)), true, func(s *scope, j dim.Expr) { e.store(s, plus(from, j), fill) })
			})
		}
	}

	inBox := func(index []dim.Expr) kernel.Address {
		padded := make([]dim.Expr, len(index))
		for axis, i := range index {
			padded[axis] = i.Add(x.before[axis])
		}
		return b.at(padded)
	}
	dims := e.copyLoops(x.Value, counts, b.order, func(index []dim.Expr) dim.Expr { return inBox(index).Offset })
	if unit == 1 {
		e.loops(s, dims, first, true, func(s *scope, index []dim.Expr) { e.store(s, inBox(index), e.at(x.Value, index)) })
		return
	}
	last := len(dims) - 1
	e.loops(s, dims[:last], first, false, func(s *scope, index []dim.Expr) {
		from, to := x.wordAt(e.stored(x.Value, index)), x.wordAt(inBox(index))
		e.loop(s, dims[last].extent.Div(dim.Const(unit)), true, func(s *scope, i dim.Expr) {
			e.store(s, plus(to, i), e.read(s, dtype.Int32, plus(from, i)))
		})
	})
}

// copyLoops returns the fewest loops that go through some extents of v, and through their destination.
func (e *evaluator) copyLoops(v *graph.Value, extents []dim.Expr, order []int, destination func([]dim.Expr) dim.Expr) []loopDim {
	index, touched := e.freshIndex(v.Rank()), e.newTrace()
	touched.follow(v, index)
	// Axes collapse only where the part of v is whole on the inner one, which its shape then shows.
	var dims []loopDim
	for _, axis := range order {
		last := len(dims) - 1
		switch {
		case extents[axis] == dim.One:
		case last >= 0 && extents[axis] == v.Shape[axis] &&
			len(collapse([]int{dims[last].axis, axis}, v.Shape, index, append(touched.exprs, destination(index)))) == 1 && v.Shape[dims[last].axis] != dim.One:
			dims[last] = loopDim{axis, dims[last].extent.Mul(extents[axis])}
		default:
			dims = append(dims, loopDim{axis, extents[axis]})
		}
	}
	return dims
}
