package lower

import (
	"cmp"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// A pool or a depthwise convolution is a reduction of overlapping windows. Its schedule stages the box
// of the padded image that a task reads, and then reduces several neighbouring windows at once, so
// that each element and each weight is loaded once for all those that use it.

const (
	// With the weights of 7 taps, the sums of 7 windows fill AVX2's registers. That many independent
	// sums also nearly cover the latency of an FMA.
	jammedWindows, mostSharedTaps = 7, 7
	// mostTaps keeps the box within a cache.
	mostTaps = 1024
	// These keep the box of a window of 3 by 3 about as large as a first-level cache.
	windowChannels, windowRows, windowColumns, planeColumns = 32, 8, 4 * jammedWindows, 128
)

// sliding describes a reduction of windows. Its axes are those of the reduction's operand.
type sliding struct {
	*graph.Node
	image *graph.Value
	index []dim.Expr // in the image, in terms of graph.Counters
	taps  []int      // the axes that are reduced
	moves []int      // the axes along which the window slides, from the outside in
	lanes int        // the axis along which the image is contiguous
}

// step is how far index moves on one axis of the image, for each step on an axis of the windows.
func (w *sliding) step(imageAxis, axis int) int {
	step, _, _ := w.index[imageAxis].Linear(graph.Counters(axis + 1)[axis])
	return int(step.Offset())
}

// source is the index in the image of the term at index.
func (w *sliding) source(index []dim.Expr) []dim.Expr {
	values := map[dim.Expr]dim.Expr{}
	for axis, counter := range graph.Counters(len(index)) {
		values[counter] = index[axis]
	}
	source := make([]dim.Expr, len(w.index))
	for axis, i := range w.index {
		source[axis] = i.Substitute(values)
	}
	return source
}

// boxShape is the shape of the part of the image that a part of the result reads.
func (w *sliding) boxShape(part []dim.Expr) []dim.Expr {
	last := make([]dim.Expr, len(part))
	for axis, extent := range part {
		if last[axis] = extent.Plus(-1); slices.Contains(w.taps, axis) {
			last[axis] = w.In[0].Shape[axis].Plus(-1)
		}
	}
	shape := w.source(last)
	for axis, first := range w.source(make([]dim.Expr, len(part))) {
		shape[axis] = shape[axis].Sub(first).Plus(1)
	}
	return shape
}

// asSliding returns the body's one reduction, if it is of overlapping windows on one image, and the
// outputs are pointwise functions of it.
func (e *evaluator) asSliding() *sliding {
	reductions := slices.DeleteFunc(slices.Clone(e.body.Nodes), func(n *graph.Node) bool { return !graph.Is[graph.Reduce](n.Out[0]) })
	if !e.machine.Boxes || len(reductions) != 1 {
		return nil
	}
	w := &sliding{Node: reductions[0], lanes: -1}
	terms, result, counters := w.In[0], w.Out[0], graph.Counters(w.In[0].Rank())
	var others [][]dim.Expr
	if !e.findImage(w, terms, counters, &others) || w.image == nil || !isNotZero(terms.Len()) || !alignedWith(result, e.body) {
		return nil
	}
	w.taps = slices.DeleteFunc(slices.Clone(w.Op.(graph.Reduce).Axes), func(axis int) bool { return terms.Shape[axis] == dim.One })
	overlaps := false
	for _, imageAxis := range longAxes(w.image) {
		rest, span, kept := w.index[imageAxis], dim.One, -1
		for axis, counter := range counters {
			step, without, linear := rest.Linear(counter)
			switch n, known := step.Const(); {
			case !linear || !known || n < 0 || n > 0 && kept >= 0 && !slices.Contains(w.taps, axis):
				return nil
			case n > 0 && slices.Contains(w.taps, axis):
				span = span.Add(terms.Shape[axis].Plus(-1).Mul(step))
				if n > 2 { // the box would be mostly elements that no window of it reads
					return nil
				}
			case n > 0:
				kept = axis
			}
			rest = without
		}
		if w.lanes = kept; kept >= 0 && span != dim.One {
			w.moves, overlaps = append(w.moves, kept), overlaps || !span.AtMost(dim.Const(w.step(imageAxis, kept)))
		}
		if kept >= 0 && w.step(imageAxis, kept) > 4 {
			return nil
		}
	}
	// The last windows of a task may lie past the end, where only the box has elements.
	for _, axis := range w.moves {
		if slices.ContainsFunc(slices.Concat(others...), func(i dim.Expr) bool { return i.Uses(counters[axis]) }) {
			return nil
		}
	}
	if !overlaps || w.lanes < 0 || !w.paysToStage() || result.Shape[w.lanes].AtMost(dim.Const(fewestLanes-1)) ||
		!e.when("small windows", atMost(dim.Product(graph.Permute(terms.Shape, w.taps)...), mostTaps)) {
		return nil
	}
	return w
}

// paysToStage reports whether a box is quicker than reading the image where it lies, with a guard on
// each load. It is not for small windows on channels-last floats, where the guards are the same in all
// lanes, and the copy would take as long as the sums.
func (w *sliding) paysToStage() bool {
	const fewestUses = 16 // of each element
	unpadded := w.image
	if graph.Is[graph.Pad](unpadded) {
		unpadded = unpadded.Def.In[0]
	}
	if slices.Contains(w.moves, w.lanes) || !isStored(unpadded) {
		return true
	}
	strides := 1
	for imageAxis := range w.index {
		for _, axis := range w.moves {
			strides *= max(w.step(imageAxis, axis), 1)
		}
	}
	return !dim.Product(graph.Permute(w.In[0].Shape, w.taps)...).AtMost(dim.Const(fewestUses*strides - 1))
}

// findImage follows a term to the operand of its windows, and adds to others the indices at which it
// reads anything else. It fails if there are two images, or ops that it does not know.
func (e *evaluator) findImage(w *sliding, v *graph.Value, index []dim.Expr, others *[][]dim.Expr) bool {
	_, index = e.visit(v, index)
	switch {
	case graph.Is[graph.Window](v) && !leadsToWindow(v.Def.In[0]):
		_, index = e.visit(v.Def.In[0], e.source(v.Def, index))
		if w.image == nil {
			w.image, w.index = v.Def.In[0], index
		}
		return w.image == v.Def.In[0] && slices.Equal(w.index, index) && e.body.Uses()[w.image] == 1
	case graph.Is[graph.View](v):
		return e.findImage(w, v.Def.In[0], e.source(v.Def, index), others)
	case graph.Is[graph.Pointwise](v):
		return !slices.ContainsFunc(v.Def.In, func(operand *graph.Value) bool { return !e.findImage(w, operand, index, others) })
	}
	*others = append(*others, index)
	return v.Def == nil || graph.Is[graph.Const](v) || graph.Is[graph.Dims](v)
}

func leadsToWindow(v *graph.Value) bool {
	return graph.Is[graph.Window](v) || graph.Is[graph.View](v) && leadsToWindow(v.Def.In[0])
}

// alignedWith reports whether body's outputs have v's shape, and read it only element for element.
func alignedWith(v *graph.Value, body *graph.Graph) bool {
	derived := map[*graph.Value]bool{v: true}
	for _, n := range body.Nodes {
		if slices.ContainsFunc(n.In, func(operand *graph.Value) bool { return derived[operand] }) {
			if derived[n.Out[0]] = true; !graph.Is[graph.Pointwise](n.Out[0]) && !graph.Is[graph.Store](n.Out[0]) {
				return false
			}
		}
	}
	return !slices.ContainsFunc(body.Outputs, func(out *graph.Value) bool { return !slices.Equal(out.Shape, v.Shape) })
}

func (e *evaluator) windows(w *sliding) (tasks, work dim.Expr) {
	result := w.Out[0]
	ones := slices.Repeat([]dim.Expr{dim.One}, result.Rank())
	capacity := slices.Clone(ones)
	limit := func(axis, most, step int) {
		if capacity[axis] = dim.Const(most); result.Shape[axis].Symbols() == nil {
			capacity[axis] = evenly(result.Shape[axis], capacity[axis], step)
		}
	}
	// Windows are jammed along the innermost axis on which they slide, unless the lanes have that.
	across := slices.DeleteFunc(slices.Clone(w.moves), func(axis int) bool { return axis == w.lanes })
	planar, jam, row := len(across) < len(w.moves), -1, -1
	channels, height := windowChannels, windowRows
	if !dim.Product(graph.Permute(w.In[0].Shape, w.taps)...).AtMost(dim.Const(5 * 5)) { // so that the rows of one window still fit
		channels, height = channels/2, height*2
	}
	if limit(w.lanes, channels, kernel.Panel); planar {
		limit(w.lanes, planeColumns, kernel.Panel)
	} else if result.Shape[w.lanes].AtMost(dim.Const(2 * channels)) {
		capacity[w.lanes] = result.Shape[w.lanes]
	}
	if len(across) > 0 {
		jam = across[len(across)-1]
		limit(jam, windowColumns, jammedWindows)
	}
	if len(across) > 1 {
		row = across[len(across)-2]
		limit(row, height, 1)
	}
	origin, extents, tasks, _ := e.divideShape(result.Shape, capacity, result.Order())

	// Rounding the part up to whole blocks and vectors costs only what is computed in scratch memory.
	part := slices.Clone(extents)
	if jam >= 0 {
		part[jam] = e.let(extents[jam].CeilDiv(dim.Const(jammedWindows))).Times(jammedWindows)
	}
	if planar {
		part[w.lanes] = e.let(extents[w.lanes].CeilDiv(dim.Const(kernel.Panel / 2))).Times(kernel.Panel / 2)
	}
	var overhangs []int
	for imageAxis := range w.index {
		if jam >= 0 && w.step(imageAxis, jam) > 0 || planar && w.step(imageAxis, w.lanes) > 0 {
			overhangs = append(overhangs, imageAxis)
		}
	}
	image := e.newBox(e.top, w.image.Elem, w.source(origin), w.boxShape(capacity), outsideIn(w.image))
	e.stage(e.top, image, e.image(w.image, nil, nil), w.boxShape(part), overhangs)

	rows := dim.One
	if row >= 0 {
		rows, extents, capacity = extents[row], graph.With(extents, row, dim.One), graph.With(capacity, row, dim.One)
	}
	e.loop(e.top, rows, false, func(s *scope, r dim.Expr) {
		first := origin
		if row >= 0 {
			first = graph.With(origin, row, origin[row].Add(r))
		}
		order := append(slices.DeleteFunc(graph.Axes(result.Rank()), func(axis int) bool { return axis == w.lanes }), w.lanes)
		sums := e.newBox(s, result.Elem, first, capacity, order)
		e.within(w.image, image, func() { e.reduceWindows(s, w, sums, part, jam) })
		e.finishBox(s, result, sums, extents)
	})
	return tasks, dim.Product(w.boxShape(capacity)...).Mul(dim.Max(dim.Product(graph.Permute(w.In[0].Shape, w.taps)...), dim.One)).Times(windowRows)
}

// outsideIn orders the axes of v as they lie, with those of size 1 first.
func outsideIn(v *graph.Value) []int {
	return append(slices.DeleteFunc(graph.Axes(v.Rank()), func(axis int) bool { return v.Shape[axis] != dim.One }), longAxes(v)...)
}

// reduceWindows fills sums, which is one row of a part of the result.
func (e *evaluator) reduceWindows(s *scope, w *sliding, sums box, part []dim.Expr, jam int) {
	terms, by := w.In[0], w.Op.(graph.Reduce).By
	// A member is one of the jammed windows, with one of the taps along the same axis of the image.
	type member struct{ window, tap, element int }
	windows, blocks, shared, taps, windowStep, tapStep := 1, dim.One, -1, 1, 0, 0
	if jam >= 0 {
		windows, blocks = jammedWindows, part[jam].Div(dim.Const(jammedWindows))
	}
	var tapLoops []loopDim
	for _, axis := range w.taps {
		along := slices.IndexFunc(graph.Axes(len(w.index)), func(a int) bool { return jam >= 0 && w.step(a, jam) > 0 && w.step(a, axis) > 0 })
		if n, known := terms.Shape[axis].Const(); known && n <= mostSharedTaps && along >= 0 && shared < 0 {
			shared, taps, windowStep, tapStep = axis, int(n), w.step(along, jam), w.step(along, axis)
		} else {
			tapLoops = append(tapLoops, loopDim{axis, terms.Shape[axis]})
		}
	}
	var members []member
	for window := range windows {
		for tap := range taps {
			members = append(members, member{window, tap, window*windowStep + tap*tapStep})
		}
	}
	// In the order of the image's elements, each is done with before the next is loaded.
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(a.element, b.element) })
	moved := func(index []dim.Expr, axis int, by dim.Expr) []dim.Expr {
		if axis < 0 {
			return index
		}
		return graph.With(index, axis, index[axis].Add(by))
	}

	e.loop(s, blocks, false, func(s *scope, block dim.Expr) {
		e.loop(s, part[w.lanes], true, func(s *scope, lane dim.Expr) {
			first := moved(moved(sums.origin, jam, block.Times(windows)), w.lanes, lane)
			accumulators := make([]kernel.Reg, windows)
			for i := range accumulators {
				accumulators[i] = e.accumulator(s, terms.Elem, by.Identity(terms.Elem))
			}
			e.loops(s, tapLoops, first, false, func(s *scope, index []dim.Expr) {
				for _, m := range members {
					term := e.at(terms, moved(moved(index, jam, dim.Const(m.window)), shared, dim.Const(m.tap)))
					s.add(&kernel.Accumulate{Acc: accumulators[m.window], Leaf: by.Leaf(), Src: term})
				}
			})
			for i, sum := range accumulators {
				e.store(s, sums.at(moved(first, jam, dim.Const(i))), sum)
			}
		})
	})
}
