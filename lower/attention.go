package lower

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// attention schedules two matmuls, where each row of the second's left operand (the weights) is
// computed from the same row of the first's result (the scores). No matrix of scores is stored.
//
// For a softmax, see online_attention.go. Any other expression over a row needs the whole row: a task
// computes all the scores of some queries, replaces them by their weights, and multiplies by the values.
func (e *evaluator) attention(matmuls []*graph.Node) (tasks, work dim.Expr) {
	keys, values := attentionGEMMs(matmuls)
	if a, ok := e.asOnline(keys, values); ok {
		return a.schedule()
	}
	// A taller tile than a plain GEMM's, since each task transposes all the keys; and a wide one,
	// since each column of tiles would compute the scores again.
	t, tasks := e.divide(values, dim.Const(e.machine.TileRows*3/2), 1)

	scoreTile := t
	scoreTile.column, scoreTile.columns, scoreTile.mostColumns = dim.Expr{}, keys.columns, roundUp(keys.columns, kernel.Panel)
	scores := e.multiply(keys, scoreTile)

	e.loop(e.top, t.rows, false, func(s *scope, r dim.Expr) {
		query, row := graph.With(t.index, values.rows[0], t.row.Add(r)), plus(scores, r.Mul(scoreTile.mostColumns))
		// Nothing that reads the scores may be hoisted to before they exist.
		outside := e.floor
		e.floor = s
		e.keep(s, keys.Out[0], query, row)
		e.loop(s, keys.columns, true, func(s *scope, key dim.Expr) {
			e.store(s, plus(row, key), e.at(values.In[0], graph.With(query, len(query)-1, key)))
		})
		e.floor = outside
	})

	sums := e.reserve(values.Out[0].Elem, t.mostRows.Mul(t.mostColumns))
	allKeys := newDepthBlock(values.depth, 0, dim.Expr{}, keys.columns, keys.columns)
	e.multiplyBlock(e.top, values, t, allKeys, kernel.Contract{A: scores, ARow: scoreTile.mostColumns, C: sums})
	e.finishTile(values, t, sums)
	return tasks, e.tileWork(values, t)
}

// attentionGEMMs returns the product by the keys and that by the values.
func attentionGEMMs(matmuls []*graph.Node) (keys, values *gemm) {
	if len(matmuls) == 2 && graph.Is[graph.MatMul](matmuls[0].Out[0]) && graph.Is[graph.MatMul](matmuls[1].Out[0]) {
		keys, values = asGEMM(matmuls[0]), asGEMM(matmuls[1])
		if keys.Out[0].Equal(values.In[0].Dense()) && len(keys.batch) == len(values.batch) && len(values.rows) == 1 {
			return keys, values
		}
	}
	graph.Failf("one kernel cannot hold these %d products", len(matmuls))
	return nil, nil
}
