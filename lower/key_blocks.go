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

// A keyRange is some keys, and where the rows of a task have their scores.
type keyRange struct {
	first, count, most dim.Expr
	scores             kernel.Address
	stride             dim.Expr
}

// attend gives each row its state for the keys from one up to another, which it takes in blocks of a size.
// It skips the keys that none of the rows sees.
func (a *online) attend(from, to dim.Expr, size int, byDotProducts bool) {
	depth, keys := a.keys.depth[0], a.keys.columns
	if a.limits != nil {
		first, end := a.accumulator(a.top, dtype.Int64, dtype.Int64.Highest()), a.accumulator(a.top, dtype.Int64, 0)
		a.eachRow(a.top, func(s *scope, _ dim.Expr, index []dim.Expr) {
			ownFirst, ownEnd := a.seen(index)
			s.add(&kernel.Accumulate{Acc: first, Leaf: point.Min, Src: ownFirst})
			s.add(&kernel.Accumulate{Acc: end, Leaf: point.Max, Src: ownEnd})
		})
		// Panels of keys start where they would without limits, so that whole ones end with the keys.
		aligned := a.position(a.top, a.keys.Node, first, keys).Div(dim.Const(kernel.Panel)).Times(kernel.Panel)
		from, to = dim.Max(from, aligned), dim.Min(to, a.position(a.top, a.keys.Node, end, keys))
	}
	from, to = a.let(from), a.let(to)
	a.loop(a.top, dim.One.Sub(dim.Positive(to.Sub(from))), false, func(s *scope, _ dim.Expr) {
		a.eachRow(s, func(s *scope, row dim.Expr, _ []dim.Expr) { a.begin(s, a.stateAt(a.states, row)) })
	})

	wholeDepth := newDepthBlock(a.keys.depth, 0, dim.Expr{}, depth, depth)
	queries, queryStride := a.queryRows(wholeDepth)
	k := keyRange{most: dim.Min(dim.Const(size), roundUp(keys, kernel.Panel))}
	k.stride = k.most.Plus(kernel.Panel) // so that the rows do not crowd a few sets of the cache
	k.scores = a.reserve(dtype.Float32, a.mostRows().Mul(k.stride))
	a.loop(a.top, to.Sub(from).CeilDiv(dim.Const(size)), false, func(s *scope, block dim.Expr) {
		k.first = from.Add(block.Times(size))
		k.count = a.let(dim.Min(dim.Const(size), to.Sub(k.first)))
		t := tile{index: a.index, rows: a.queries.Times(a.group), column: k.first, columns: k.count, mostColumns: k.most}
		if byDotProducts {
			a.dotProducts(s, queries, queryStride, k)
		} else {
			a.product(s, a.keys, t, wholeDepth, kernel.Contract{A: queries, ARow: queryStride, C: k.scores, CRow: k.stride})
		}
		a.eachRow(s, func(s *scope, row dim.Expr, index []dim.Expr) { a.weigh(s, row, index, k, dim.Positive(block)) })
		t.column, t.columns, t.mostColumns = dim.Expr{}, a.values.columns, a.width
		sum := kernel.Contract{A: k.scores, ARow: k.stride, C: a.states, CRow: a.stateSize(), Resume: block}
		a.product(s, a.values, t, newDepthBlock(a.values.depth, 0, k.first, k.count, k.most), sum)
	})
}

// queryRows returns where the queries lie, a row of the task after the other, and their stride.
func (a *online) queryRows(all depthBlock) (kernel.Address, dim.Expr) {
	if a.group == 1 {
		return a.leftOperand(a.top, a.keys, tile{index: a.index, row: a.query, rows: a.queries, mostRows: a.mostQueries}, all)
	}
	queries := a.reserve(dtype.Float32, a.mostRows().Mul(all.terms))
	a.eachRow(a.top, func(s *scope, row dim.Expr, index []dim.Expr) {
		a.fill(s, plus(queries, row.Mul(all.terms)), all.terms, func(_ *scope, _ kernel.Address, i dim.Expr) kernel.Reg {
			return a.at(a.keys.In[0], graph.With(index, len(index)-1, i))
		})
	})
	return queries, all.terms
}

// product completes and adds a Contract, of which c has the left operand and the sums.
func (a *online) product(s *scope, p *gemm, t tile, k depthBlock, c kernel.Contract) {
	c.Type, c.Rows, c.Depth = dtype.Float32, t.rows, k.terms
	c.B, c.BPanel, c.BDepth = a.rightOperand(s, p, t, k)
	a.contract(s, c, t.columns)
}

// seen returns the first key that the limits let a row see, and the end of those.
func (a *online) seen(index []dim.Expr) (first, end kernel.Reg) {
	keys := a.number(a.keys.columns)
	first, end = a.constant(dtype.Int64, 0), keys
	for _, limit := range a.limits {
		at := a.at(limit.Position, index)
		if limit.Plus != 0 {
			at = a.apply(point.Add, dtype.Int64, a.apply(point.Min, dtype.Int64, at, keys), a.constant(dtype.Int64, uint64(limit.Plus)))
		}
		if limit.IsEnd {
			end = a.apply(point.Min, dtype.Int64, end, at)
		} else {
			first = a.apply(point.Max, dtype.Int64, first, at)
		}
	}
	return first, end
}

// position names an int64 as an index within s, after clamping it to the range from 0 to most.
func (e *evaluator) position(s *scope, n *graph.Node, r kernel.Reg, most dim.Expr) dim.Expr {
	r = e.apply(point.Max, dtype.Int64, e.apply(point.Min, dtype.Int64, r, e.number(most)), e.constant(dtype.Int64, 0))
	lookup := e.lookup(n, r, most.Plus(1))
	e.vars[lookup.Var.Atom().Name] = s
	s.add(&lookup)
	return lookup.Var
}

// weigh replaces the scores of a row by their weights, and takes those into its state, which it has
// already if resumes is 1.
func (a *online) weigh(s *scope, row dim.Expr, index []dim.Expr, k keyRange, resumes dim.Expr) {
	st, scores, last := a.stateAt(a.states, row), plus(k.scores, row.Mul(k.stride)), len(index)-1
	from, count := dim.Expr{}, k.count
	if a.limits != nil {
		first, end := a.seen(index)
		within := func(r kernel.Reg, least dim.Expr) dim.Expr {
			return a.let(dim.Max(dim.Min(a.position(s, a.keys.Node, r, a.keys.columns).Sub(k.first), k.count), least))
		}
		if slices.ContainsFunc(a.limits, func(l graph.KeyLimit) bool { return !l.IsEnd }) {
			from = within(first, dim.Expr{})
			a.clear(s, scores, from)
		}
		to := within(end, from)
		a.clear(s, plus(scores, to), k.count.Sub(to))
		count = a.let(to.Sub(from))
	}
	// Nothing that reads the scores may be hoisted to before they exist.
	defer func(outside *scope) { a.floor = outside }(a.floor)
	a.floor = s
	a.keep(s, a.keys.Out[0], graph.With(index, last, k.first), scores)
	replace := func(by graph.Combiner, value func(s *scope, key dim.Expr) kernel.Reg) kernel.Reg {
		return a.accumulate(s, by, dtype.Float32, []loopDim{{0, count}}, []dim.Expr{from}, func(s *scope, key []dim.Expr) kernel.Reg {
			x := value(s, key[0])
			a.store(s, plus(scores, key[0]), x)
			return x
		})
	}
	largest := replace(graph.Maximum, func(_ *scope, key dim.Expr) kernel.Reg {
		return a.at(a.unlimited, graph.With(index, last, k.first.Add(key)))
	})
	earlier := func(at kernel.Address, otherwise float64) kernel.Reg {
		return a.load(s, dtype.Float32, kernel.Load{From: kernel.Access{Address: at}, Guards: []kernel.Guard{{Extent: resumes}}, Else: a.float(otherwise)})
	}
	old := earlier(st.largest, math.Inf(-1))
	shift := a.raise(s, st, old, largest)
	a.loop(s, resumes, false, func(s *scope, _ dim.Expr) {
		a.floor = s
		factor := a.op(point.Exp, a.op(point.Sub, old, shift))
		a.store(s, st.sum, a.op(point.Mul, a.get(s, st.sum), factor))
		a.fill(s, st.weighted, a.width, func(s *scope, at kernel.Address, _ dim.Expr) kernel.Reg { return a.op(point.Mul, a.get(s, at), factor) })
	})
	a.floor = s
	sum := replace(graph.Sum, func(s *scope, key dim.Expr) kernel.Reg {
		return a.op(point.Exp, a.op(point.Sub, a.get(s, plus(scores, key)), shift))
	})
	a.store(s, st.sum, a.op(point.Add, earlier(st.sum, 0), sum))
}

// suitsDotProducts reports whether a few queries are better off without transposing the keys. A sum
// across lanes for each of a dozen rows costs as much as that.
func (a *online) suitsDotProducts() bool {
	const mostHeads = 8
	index, t := a.freshIndex(a.Scores.Rank()), a.newTrace()
	if t.follow(a.keys.In[1], index); len(t.exprs) == 0 {
		return false
	}
	step, _, _ := t.exprs[0].Linear(index[len(index)-1])
	return step != dim.One && a.group <= mostHeads
}

// dotProducts computes the scores a key at a time, each vector of which meets several heads in registers.
func (a *online) dotProducts(s *scope, queries kernel.Address, stride dim.Expr, k keyRange) {
	depth, together := a.keys.depth[0], 4
	for a.group%together != 0 {
		together--
	}
	a.loop(s, k.count, false, func(s *scope, key dim.Expr) {
		// A long cache comes from memory. Its values are fetched beside its keys, and wait in the second-level cache.
		a.prefetch(s, a.keys.In[1], func(i dim.Expr) []dim.Expr { return a.keys.right(a.index, []dim.Expr{i}, k.first.Add(key)) }, depth, keysAhead)
		a.prefetch(s, a.values.In[1], func(i dim.Expr) []dim.Expr { return a.values.right(a.index, []dim.Expr{k.first.Add(key)}, i) }, a.values.columns, 0)
		a.loop(s, a.queries.Times(a.group/together), false, func(s *scope, n dim.Expr) {
			a.dotProduct(s, queries, stride, k, key, n.Times(together), together)
		})
	})
}

// keysAhead is how many bytes of keys are on their way from memory.
const keysAhead = 2048

// prefetch asks for a row of v, or for what lies some bytes after it, if v is a cache or a cast of one.
func (a *online) prefetch(s *scope, v *graph.Value, index func(i dim.Expr) []dim.Expr, length dim.Expr, ahead int) {
	const longest = 512
	i := a.fresh()
	at := index(i)
	for ; graph.Is[graph.View](v) || graph.Applied(v, "cast") != nil; v = v.Def.In[0] {
		if graph.Is[graph.View](v) {
			at = a.source(v.Def, at)
		}
	}
	from, isStored := a.locate(v, at)
	if step, start, linear := from.Offset.Linear(i); isStored && linear && step == dim.One && length.Terms() == nil && length.Offset() <= longest {
		from.Offset = start.Plus(ahead / v.Elem.Size())
		s.add(&kernel.Prefetch{From: a.address(from), Type: v.Elem, Count: int(length.Offset()), Once: ahead > 0})
	}
}

// dotProduct computes the scores of some rows for one key.
func (a *online) dotProduct(s *scope, queries kernel.Address, stride dim.Expr, k keyRange, key, row dim.Expr, rows int) {
	depth, sums := a.keys.depth[0], make([]kernel.Reg, rows)
	for i := range sums {
		sums[i] = a.accumulator(s, dtype.Float32, 0)
	}
	a.loop(s, depth, true, func(s *scope, term dim.Expr) {
		x := a.at(a.keys.In[1], a.keys.right(a.index, []dim.Expr{term}, k.first.Add(key)))
		for i, sum := range sums {
			s.add(&kernel.Accumulate{Acc: sum, Leaf: point.Add, Src: a.op(point.Mul, x, a.get(s, plus(queries, row.Plus(i).Mul(stride).Add(term))))})
		}
	})
	for i, sum := range sums {
		if depth != dim.One {
			sum = a.register(s, dtype.Float32)
			s.add(&kernel.Fold{Dst: sum, Leaf: point.Add, Acc: sums[i]})
		}
		a.store(s, plus(k.scores, row.Plus(i).Mul(k.stride).Add(key)), sum)
	}
}
