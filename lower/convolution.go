package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// The schedule of a GEMM stages a convolution's im2col matrix, which copies each element of the image
// once for every tap. That is cheap beside many filters, and most of the time beside few. The direct
// schedules here stage only the box of the image that a task reads, and multiply its windows in place.

const (
	// A task takes up to this many rows of the result, and re-reads the rows of the image that it
	// shares with the next.
	directRows = 8
	// directWeights is the most bytes of weights that stay in a second-level cache beside the box,
	// since each row of the result reads them all.
	directWeights = 192 << 10
	// directSums is how many sums a row of a task has, so that they stay in the first-level cache.
	directSums = 4096
	// planarWidth is the most positions in a row of a planar task: a multiple of a panel.
	planarWidth = 64
)

// A convolution is one task of a direct schedule.
type convolution struct {
	*gemm
	graph.Conv
	x               int        // the last spatial axis
	origin, extents []dim.Expr // of the task's part of the result
	capacity        []dim.Expr // the most that extents can be
	group, channels dim.Expr   // channels counts those of one group
	tasks           dim.Expr
}

// convolution picks the schedule of one.
func (e *evaluator) convolution(op graph.Conv, n *graph.Node) (tasks, work dim.Expr) {
	c := &convolution{gemm: asGEMM(n), Conv: op, x: n.Out[0].Rank() - 2}
	c.channels = c.depth[c.x].Times(op.Quads.Terms())
	switch {
	case !e.machine.Boxes || c.x == 0:
		return e.gemm(n)
	case op.SuitsPlanes(n.In[1].Type) && n.In[0].LiesInPlanes(),
		op.HasPlanarForm() && (c.hasFewFilters() || op.Groups > 1 && e.when("tiny groups", c.hasTinyGroups())):
		e.planarConvolution(c)
	case c.suitsChannelsLast():
		e.channelsLastConvolution(c)
	default:
		return e.gemm(n)
	}
	return c.tasks, dim.Product(c.capacity...).Mul(dim.Product(c.depth...).Plus(cost(e.body)))
}

// hasTinyGroups is 1 where a group's filters would leave most lanes idle, and its channels are few to transpose.
func (c *convolution) hasTinyGroups() dim.Expr {
	taps := dim.Product(c.depth[:c.x]...)
	return atMost(c.channels.Mul(c.columns), 4).Mul(atMost(taps, mostTaps)).Mul(dim.Positive(c.In[1].Len()))
}

// hasFewFilters reports whether the filters would leave most lanes idle, as those of an image's colours do,
// and each element is used often enough to repay transposing it.
func (c *convolution) hasFewFilters() bool {
	const mostFilters, fewestTaps, mostPerRow = 4, 9, 300
	_, static := c.In[1].Static()
	return static && c.groups == 1 && c.x == 2 && c.columns.AtMost(dim.Const(mostFilters)) && isNotZero(c.In[1].Len()) && slices.Max(c.Strides) == 1 &&
		dim.Const(fewestTaps).AtMost(dim.Product(c.depth[:c.x]...)) && c.depth[0].AtMost(dim.Const(9)) && c.depth[c.x-1].Mul(c.channels).AtMost(dim.Const(mostPerRow))
}

func (c *convolution) suitsChannelsLast() bool {
	weights, width := c.In[1], c.Out[0].Shape[c.x]
	if count, static := weights.Len().Const(); !static || count == 0 {
		return false
	}
	// In a narrow image a row has too few positions for the register tile, which matters if the filters are many.
	if !weights.Bytes().AtMost(dim.Const(directWeights*c.groups)) || !c.columns.AtMost(dim.Const(directSums/16)) ||
		width.AtMost(dim.Const(23)) && !c.columns.AtMost(dim.Const(32)) {
		return false
	}
	// The box must be well smaller than the im2col matrix, which strides and dilations can prevent.
	positions := c.tileShape(dim.Const(48))
	box, matrix := dim.Product(c.boxShape(positions)[1:c.x+1]...), dim.Product(positions[1:c.x+1]...).Mul(dim.Product(c.depth[:c.x]...))
	return box.Times(3).AtMost(matrix.Times(2))
}

// tileShape is the largest part of the result that a task with rows of some width takes.
func (c *convolution) tileShape(width dim.Expr) []dim.Expr {
	shape := slices.Repeat([]dim.Expr{dim.One}, c.x+2)
	if shape[c.x], shape[c.x+1] = width, c.columns; c.x > 1 {
		shape[c.x-1] = dim.Const(directRows)
	}
	return shape
}

// boxShape is the shape of the part of the padded image that a part of the result reads.
func (c *convolution) boxShape(part []dim.Expr) []dim.Expr {
	shape := graph.With(part, c.x+1, c.channels)
	for i := range c.x {
		shape[1+i] = c.Window(c.In[1].Type, i).At(part[1+i].Plus(-1), c.depth[i].Plus(-1)).Plus(1)
	}
	return shape
}

// source is the index in the padded image of the first channel of a group that some taps read.
func (c *convolution) source(index, taps []dim.Expr) []dim.Expr {
	source := graph.With(index, c.x+1, c.group.Mul(c.channels))
	for i := range c.x {
		source[1+i] = c.Window(c.In[1].Type, i).At(index[1+i], taps[i])
	}
	return source
}

// divideImage finds the task's part of the result, whose rows have up to width positions. Groups
// count fastest, since they share cache lines.
func (e *evaluator) divideImage(c *convolution, width dim.Expr) {
	result := c.Out[0]
	e.checkEpilogue(result)
	c.capacity = c.tileShape(width)
	if height := result.Shape[c.x-1]; c.x > 1 && height.Symbols() == nil {
		c.capacity[c.x-1] = evenly(height, c.capacity[c.x-1], 1)
	}
	var place []dim.Expr
	c.origin, c.extents, c.tasks, place = e.divideShape(result.Shape, c.capacity, graph.Axes(c.x+2))
	c.group = place[c.x+1]
}

// divideShape cuts a shape into parts of up to capacity, and returns that of the task at hand, and
// its place among them. Tasks count through the axes in order.
func (e *evaluator) divideShape(shape, capacity []dim.Expr, order []int) (origin, extents []dim.Expr, tasks dim.Expr, place []dim.Expr) {
	counts := make([]dim.Expr, len(shape))
	for i, axis := range order {
		counts[i] = shape[axis].CeilDiv(capacity[axis])
	}
	place = graph.Permute(digits(kernel.Task, counts, e.let), graph.Inverse(order))
	for axis, size := range shape {
		start, length := place[axis], dim.One
		if capacity[axis] != dim.One {
			start, length = e.piece(place[axis], capacity[axis], size)
		}
		origin, extents = append(origin, start), append(extents, length)
	}
	return origin, extents, dim.Product(counts...), place
}

// stageImage copies what a part of the result reads into a box whose axes lie in order.
func (e *evaluator) stageImage(c *convolution, part []dim.Expr, order, overhangs []int) box {
	none := []dim.Expr{{}}
	x := e.image(c.In[0], slices.Concat(none, c.Before, none), slices.Concat(none, c.After, none))
	b := e.newBox(e.top, x.Elem, c.source(c.origin, make([]dim.Expr, c.x)), c.boxShape(c.capacity), order)
	e.stage(e.top, b, x, c.boxShape(part), overhangs)
	return b
}

// eachRow has sum write each row of the task's sums into a box, and then runs the epilogue on it.
func (e *evaluator) eachRow(c *convolution, capacity []dim.Expr, order []int, sum func(s *scope, sums box)) {
	rows, extents := dim.One, c.extents
	if c.x > 1 {
		rows, extents, capacity = extents[c.x-1], graph.With(extents, c.x-1, dim.One), graph.With(capacity, c.x-1, dim.One)
	}
	e.loop(e.top, rows, false, func(s *scope, r dim.Expr) {
		sums := e.newBox(s, c.Out[0].Elem, graph.With(c.origin, c.x-1, c.origin[c.x-1].Add(r)), capacity, order)
		sum(s, sums)
		e.finishBox(s, c.Out[0], sums, extents)
	})
}

// channelsLastConvolution has the filters in the vector lanes. In the box, the taps of one row of a
// window and their channels lie side by side, so they are a row of a left operand as they are.
func (e *evaluator) channelsLastConvolution(c *convolution) {
	panels := roundUp(c.columns, kernel.Panel)
	most := dim.Min(dim.Const(directSums).Div(panels), dim.Const(128))
	if width := c.Out[0].Shape[c.x]; width.Symbols() == nil {
		most = evenly(width, most, e.machine.RowStep)
	}
	e.divideImage(c, most)
	order := graph.Axes(c.x + 2)
	image := e.stageImage(c, c.extents, order, nil)

	t := tile{index: c.origin, column: c.origin[c.x+1], columns: c.columns, mostColumns: panels}
	all := newDepthBlock(c.depth, 0, dim.Expr{}, c.depth[0], c.depth[0])
	weights, panelStride, termStride := e.rightOperand(e.top, c.gemm, t, all)
	// One Contract takes the taps that lie side by side, and loops go through the others.
	looped := c.x
	if c.Dilations[c.x-1] == 1 {
		looped--
	}
	var tapLoops []loopDim
	for i, size := range c.depth[:looped] {
		tapLoops = append(tapLoops, loopDim{i, size})
	}
	unit := c.Quads.Terms()
	e.eachRow(c, graph.With(c.capacity, c.x+1, panels), order, func(s *scope, sums box) {
		e.loops(s, tapLoops, make([]dim.Expr, c.x+1), false, func(s *scope, taps []dim.Expr) {
			done := all.position(taps)
			e.contract(s, kernel.Contract{
				Type: c.In[0].Elem, Small: c.Quads == graph.SmallQuads, Resume: done, Rows: c.extents[c.x], Depth: dim.Product(c.depth[looped:]...).Times(unit),
				C: sums.start, CRow: panels, A: image.at(c.source(sums.origin, taps)), ARow: c.channels.Times(c.Strides[c.x-1]),
				B:      kernel.Address{Buffer: weights.Buffer, Offset: weights.Offset.Add(done.Mul(termStride)).Times(unit)},
				BPanel: panelStride.Times(unit), BDepth: termStride.Times(unit),
				Half: halfPanel(c.columns, c.columns),
			}, c.columns)
		})
	})
}

// planarConvolution has the positions of a row in the vector lanes, which fills them however few the
// filters are. The weights are then the left operand. The right one is the box, with each of its rows
// copied once for each tap along it, so that a row of the result finds all its terms a constant step apart.
func (e *evaluator) planarConvolution(c *convolution) {
	width, elem, channel := dim.Const(planarWidth), c.In[0].Elem, c.x+1
	if c.x == 1 { // it has only one row over which to spread the cost of staging the weights
		width = width.Times(4)
	}
	if whole := c.Out[0].Shape[c.x]; whole.Symbols() == nil {
		width = evenly(whole, width, kernel.Panel)
	}
	e.divideImage(c, width)
	lanes := roundUp(c.extents[c.x], kernel.Panel)
	order := append(graph.Axes(c.x), channel, c.x)
	part := graph.With(c.extents, c.x, lanes)
	image := e.stageImage(c, part, order, []int{c.x})

	terms, perRow := dim.Product(c.depth...), c.depth[c.x-1].Mul(c.channels)
	rows, mostRows := dim.One, dim.One
	if c.x > 1 {
		rows, mostRows = c.boxShape(part)[1], image.capacity[1]
	}
	shifted := e.reserve(elem, mostRows.Mul(perRow).Mul(width))
	e.loops(e.top, []loopDim{{0, rows}, {1, c.depth[c.x-1]}, {2, c.channels}, {3, lanes}}, make([]dim.Expr, 4), true, func(s *scope, i []dim.Expr) {
		row, tap, ch, lane := i[0], i[1], i[2], i[3]
		from := row.Mul(image.strides[c.x-1]).Add(ch.Mul(image.strides[channel])).Add(c.Window(c.In[1].Type, c.x-1).At(lane, tap))
		to := row.Mul(perRow).Add(tap.Mul(c.channels)).Add(ch).Mul(width).Add(lane)
		e.store(s, plus(shifted, to), e.read(s, elem, plus(image.start, from)))
	})

	weights := e.reserve(elem, c.columns.Mul(terms))
	all := newDepthBlock(c.depth, 0, dim.Expr{}, c.depth[0], c.depth[0])
	e.loop(e.top, c.columns, false, func(s *scope, filter dim.Expr) {
		right := func(k []dim.Expr) []dim.Expr { return c.right(nil, k, c.origin[channel].Add(filter)) }
		dims := e.termLoops(all, c.depth, func(touched *trace, k []dim.Expr) { touched.follow(c.In[1], right(k)) })
		e.loops(s, dims, all.start, true, func(s *scope, k []dim.Expr) {
			e.store(s, plus(weights, filter.Mul(terms).Add(all.position(k))), e.at(c.In[1], right(k)))
		})
	})

	e.eachRow(c, c.capacity, order, func(s *scope, sums box) {
		first := sums.origin[c.x-1].Sub(c.origin[c.x-1]).Times(c.Strides[0])
		e.contract(s, kernel.Contract{
			Type: elem, Rows: c.columns, Depth: terms, C: sums.start, CRow: width, A: weights, ARow: terms,
			B: plus(shifted, first.Mul(perRow).Mul(width)), BPanel: dim.Const(kernel.Panel), BDepth: width,
		}, lanes)
	})
}
