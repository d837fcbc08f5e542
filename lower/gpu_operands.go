package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// A matrixProduct is one product of a GEMM's batch, as a routine sees it: two operands that give runs
// of terms, and an epilogue that takes runs of sums.
type matrixProduct struct {
	*gemm
	index []dim.Expr // on the batch axes
	group dim.Expr
}

// placeTask splits the task's number into its product and an index below each of counts.
func (e *evaluator) placeTask(p *gemm, counts ...dim.Expr) (m matrixProduct, place []dim.Expr, tasks dim.Expr) {
	batch := len(p.batch)
	counts = slices.Concat(graph.Permute(p.Out[0].Shape, p.batch), []dim.Expr{dim.Const(p.groups)}, counts)
	place = digits(kernel.Task, counts, e.let)
	m = matrixProduct{p, make([]dim.Expr, p.Out[0].Rank()), place[batch]}
	copy(m.index, place[:batch])
	return m, place[batch+1:], dim.Product(counts...)
}

// products is how many there are in p.
func (p *gemm) products() dim.Expr { return p.extent(p.batch).Times(p.groups) }

// run is how many terms, up to most, a callback of p's operands can give at once. They lie on one axis.
func (p *gemm) run(most int) int { return runLength(p.depth[len(p.depth)-1], most) }

// A factor is the callback of an operand.
type factor struct {
	*kernel.Callback
	runs       dim.Expr // in each line
	alongDepth bool     // neighbouring terms are nearer in memory than neighbouring lines
}

// alongDepth reports whether none of some offsets both varies with the depth and is contiguous along line.
func alongDepth(offsets, depth []dim.Expr, line dim.Expr) bool {
	return !slices.ContainsFunc(offsets, func(offset dim.Expr) bool {
		step, _, _ := offset.Linear(line)
		return step == dim.One && slices.ContainsFunc(depth, offset.Uses)
	})
}

// factorOf returns the callback for lines of runs of terms. term gives one, by its index on the depth's axes.
// touched are the offsets and guards that it has at the index probe.
func (e *evaluator) factorOf(name string, p *gemm, lines dim.Expr, run int, touched, probe []dim.Expr, term func(line dim.Expr, k []dim.Expr) []kernel.Reg) factor {
	f := factor{runs: dim.Product(p.depth...).Div(dim.Const(run))}
	loops := collapse(graph.Axes(len(p.depth)), p.depth, probe, touched)
	if last := len(loops) - 1; last >= 0 {
		loops[last].extent = loops[last].extent.Div(dim.Const(run))
	}
	f.Callback = e.callback(name, []dim.Expr{lines, f.runs}, 0, 0, func(_ *scope, at []dim.Expr, _ []kernel.Reg) (terms []kernel.Reg) {
		k, last := e.spread(make([]dim.Expr, len(p.depth)), loops, at[1]), len(p.depth)-1
		for i := range run {
			terms = append(terms, term(at[0], graph.With(k, last, k[last].Times(run).Plus(i)))...)
		}
		return terms
	})
	return f
}

// leftFactor gives rows of the left operand. If it is to be narrow, it leaves out the cast to float32.
func (e *evaluator) leftFactor(name string, m matrixProduct, run int, narrow bool) factor {
	a, index, probe := m.In[0], e.freshIndex(len(m.index)), e.freshIndex(len(m.depth))
	source, guards := m.left(index, append(slices.Clone(probe), dim.Expr{}), m.group)
	touched := e.newTrace()
	touched.follow(a, source)
	along := alongDepth(touched.exprs, probe, index[m.rows[len(m.rows)-1]])
	for _, g := range guards {
		touched.exprs = append(touched.exprs, g.Index)
	}
	var row []dim.Expr
	f := e.factorOf(name, m.gemm, m.extent(m.rows), run, touched.exprs, probe, func(line dim.Expr, k []dim.Expr) (terms []kernel.Reg) {
		if row == nil { // all terms of a run have the same
			row = e.spread(m.index, collapse(m.rows, m.Out[0].Shape, index, touched.exprs), line)
		}
		for inQuad := range m.quads.Terms() {
			source, guards := m.left(row, append(slices.Clone(k), dim.Const(inQuad)), m.group)
			if narrow {
				terms = append(terms, e.at(e.beneathCast(a, source)))
			} else {
				terms = append(terms, e.guarded(a, source, guards, e.constant(a.Elem, 0)))
			}
		}
		return terms
	})
	f.alongDepth = along
	return f
}

// rightFactor is leftFactor for the columns of the right operand.
func (e *evaluator) rightFactor(name string, m matrixProduct, run int, narrow bool) factor {
	touched, probe, along := e.traceRight(m.gemm)
	f := e.factorOf(name, m.gemm, m.columns, run, touched, probe, func(column dim.Expr, k []dim.Expr) []kernel.Reg {
		v, index := m.In[1], m.right(m.index, k, m.group.Mul(m.columns).Add(column))
		if narrow {
			v, index = e.beneathCast(v, index)
		}
		return []kernel.Reg{e.at(v, index)}
	})
	f.alongDepth = along
	return f
}

// traceRight returns the offsets that p's right operand reads at the index probe of the depth.
func (e *evaluator) traceRight(p *gemm) (touched, probe []dim.Expr, along bool) {
	t, column, probe := e.newTrace(), e.fresh(), e.freshIndex(len(p.depth))
	t.follow(p.In[1], p.right(e.freshIndex(len(p.batch)), probe, column))
	return t.exprs, probe, alongDepth(t.exprs, probe, column)
}

// beneathCast returns graph.Narrow(v), and the index there of v's element.
func (e *evaluator) beneathCast(v *graph.Value, index []dim.Expr) (*graph.Value, []dim.Expr) {
	for ; graph.Is[graph.View](v); v = v.Def.In[0] {
		index = e.source(v.Def, index)
	}
	return v.Def.In[0], index
}

// finish returns the callback that takes a run of sums in a row, and writes the kernel's outputs.
func (e *evaluator) finish(m matrixProduct, run int) *kernel.Callback {
	result := m.Out[0]
	e.checkEpilogue(result)
	counters, touched := graph.Counters(result.Rank()), e.newTrace()
	touched.followOutputs(counters)
	limits := []dim.Expr{m.extent(m.rows), m.columns.Div(dim.Const(run))}
	return e.callback("finish", limits, run, result.Elem, func(s *scope, at []dim.Expr, sums []kernel.Reg) []kernel.Reg {
		row := e.spread(m.index, collapse(m.rows, result.Shape, counters, touched.exprs), at[0])
		for i, sum := range sums {
			index := graph.With(row, result.Rank()-1, m.group.Mul(m.columns).Add(at[1].Times(run)).Plus(i))
			e.bind(result, index, sum)
			for j, v := range e.body.Outputs {
				e.store(s, e.output(j, index), e.at(v, index))
			}
		}
		return nil
	})
}
