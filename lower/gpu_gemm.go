package lower

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
)

const (
	// mostFewRows is the most rows for which a product only streams its weights. A task takes four at a time.
	mostFewRows = 8
	// The large tile has 64 sums in each thread's registers, and the small one makes four times the blocks.
	smallTile, largeTile = 64, 128
	// leastDepthEach keeps the sums of a part from costing more to exchange than to compute.
	leastDepthEach = 128
)

// gpuGEMM schedules a matmul or convolution with its prologues and epilogue.
func (e *evaluator) gpuGEMM(n *graph.Node) (tasks, work dim.Expr) {
	p := asGEMM(n)
	rows := p.extent(p.rows)
	if graph.Is[graph.MatMul](n.Out[0]) {
		if e.when("one row", atMost(rows, 1)) {
			return e.fewRows(p, 1)
		} else if e.when("few rows", atMost(rows, mostFewRows)) {
			return e.fewRows(p, 4)
		}
	}
	fills := dim.Product(atLeast(rows, smallTile+1), atLeast(p.columns, smallTile+1), atLeast(p.tiles(largeTile), enoughBlocks/2))
	if n.Out[0].Elem.Size() == 4 && e.when("large tiles", fills) {
		return e.tiled(p, largeTile, dim.One)
	}
	return e.tiled(p, smallTile, parts(p.tiles(smallTile), enoughBlocks, dim.Product(p.depth...).Div(dim.Const(leastDepthEach))))
}

func (p *gemm) tiles(side int) dim.Expr {
	return dim.Product(p.products(), p.extent(p.rows).CeilDiv(dim.Const(side)), p.columns.CeilDiv(dim.Const(side)))
}

// narrowFactors says which operands reach the tensor cores with the 16 bits that they have in memory.
func (p *gemm) narrowFactors() (left, right bool) {
	a, b := graph.Narrow(p.In[0]), graph.Narrow(p.In[1])
	return a != nil && b != nil && a.Elem == b.Elem, b != nil
}

// tiled gives each task a square tile of the result, and one of some parts of the depth.
func (e *evaluator) tiled(p *gemm, side int, parts dim.Expr) (tasks, work dim.Expr) {
	rows, sum := p.extent(p.rows), p.Out[0].Elem
	// Columns count faster than rows, so that neighbouring blocks find the left operand in cache.
	m, place, tasks := e.placeTask(p, rows.CeilDiv(dim.Const(side)), p.columns.CeilDiv(dim.Const(side)), parts)
	narrowLeft, narrowRight := p.narrowFactors()
	run := p.run(chunkBytes / sum.Size())
	if narrowRight {
		run = p.run(chunkBytes / dtype.Float16.Size())
	}
	left, right := e.leftFactor("left", m, run, narrowLeft), e.rightFactor("right", m, run, narrowRight)
	finishRun := runLength(p.columns, chunkBytes/sum.Size())
	e.routine(kernel.Routine{
		Name: "gemm", Options: []any{side, left.alongDepth, right.alongDepth, finishRun},
		Args:      []dim.Expr{place[0].Times(side), rows, place[1].Times(side), p.columns, right.runs},
		Callbacks: []*kernel.Callback{left.Callback, right.Callback, e.finish(m, finishRun)},
		Threads:   dim.Const(blockThreads), Parts: parts, Large: side == largeTile,
	}, side*side*sum.Size())
	return tasks, dim.Product(p.depth...).Times(side)
}

// fewRows gives each task height rows of a few columns, and has its threads split the depth.
func (e *evaluator) fewRows(p *gemm, height int) (tasks, work dim.Expr) {
	// A thread takes 16 bytes of stored weights. Of narrower ones it takes eight terms: more would spread a
	// warp's loads of the left operand over too many cache lines.
	run := p.run(8)
	if isStored(p.In[1]) {
		run = p.run(chunkBytes / p.In[1].Elem.Size())
	}
	if _, _, along := e.traceRight(p); !along {
		return e.fewRowsAcross(p, height, run)
	}
	// Columns of one task share the loads of the left operand, where there are plenty to fill the GPU.
	width := 1
	for width < 4 && dim.Const(2*width*4*enoughBlocks).AtMost(p.columns) {
		width *= 2
	}
	rows := p.extent(p.rows)
	m, place, tasks := e.placeTask(p, p.columns.CeilDiv(dim.Const(width)), rows.CeilDiv(dim.Const(height)))
	left, right := e.leftFactor("left", m, run, false), e.rightFactor("right", m, run, false)
	// A warp needs no barrier, so a task has more threads only where the GPU would not be full.
	share := dim.Max(dim.Const(2*enoughBlocks*blockThreads).Div(tasks), dim.Const(warpThreads))
	e.routine(kernel.Routine{
		Name: "few_rows", Options: []any{height, width},
		Args:      []dim.Expr{place[1].Times(height), rows, place[0].Times(width), p.columns, right.runs},
		Callbacks: []*kernel.Callback{left.Callback, right.Callback, e.finish(m, 1)},
		Threads:   dim.Max(dim.Min(right.runs, share), dim.Const(height*width)),
	}, 0)
	return tasks, dim.Product(p.depth...)
}

func (e *evaluator) fewRowsAcross(p *gemm, height, run int) (tasks, work dim.Expr) {
	rows := p.extent(p.rows)
	m, place, tasks := e.placeTask(p, p.columns.CeilDiv(dim.Const(warpThreads)), rows.CeilDiv(dim.Const(height)))
	left, right := e.leftFactor("left", m, run, false), e.rightFactor("right", m, run, false)
	e.routine(kernel.Routine{
		Name: "few_rows_across", Options: []any{height},
		Args:      []dim.Expr{place[1].Times(height), rows, place[0].Times(warpThreads), p.columns, right.runs},
		Callbacks: []*kernel.Callback{left.Callback, right.Callback, e.finish(m, 1)},
		Threads:   dim.Const(blockThreads),
	}, 0)
	return tasks, dim.Product(p.depth...)
}
