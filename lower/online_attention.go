package lower

import (
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

// Attention whose weights are a softmax goes through the keys a block at a time, as FlashAttention
// does. Each query keeps a running state: the largest score so far, the sum of exp(score - largest),
// and the values weighted by those. A larger score scales the two sums down.
//
// The rows of a task are some queries of all the heads that share one head of keys and values.

const (
	// keyBlock is how many keys are taken at a time. Their scores, and their keys and values, then fill
	// about half of a second-level cache of 512 KiB.
	keyBlock = 256
	// With up to mostDecoded queries there are too few tasks, so each takes only keyChunk of the keys.
	mostDecoded, keyChunk = 4, 128
)

// An online is one task of such an attention.
type online struct {
	*evaluator
	graph.Softmax
	keys, values *gemm
	reductions   map[graph.Combiner]*graph.Value
	unlimited    *graph.Value // the scores before their limits
	limits       []graph.KeyLimit
	group        int // how many heads share their keys and values

	index                       []dim.Expr // of the first head, on the batch axes
	query, queries, mostQueries dim.Expr
	width                       dim.Expr       // of the values, in whole panels
	states                      kernel.Address // for each row: the weighted values, the largest score, and the sum
}

// asOnline returns the attention of e's body, if its weights are a softmax.
func (e *evaluator) asOnline(keys, values *gemm) (*online, bool) {
	a := &online{evaluator: e, keys: keys, values: values, reductions: map[graph.Combiner]*graph.Value{}, width: roundUp(values.columns, kernel.Panel)}
	var ok bool
	if a.Softmax, ok = graph.SoftmaxOf(values.In[0]); !ok || !e.machine.LoopsOnData || keys.quads != "" || (keys.columns == dim.Expr{}) {
		return nil, false
	}
	for _, n := range e.body.Nodes {
		if op, ok := n.Op.(graph.Reduce); ok {
			if n.In[0] != map[graph.Combiner]*graph.Value{graph.Maximum: a.Scores, graph.Sum: a.Exponentials}[op.By] ||
				a.reductions[op.By] != nil || !slices.Equal(op.Axes, []int{a.Scores.Rank() - 1}) {
				return nil, false
			}
			a.reductions[op.By] = n.Out[0]
		}
	}
	for a.unlimited = a.Scores; ; {
		visible, scores := graph.Hides(a.unlimited)
		if visible == nil {
			break
		}
		limit, ok := graph.KeyLimitOf(visible)
		if !ok {
			break
		}
		a.limits, a.unlimited = append(a.limits, limit), scores
	}
	a.group = a.sharingHeads()
	return a, true
}

// sharingHeads returns the most neighbouring heads that read their keys and values from the same places.
func (a *online) sharingHeads() int {
	const mostHeads = 256
	axis := len(a.keys.batch) - 1
	if axis < 0 || !a.Scores.Shape[axis].AtMost(dim.Const(mostHeads)) || a.Scores.Shape[axis].Terms() != nil {
		return 1
	}
	heads, index := int(a.Scores.Shape[axis].Offset()), a.freshIndex(a.Scores.Rank())
	touched := func(group, member int) []dim.Expr {
		t, head := a.newTrace(), index[axis].Times(group%heads).Plus(member)
		t.follow(a.keys.In[1], graph.With(index, axis, head))
		t.follow(a.values.In[1], graph.With(index, axis, head))
		return t.exprs
	}
	for group := heads; group > 1; group-- {
		member := group - 1
		for heads%group == 0 && member > 0 && slices.Equal(touched(group, member), touched(group, 0)) {
			member--
		}
		if member == 0 {
			return group
		}
	}
	return 1
}

func (a *online) schedule() (tasks, work dim.Expr) {
	queries, keys := a.keys.extent(a.keys.rows), a.keys.columns
	if !a.when("few queries", atMost(queries, mostDecoded)) {
		// Tall tiles, since each task transposes the keys that it sees.
		step := 1
		for step*a.group%a.machine.RowStep != 0 {
			step++
		}
		tasks = a.place(kernel.Task, evenly(queries, dim.Const(max(a.machine.TileRows*3/2/a.group, step)), step))
		a.states = a.reserve(dtype.Float32, a.statesOfTask())
		a.attend(dim.Expr{}, keys, keyBlock, false)
		a.finish()
		return tasks, a.work(keys)
	}

	// A task leaves the states for its chunk of the keys in the workspace, and a second kernel merges them.
	chunks := keys.CeilDiv(dim.Const(keyChunk))
	task := a.let(kernel.Task.Div(chunks))
	chunk, height := a.let(kernel.Task.Sub(task.Mul(chunks))), dim.Max(queries, dim.One)
	tasks = a.place(task, height)
	workspace := a.workspace(tasks.Mul(chunks).Mul(a.statesOfTask()), func(e *evaluator, workspace kernel.Address) (_, _ dim.Expr) {
		merging := *a
		merging.evaluator = e
		tasks := merging.place(kernel.Task, height)
		merging.merge(plus(workspace, kernel.Task.Mul(chunks).Mul(a.statesOfTask())), chunks)
		merging.finish()
		return tasks, chunks.Plus(cost(e.body)).Mul(a.statesOfTask())
	})
	a.states = plus(workspace, kernel.Task.Mul(a.statesOfTask()))
	a.attend(chunk.Times(keyChunk), dim.Min(chunk.Plus(1).Times(keyChunk), keys), keyChunk, a.suitsDotProducts())
	return tasks.Mul(chunks), a.work(dim.Const(keyChunk))
}

// place gives a task its heads and up to height queries. It returns the number of tasks.
func (a *online) place(task, height dim.Expr) dim.Expr {
	a.checkEpilogue(a.values.Out[0])
	batch, queries := len(a.keys.batch), a.keys.extent(a.keys.rows)
	counts := append(slices.Clone(a.Scores.Shape[:batch]), queries.CeilDiv(height))
	if queries.AtMost(height) {
		counts[batch] = dim.One
	}
	if a.group > 1 {
		counts[batch-1] = counts[batch-1].Div(dim.Const(a.group))
	}
	a.index, a.mostQueries = append(digits(task, counts, a.let), dim.Expr{}), height
	if a.query, a.queries = a.piece(a.index[batch], height, queries); a.group > 1 {
		a.index[batch-1] = a.index[batch-1].Times(a.group)
	}
	return dim.Product(counts...)
}

func (a *online) mostRows() dim.Expr     { return a.mostQueries.Times(a.group) }
func (a *online) stateSize() dim.Expr    { return a.width.Plus(kernel.Panel) }
func (a *online) statesOfTask() dim.Expr { return a.mostRows().Mul(a.stateSize()) }

func (a *online) work(keys dim.Expr) dim.Expr {
	// Even one row pays for bringing each key and value from memory.
	const fetch = 8
	return a.mostRows().Plus(fetch).Mul(keys).Mul(a.keys.depth[0].Add(a.width).Plus(cost(a.body)))
}

// eachRow gives fill the number of each row within the task, and the index of its first score.
func (a *online) eachRow(s *scope, fill func(s *scope, row dim.Expr, index []dim.Expr)) {
	axis := len(a.keys.batch)
	a.loop(s, a.queries, false, func(s *scope, query dim.Expr) {
		a.loop(s, dim.Const(a.group), false, func(s *scope, head dim.Expr) {
			index := graph.With(a.index, axis, a.query.Add(query))
			if a.group > 1 {
				index[axis-1] = index[axis-1].Add(head)
			}
			fill(s, query.Times(a.group).Add(head), index)
		})
	})
}

// A state is where that of one row lies.
type state struct{ weighted, largest, sum kernel.Address }

func (a *online) stateAt(states kernel.Address, row dim.Expr) state {
	start := plus(states, row.Mul(a.stateSize()))
	return state{start, plus(start, a.width), plus(start, a.width.Plus(1))}
}

func (a *online) float(x float64) kernel.Reg {
	return a.constant(dtype.Float32, dtype.Float32.FromFloat(x))
}

func (a *online) op(leaf point.Leaf, args ...kernel.Reg) kernel.Reg {
	return a.apply(leaf, dtype.Float32, args...)
}

func (a *online) get(s *scope, at kernel.Address) kernel.Reg { return a.read(s, dtype.Float32, at) }

// zeroWhere gives 0 where x equals y, and else otherwise.
func (a *online) zeroWhere(x, y, otherwise kernel.Reg) kernel.Reg {
	return a.op(point.Select, a.apply(point.Eq, dtype.Bool, x, y), a.float(0), otherwise)
}

// fill sets some floats to what value gives for the place of each.
func (a *online) fill(s *scope, start kernel.Address, count dim.Expr, value func(*scope, kernel.Address, dim.Expr) kernel.Reg) {
	a.loop(s, count, true, func(s *scope, i dim.Expr) { a.store(s, plus(start, i), value(s, plus(start, i), i)) })
}

func (a *online) clear(s *scope, start kernel.Address, count dim.Expr) {
	a.fill(s, start, count, func(*scope, kernel.Address, dim.Expr) kernel.Reg { return a.float(0) })
}

// begin gives a row the state of no keys.
func (a *online) begin(s *scope, st state) {
	a.clear(s, st.weighted, a.width)
	a.store(s, st.largest, a.float(math.Inf(-1)))
	a.store(s, st.sum, a.float(0))
}

// raise sets a state's largest score to the greater of two, and returns what to subtract from scores before their exp.
func (a *online) raise(s *scope, st state, x, y kernel.Reg) (shift kernel.Reg) {
	largest := a.op(point.Max, x, y)
	a.store(s, st.largest, largest)
	return a.zeroWhere(largest, a.float(math.Inf(-1)), largest)
}

// merge gives each row the state of all the keys, from those of their chunks.
func (a *online) merge(parts kernel.Address, chunks dim.Expr) {
	a.states = a.reserve(dtype.Float32, a.statesOfTask())
	a.eachRow(a.top, func(s *scope, row dim.Expr, _ []dim.Expr) {
		st := a.stateAt(a.states, row)
		a.begin(s, st)
		a.loop(s, chunks, false, func(s *scope, chunk dim.Expr) {
			part := a.stateAt(plus(parts, chunk.Mul(a.statesOfTask())), row)
			old, largest := a.get(s, st.largest), a.get(s, part.largest)
			shift := a.raise(s, st, old, largest)
			factor, weight := a.op(point.Exp, a.op(point.Sub, old, shift)), a.op(point.Exp, a.op(point.Sub, largest, shift))
			both := func(s *scope, own, other kernel.Address) kernel.Reg {
				return a.op(point.FMA, a.get(s, own), factor, a.op(point.Mul, a.get(s, other), weight))
			}
			a.store(s, st.sum, both(s, st.sum, part.sum))
			a.fill(s, st.weighted, a.width, func(s *scope, at kernel.Address, i dim.Expr) kernel.Reg { return both(s, at, plus(part.weighted, i)) })
		})
	})
}

// finish writes the outputs. The body's own code gives the factor for each row, as the weight of a key
// that has the largest score.
func (a *online) finish() {
	a.eachRow(a.top, func(s *scope, row dim.Expr, index []dim.Expr) {
		st := a.stateAt(a.states, row)
		is := func(v *graph.Value, index []dim.Expr, r kernel.Reg) {
			if v != nil {
				key, _ := a.visit(v, index)
				a.known[key] = r
			}
		}
		largest := a.get(s, st.largest)
		is(a.reductions[graph.Maximum], index, largest)
		shift := a.at(a.Shift, index)
		exponential := a.op(point.Add, a.op(point.Sub, largest, largest), a.float(1)) // NaN for an infinity
		if shift != largest {
			exponential = a.op(point.Exp, a.op(point.Sub, largest, shift))
		}
		is(a.Exponentials, index, exponential)
		is(a.reductions[graph.Sum], index, a.op(point.Mul, a.get(s, st.sum), exponential))
		factor := a.at(a.values.In[0], index)
		if !dim.One.AtMost(a.keys.columns) {
			factor = a.zeroWhere(a.number(a.keys.columns), a.constant(dtype.Int64, 0), factor)
		}
		a.loop(s, a.values.columns, true, func(s *scope, column dim.Expr) {
			index, result := graph.With(index, len(index)-1, column), a.op(point.Mul, a.get(s, plus(st.weighted, column)), factor)
			if a.ZeroesNaN {
				result = a.zeroWhere(factor, a.float(0), result)
			}
			is(a.values.Out[0], index, result)
			for i, v := range a.body.Outputs {
				a.store(s, a.output(i, index), a.at(v, index))
			}
		})
	})
}
