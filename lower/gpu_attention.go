package lower

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

const (
	// mostFewQueries is the most for which each has warps to itself. A block takes 64.
	mostFewQueries, queryTile = 4, 64
	// widestValues is the most columns of the values whose sums a task keeps in registers.
	widestValues = 128
	// A part of a query's keys has at least leastKeysEach, and one warp merges at most mostKeyParts.
	leastKeysEach, mostKeyParts = 32, 64
)

// gpuAttention schedules two matmuls with a softmax between them. The softmax is online: a task goes
// through the keys a block at a time, and rescales its sums whenever it meets a greater score.
func (e *evaluator) gpuAttention(matmuls []*graph.Node) (tasks, work dim.Expr) {
	keys, values := attentionGEMMs(matmuls)
	softmax, _, _, ok := graph.SoftmaxIn(e.body)
	if !ok {
		graph.Failf("a GPU's kernel can hold two products only around a softmax")
	}
	scaled, online := graph.SoftmaxOf(values.In[0])
	queries, online := values.extent(values.rows), online && scaled.Exponentials == softmax.Exponentials
	width := warpThreads
	for width < widestValues && !values.columns.AtMost(dim.Const(width)) {
		width *= 2
	}
	across, headRun := values.columns.CeilDiv(dim.Const(width)), keys.run(4)

	var r kernel.Routine
	var m matrixProduct
	var place []dim.Expr
	few, keyRun, finishRun := online && e.when("few queries", atMost(queries, mostFewQueries)), 1, 1
	if few {
		most := dim.Min(keys.columns.Div(dim.Const(leastKeysEach)), dim.Const(mostKeyParts))
		r = kernel.Routine{Name: "one_query", Threads: dim.Const(warpThreads), Parts: parts(dim.Product(values.products(), queries, across), 8*enoughBlocks, most)}
		m, place, tasks = e.placeTask(values, queries, across, r.Parts)
	} else {
		r, keyRun, finishRun = kernel.Routine{Name: "attention", Threads: dim.Const(blockThreads), Large: width == widestValues}, values.run(4), runLength(values.columns, 4)
		m, place, tasks = e.placeTask(values, queries.CeilDiv(dim.Const(queryTile)), across)
	}
	first := matrixProduct{gemm: keys, index: m.index}
	q, k, v := e.leftFactor("query", first, headRun, false), e.rightFactor("key", first, headRun, false), e.rightFactor("value", m, keyRun, false)
	r.Callbacks = append([]*kernel.Callback{q.Callback, k.Callback, v.Callback}, e.softmaxCallbacks(first, values.In[0])...)
	r.Callbacks = append(r.Callbacks, e.finish(m, finishRun))
	if few {
		r.Options, r.Args = []any{width / warpThreads}, []dim.Expr{place[0], place[1].Times(width), values.columns, keys.columns, k.runs}
	} else {
		r.Options = []any{width, online, q.alongDepth, k.alongDepth, v.alongDepth, finishRun}
		r.Args = []dim.Expr{place[0].Times(queryTile), queries, place[1].Times(width), values.columns, keys.columns, k.runs, v.runs}
	}
	e.routine(r, (width+2*warpThreads)*dtype.Float32.Size())
	return tasks, keys.columns.Mul(keys.depth[0].Plus(width))
}

// softmaxCallbacks returns those that softmax.cuh describes. m is the product by the keys.
func (e *evaluator) softmaxCallbacks(m matrixProduct, weights *graph.Value) []*kernel.Callback {
	softmax, largest, sum, _ := graph.SoftmaxIn(e.body)
	each := func(name string, takes int, element func(index []dim.Expr, given []kernel.Reg) kernel.Reg) *kernel.Callback {
		return e.callback(name, []dim.Expr{m.extent(m.rows), m.columns}, takes, dtype.Float32, func(_ *scope, at []dim.Expr, given []kernel.Reg) []kernel.Reg {
			index := append(m.index[:len(m.batch):len(m.batch)], at...)
			if takes > 0 {
				e.bind(m.Out[0], index, given[0])
			}
			return []kernel.Reg{element(index, given)}
		})
	}
	visible := each("visible", 0, func(index []dim.Expr, _ []kernel.Reg) kernel.Reg { return e.visible(softmax.Scores, index) })
	score := each("score", 1, func(index []dim.Expr, _ []kernel.Reg) kernel.Reg { return e.at(softmax.Scores, index) })
	weight := each("weight", 4, func(index []dim.Expr, given []kernel.Reg) kernel.Reg {
		top := given[2]
		e.bind(largest, index, top)
		// The routine's terms are relative to the top score. The model's differ by that score's own term.
		shift := e.at(softmax.Shift, index)
		ofTop := e.apply(point.Exp, top.Type, e.apply(point.Sub, top.Type, top, shift))
		e.bind(sum, index, e.apply(point.Mul, top.Type, given[3], ofTop))
		e.bind(softmax.Scores, index, given[1])
		return e.at(weights, index)
	})
	return []*kernel.Callback{visible, score, weight}
}

// visible is false where a mask replaces a score by -inf, so that its product need not be computed.
func (e *evaluator) visible(scores *graph.Value, index []dim.Expr) kernel.Reg {
	shown, kept := graph.Hides(scores)
	if shown == nil || e.readsProduct(shown) {
		return e.constant(dtype.Bool, 1)
	}
	return e.apply(point.And, dtype.Bool, e.at(shown, index), e.visible(kept, index))
}

// readsProduct reports whether v is computed from the result of a matmul.
func (e *evaluator) readsProduct(v *graph.Value) bool {
	reads := map[*graph.Value]bool{}
	for _, n := range e.body.Nodes {
		reads[n.Out[0]] = graph.IsContraction(n.Op)
		for _, operand := range n.In {
			reads[n.Out[0]] = reads[n.Out[0]] || reads[operand]
		}
	}
	return reads[v]
}
