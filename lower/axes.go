package lower

import (
	"slices"
	"strconv"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

// A trace is what evaluating some elements would touch, found without writing any code.
type trace struct {
	*evaluator
	seen    map[element]bool
	exprs   []dim.Expr   // every offset, guard and counter
	reduced [][]dim.Expr // the index of each reduction
	lookups []dim.Expr   // those of exprs that lead to the indices of gathers
}

func (e *evaluator) newTrace() *trace { return &trace{evaluator: e, seen: map[element]bool{}} }

// fresh returns a variable that stands in no other index.
func (e *evaluator) fresh() dim.Expr {
	e.steps++
	return dim.Index("trace" + strconv.Itoa(e.steps))
}

func (t *trace) follow(v *graph.Value, index []dim.Expr) {
	key, index := t.visit(v, index)
	if t.seen[key] {
		return
	}
	t.seen[key] = true
	if address, ok := t.locate(v, index); ok {
		t.exprs = append(t.exprs, address.Offset)
		return
	}
	n := v.Def
	operands := n.In
	switch op := n.Op.(type) {
	case graph.Pointwise, graph.Store:
	case graph.Iota:
		t.exprs = append(t.exprs, index[0])
	case graph.View, graph.Unpack:
		index = t.source(n, index)
	case graph.Pad:
		source, guards := unpad(n.In[0].Shape, index, op.Before, op.After)
		for _, g := range guards {
			t.exprs = append(t.exprs, g.Index)
		}
		index, operands = source, n.In[:1]
	case graph.Reduce:
		t.reduced, index = append(t.reduced, index), slices.Clone(index)
		for _, axis := range op.Axes {
			index[axis] = dim.Index("reduced" + strconv.Itoa(slices.Index(t.body.Nodes, n)*graph.MaxRank+axis))
		}
	case graph.Gather:
		t.followIndexed(op.From, n.In[0], index)
		first := len(t.exprs)
		for _, indices := range n.In[1:] {
			t.follow(indices, index)
		}
		t.lookups = append(t.lookups, t.exprs[first:]...)
		return
	case graph.Search:
		t.follow(n.In[0], append(slices.Clone(index), t.fresh()))
		operands = n.In[1:]
	case graph.Const, graph.Dims, graph.MatMul, graph.Conv, graph.Winograd, graph.PackedMatMul:
		return // a scalar, or a sum that its schedule has left in scratch memory
	default:
		graph.Failf("a kernel cannot hold %s at this place", graph.Name(n.Op))
	}
	for _, operand := range operands {
		t.follow(operand, index)
	}
}

func (t *trace) followIndexed(from []int, data *graph.Value, index []dim.Expr) {
	source := make([]dim.Expr, len(from))
	for axis, followed := range from {
		if source[axis] = t.fresh(); followed != graph.Indexed {
			source[axis] = index[followed]
		}
	}
	t.follow(data, source)
}

// followOutputs follows each output at index, and its address too.
func (t *trace) followOutputs(index []dim.Expr) {
	for i, v := range t.body.Outputs {
		t.follow(v, index)
		t.exprs = append(t.exprs, t.output(i, index).Offset)
	}
}

// A loopDim is one loop over neighbouring axes that have been collapsed into one. Its variable is the
// index on the innermost of them, and goes past that axis's size; the index on the others stays 0.
type loopDim struct {
	axis   int
	extent dim.Expr
}

// A cut is a loopDim, and how much of it one task takes. If that is 0, tile chooses.
type cut struct {
	loopDim
	piece  int
	within bool // it is the last but one, and yet runs within the vector loop over the last
}

func uncut(dims []loopDim) []cut {
	cuts := make([]cut, len(dims))
	for i, r := range dims {
		cuts[i].loopDim = r
	}
	return cuts
}

// collapse merges neighbouring axes, listed from the outside in, where each of exprs steps evenly
// from one to the next. index holds the variable that stands for each axis in exprs.
func collapse(axes []int, shape, index, exprs []dim.Expr) []loopDim {
	var merged []loopDim
	for _, axis := range axes {
		if shape[axis] == dim.One {
			continue
		}
		last := len(merged) - 1
		if last >= 0 && !slices.ContainsFunc(exprs, func(e dim.Expr) bool {
			outer, _, outerLinear := e.Linear(index[merged[last].axis])
			inner, _, innerLinear := e.Linear(index[axis])
			return !outerLinear || !innerLinear || outer != inner.Mul(shape[axis])
		}) {
			merged[last] = loopDim{axis, merged[last].extent.Mul(shape[axis])}
		} else {
			merged = append(merged, loopDim{axis, shape[axis]})
		}
	}
	return merged
}

func extents(dims []loopDim) []dim.Expr {
	extents := make([]dim.Expr, len(dims))
	for i, r := range dims {
		extents[i] = r.extent
	}
	return extents
}

// loops nests a loop for each of dims, the innermost a vector loop if so asked and if s allows one.
// fill gets index, moved on by the loops' variables.
func (w *writer) loops(s *scope, dims []loopDim, index []dim.Expr, vector bool, fill func(*scope, []dim.Expr)) {
	if len(dims) == 0 {
		fill(s, index)
		return
	}
	r := dims[0]
	w.loop(s, r.extent, vector && len(dims) == 1, func(s *scope, i dim.Expr) {
		w.loops(s, dims[1:], graph.With(index, r.axis, index[r.axis].Add(i)), vector, fill)
	})
}

// spread returns index with the element number flat of dims written on their axes.
func (w *writer) spread(index []dim.Expr, dims []loopDim, flat dim.Expr) []dim.Expr {
	index = slices.Clone(index)
	for i, digit := range digits(flat, extents(dims), w.let) {
		index[dims[i].axis] = digit
	}
	return index
}

// piece returns where the ith piece of the given size starts in extent, and how long it is.
func (w *writer) piece(i, size, extent dim.Expr) (start, length dim.Expr) {
	if extent.AtMost(size) {
		return dim.Expr{}, extent
	}
	start = i.Mul(size)
	if _, even := extent.DivExactly(size); even {
		return start, size
	}
	return start, w.let(dim.Min(size, extent.Sub(start)))
}
