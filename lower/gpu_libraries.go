package lower

import (
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/support/dtype"
)

// libraryWork is about as many multiplications as a GPU does in the time of the launch that a library may add.
const libraryWork = 1 << 22

// byLibrary leaves a large product to cuBLASLt or cuDNN, with as much of its epilogue as they can do.
// The launch still has a kernel, for the problems that the library turns down.
func (s *stages) byLibrary(n *graph.Node) plan.Variant {
	p := asGEMM(n)
	rows := p.extent(p.rows)
	// A product of fewer rows takes as long as one of 16, since it must still read its weights.
	work := dim.Product(p.products(), dim.Max(rows, dim.Const(16)), dim.Product(p.depth...), p.columns)
	large := atLeast(work, libraryWork).Mul(atLeast(rows, mostFewRows+1))
	if s.machine.Libraries == nil || (large == dim.Expr{}) {
		return plan.Variant{}
	}
	var strided []graph.Strided
	for _, v := range s.body.Inputs {
		strided = append(strided, s.stored[v].Strided)
	}
	c, ok := newEvaluator(s.machine, s.body, strided).libraryCall(n)
	if !ok || !s.machine.Libraries.Has(c.Name()) {
		return plan.Variant{}
	}
	to := s.placeFor(c.last)
	if _, ok := c.result(kernel.Address{Offset: to.At(graph.Counters(c.last.Rank()))}); !ok {
		to = s.temporary(c.last)
	}
	s.add(c.Name(), (*evaluator).libraryOrTiles, []*graph.Value{c.last}, []place{to})
	return plan.Variant{Name: c.Name(), When: large}
}

// libraryOrTiles schedules a body that is all one call of a library.
func (e *evaluator) libraryOrTiles() (tasks, work dim.Expr) {
	c, _ := e.libraryCall(structured(e.body)[0])
	c.Result, _ = c.result(e.output(0, graph.Counters(c.last.Rank())))
	sizes := []*dim.Expr{&c.Batch, &c.Rows, &c.Depth, &c.Columns}
	for _, m := range []*kernel.Matrices{&c.Left, &c.Right, &c.Result, c.Bias, c.Residual} {
		if m != nil {
			sizes = append(sizes, &m.Offset, &m.Batch, &m.Row, &m.Column)
		}
	}
	for i := range c.Windows {
		w := &c.Windows[i]
		sizes = append(sizes, &w.Size, &w.Positions, &w.Taps, &w.Pad)
	}
	for _, size := range sizes {
		*size = e.local(*size)
	}
	e.library = &c.Library
	return e.tiled(c.gemm, smallTile, dim.One)
}

// A libraryCall is a product and the start of its epilogue, as a library sees them.
type libraryCall struct {
	kernel.Library
	*gemm
	last *graph.Value // what it computes
}

func (e *evaluator) libraryCall(n *graph.Node) (*libraryCall, bool) {
	p := asGEMM(n)
	c := &libraryCall{gemm: p, last: n.Out[0], Library: kernel.Library{
		Factors: dtype.Float32, Scale: 1, Batch: p.products(), Rows: p.extent(p.rows), Depth: dim.Product(p.depth...), Columns: p.columns,
	}}
	if c.last.Elem != dtype.Float32 || p.groups > 1 || !e.asMatrices(c) && !e.asImages(c) {
		return nil, false
	}
	for uses := e.body.Uses(); uses[c.last] == 1; {
		next := slices.IndexFunc(e.body.Nodes, func(n *graph.Node) bool { return slices.Contains(n.In, c.last) })
		if next < 0 || !e.absorb(c, e.body.Nodes[next]) {
			break
		}
		c.last = e.body.Nodes[next].Out[0]
	}
	return c, true
}

// asMatrices describes c's operands to cuBLAS, if they lie in memory with even strides. So do those of a
// convolution with one tap and no padding.
func (e *evaluator) asMatrices(c *libraryCall) bool {
	index, k := graph.Counters(c.last.Rank()), e.freshIndex(len(c.depth))
	a, b := c.In[0], c.In[1]
	aIndex, guards := c.left(index, append(slices.Clone(k), dim.Expr{}), dim.Expr{})
	bIndex := c.right(index, k, index[len(index)-1])
	if narrow, _ := c.narrowFactors(); narrow {
		a, aIndex = e.beneathCast(a, aIndex)
		b, bIndex = e.beneathCast(b, bIndex)
	}
	left, leftStored := e.locate(a, aIndex)
	right, rightStored := e.locate(b, bIndex)
	if !leftStored || !rightStored || len(guards) > 0 {
		return false
	}
	batch, rows, columns := c.axes()
	var leftOK, rightOK bool
	c.Left, leftOK = matricesAt(left, batch, rows, indexed{k, c.depth})
	c.Right, rightOK = matricesAt(right, batch, indexed{k, c.depth}, columns)
	if !leftOK || !rightOK || !forBLAS(&c.Left, c.Rows, c.Depth) || !forBLAS(&c.Right, c.Depth, c.Columns) {
		return false
	}
	c.Factors = a.Elem
	return true
}

// asImages describes c's operands to cuDNN, if they are those of a convolution that it has.
func (e *evaluator) asImages(c *libraryCall) bool {
	conv, ok := c.Op.(graph.Conv)
	if !ok || len(conv.Strides) == 0 || len(conv.Strides) > 2 || !slices.Equal(conv.Before, conv.After) {
		return false
	}
	x, w, last := c.In[0], c.In[1], c.last.Rank()-1
	index := graph.Counters(last + 1)
	image, imageStored := e.locate(x, index)
	filters, filtersStored := e.locate(w, index)
	if !imageStored || !filtersStored {
		return false
	}
	c.Left, ok = denseAt(image, x.Shape, graph.Axes(last+1))
	right, dense := denseAt(filters, w.Shape, append([]int{last}, graph.Axes(last)...))
	c.Right, c.Batch, c.Depth = right, x.Shape[0], x.Shape[last]
	c.Windows = []kernel.Window{{Size: dim.One, Positions: dim.One, Taps: dim.One, Stride: dim.One, Dilation: dim.One}}[:2-len(conv.Strides)]
	for i, pad := range conv.Before {
		ok = ok && pad.NonNegative()
		c.Windows = append(c.Windows, kernel.Window{
			Size: x.Shape[1+i], Positions: c.last.Shape[1+i], Taps: w.Shape[i], Stride: dim.Const(conv.Strides[i]), Dilation: dim.Const(conv.Dilations[i]), Pad: pad,
		})
	}
	return ok && dense
}

// absorb adds to c the node that reads its result, if the library can do that next. cuBLASLt also has
// a GELU, but only an approximation.
func (e *evaluator) absorb(c *libraryCall, n *graph.Node) bool {
	v, other := n.Out[0], n.In[len(n.In)-1]
	if other == c.last {
		other = n.In[0]
	}
	// cuDNN has a residual and a ReLU only together with a bias.
	fuses := c.Windows == nil || c.Bias != nil
	switch scale, isScalar := graph.SoleNumber(other); {
	case graph.Is[graph.Store](v):
		return true
	case c.ReLU:
		return false
	case graph.Applied(v, "relu") != nil:
		c.ReLU = fuses
		return fuses
	case graph.Applied(v, "mul") != nil && isScalar && scale != 0 && !math.IsNaN(scale) && c.Scale == 1 && c.Bias == nil && c.Residual == nil:
		c.Scale = float32(scale) // with 0 the library would not multiply, and so lose a NaN
		return true
	case graph.Applied(v, "add") == nil || !isStored(other):
		return false
	}
	at := e.stored(other, graph.Counters(v.Rank()))
	batch, rows, columns := c.axes()
	if m, ok := matricesAt(at, batch, rows, columns); ok && c.Bias == nil && (m.Batch == dim.Expr{}) && (m.Row == dim.Expr{}) && m.Column == dim.One {
		c.Bias = &m
		return true
	} else if m, ok := c.result(at); ok && c.Residual == nil && fuses {
		c.Residual = &m
		return true
	}
	return false
}

// result returns a tensor of the result's shape as the library takes it. at is its element at graph.Counters.
func (c *libraryCall) result(at kernel.Address) (kernel.Matrices, bool) {
	if c.Windows != nil {
		return denseAt(at, c.last.Shape, graph.Axes(c.last.Rank()))
	}
	batch, rows, columns := c.axes()
	m, ok := matricesAt(at, batch, rows, columns)
	ok = ok && forBLAS(&m, c.Rows, c.Columns)
	return m, ok && m.Column == dim.One
}

// indexed is some axes that count as one, and the variable that stands for each.
type indexed struct{ index, extents []dim.Expr }

// axes returns those of c's result.
func (c *libraryCall) axes() (batch, rows, columns indexed) {
	of := func(axes ...int) indexed {
		return indexed{graph.Permute(graph.Counters(c.last.Rank()), axes), graph.Permute(c.last.Shape, axes)}
	}
	return of(c.batch...), of(c.rows...), of(c.last.Rank() - 1)
}

// matricesAt returns the strides of an address along the batch, the rows and the columns, if it has one for each.
func matricesAt(at kernel.Address, batch, rows, columns indexed) (m kernel.Matrices, ok bool) {
	ok = true
	along := func(axes indexed) (step dim.Expr) {
		loops := collapse(graph.Axes(len(axes.index)), axes.extents, axes.index, []dim.Expr{at.Offset})
		if len(loops) > 0 {
			var even bool
			step, even = stride(at.Offset, loops, axes.index)
			ok = ok && even
		}
		for _, i := range axes.index {
			at.Offset = at.Offset.Substitute(map[dim.Expr]dim.Expr{i: {}})
		}
		return step
	}
	m.Batch, m.Row, m.Column = along(batch), along(rows), along(columns)
	m.Address = at
	return m, ok
}

// forBLAS reports whether m's rows or its columns are contiguous, and makes strides up for axes of size 1.
func forBLAS(m *kernel.Matrices, rows, columns dim.Expr) bool {
	strided, ok := graph.Strided{Strides: []dim.Expr{m.Row, m.Column}}.AsMatrices([]dim.Expr{rows, columns})
	m.Row, m.Column = strided.Strides[0], strided.Strides[1]
	return ok && m.Batch.NonNegative()
}

// denseAt returns where a tensor starts, if it lies without gaps in the given order of axes.
func denseAt(at kernel.Address, shape []dim.Expr, order []int) (kernel.Matrices, bool) {
	m, ok := matricesAt(at, indexed{}, indexed{}, indexed{graph.Permute(graph.Counters(len(shape)), order), graph.Permute(shape, order)})
	return m, ok && (m.Column == dim.One || dim.Product(shape...) == dim.One)
}
