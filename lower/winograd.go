package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

// A task of a Winograd convolution holds, for each point of a tile, one matrix of tiles by channels
// and one of tiles by filters. These sizes keep both within a second-level cache of 512 KiB.
const winogradTiles, winogradChannels, winogradFilters = 30, 64, 64

// winograd schedules all three steps in one task: transform the input of some tiles, multiply at
// each point of a tile, and transform the sums. Nothing transformed ever leaves the cache.
func (e *evaluator) winograd(op graph.Winograd, n *graph.Node) (tasks, work dim.Expr) {
	result, step, side := n.Out[0], dim.Const(op.Tile), op.Tile+2
	e.checkEpilogue(result)
	grid := []dim.Expr{result.Shape[0], result.Shape[1].CeilDiv(step), result.Shape[2].CeilDiv(step)}
	tiles, channels, filters := dim.Product(grid...), n.In[1].Shape[2], result.Shape[3]
	// A smaller tile has fewer points, which leaves room for more of everything else.
	room := max(4/op.Tile, 1)
	mostTiles, mostFilters := evenly(tiles, dim.Const(winogradTiles*room), e.machine.RowStep), dim.Const(winogradFilters)
	block := evenly(channels, dim.Const(winogradChannels), kernel.Panel)
	counts := []dim.Expr{tiles.CeilDiv(mostTiles), filters.CeilDiv(mostFilters)}
	place := digits(kernel.Task, counts, e.let)
	firstTile, tileCount := e.piece(place[0], mostTiles, tiles)
	firstFilter, filterCount := e.piece(place[1], mostFilters, filters)
	eachTile := func(s *scope, fill func(s *scope, r dim.Expr, corner []dim.Expr)) {
		e.loop(s, tileCount, false, func(s *scope, r dim.Expr) {
			at := digits(firstTile.Add(r), grid, e.let)
			fill(s, r, []dim.Expr{at[0], at[1].Mul(step), at[2].Mul(step)})
		})
	}
	inputs, sums := e.planes(side*side, mostTiles.Mul(block)), e.planes(side*side, mostTiles.Mul(mostFilters))
	half := e.planes(side*side, dim.Max(block, mostFilters))

	e.loop(e.top, dim.Max(channels.CeilDiv(block), dim.One), false, func(s *scope, resume dim.Expr) {
		first, count := e.piece(resume, block, channels)
		eachTile(s, func(s *scope, r dim.Expr, corner []dim.Expr) {
			none := []dim.Expr{{}}
			e.transform(s, op.Transforms().Input, side, count, func(j, i, c dim.Expr) kernel.Reg {
				index := []dim.Expr{corner[0], corner[1].Add(i), corner[2].Add(j), first.Add(c)}
				// The last tiles reach past the padding too.
				source, guards := unpad(n.In[0].Shape, index, slices.Concat(none, op.Before, none), []dim.Expr{{}, step, step, {}})
				return e.guarded(n.In[0], source, guards, e.constant(dtype.Float32, 0))
			}, func(j, i, c dim.Expr) kernel.Address { return half(i.Times(side).Add(j), c) })
			e.transform(s, op.Transforms().Input, side, count, func(i, j, c dim.Expr) kernel.Reg {
				return e.read(s, dtype.Float32, half(i.Times(side).Add(j), c))
			}, func(i, j, c dim.Expr) kernel.Address { return inputs(i.Times(side).Add(j), r.Mul(block).Add(c)) })
		})
		e.loops(s, []loopDim{{0, dim.Const(side)}, {1, dim.Const(side)}}, make([]dim.Expr, 2), false, func(s *scope, at []dim.Expr) {
			plane := at[0].Times(side).Add(at[1])
			c := kernel.Contract{Type: dtype.Float32, A: inputs(plane, dim.Expr{}), ARow: block, C: sums(plane, dim.Expr{}), CRow: mostFilters, Rows: tileCount, Depth: count, Resume: resume}
			weights := &gemm{Node: n, batch: []int{0, 1}, groups: 1, columns: filters, depth: []dim.Expr{channels}}
			t := tile{index: at, column: firstFilter, columns: filterCount, mostColumns: mostFilters}
			c.B, c.BPanel, c.BDepth = e.rightOperand(s, weights, t, newDepthBlock(weights.depth, 0, first, count, block))
			c.Half = halfPanel(filterCount, filters)
			e.contract(s, c, filterCount)
		})
	})

	line := e.planes(op.Tile*op.Tile, mostFilters)
	eachTile(e.top, func(s *scope, r dim.Expr, corner []dim.Expr) {
		e.transform(s, op.Transforms().Output, side, filterCount, func(j, i, c dim.Expr) kernel.Reg {
			return e.read(s, dtype.Float32, sums(i.Times(side).Add(j), r.Mul(mostFilters).Add(c)))
		}, func(j, i, c dim.Expr) kernel.Address { return half(i.Times(side).Add(j), c) })
		e.transform(s, op.Transforms().Output, op.Tile, filterCount, func(i, j, c dim.Expr) kernel.Reg {
			return e.read(s, dtype.Float32, half(i.Times(side).Add(j), c))
		}, func(i, j, c dim.Expr) kernel.Address { return line(i.Times(op.Tile).Add(j), c) })
		inside := []loopDim{{1, dim.Min(step, result.Shape[1].Sub(corner[1]))}, {2, dim.Min(step, result.Shape[2].Sub(corner[2]))}}
		e.loops(s, inside, append(slices.Clone(corner), firstFilter), false, func(s *scope, index []dim.Expr) {
			e.epilogue(s, result, index, filterCount, line(index[1].Sub(corner[1]).Times(op.Tile).Add(index[2].Sub(corner[2])), dim.Expr{}))
		})
	})
	return dim.Product(counts...), mostTiles.Mul(mostFilters).Mul(channels).Times(side * side)
}

// planes reserves count arrays of float32, and returns how to address an element of one. They lie
// an extra cache line apart, so that the same element of each falls in another set of the cache.
func (e *evaluator) planes(count int, size dim.Expr) func(plane, offset dim.Expr) kernel.Address {
	stride := roundUp(size, kernel.Panel).Plus(kernel.Panel)
	start := e.reserve(dtype.Float32, stride.Times(count))
	return func(plane, offset dim.Expr) kernel.Address { return plus(start, plane.Mul(stride).Add(offset)) }
}

// transform multiplies count vectors by a matrix, in each of some lanes. from gives element i of a
// vector, and to says where element i of its product goes.
func (e *evaluator) transform(s *scope, matrix [][]float64, count int, lanes dim.Expr, from func(vector, i, lane dim.Expr) kernel.Reg, to func(vector, i, lane dim.Expr) kernel.Address) {
	e.loop(s, dim.Const(count), false, func(s *scope, vector dim.Expr) {
		e.loop(s, lanes, true, func(s *scope, lane dim.Expr) {
			elements := make([]kernel.Reg, len(matrix[0]))
			for i := range elements {
				elements[i] = from(vector, dim.Const(i), lane)
			}
			for i, row := range matrix {
				e.store(s, to(vector, dim.Const(i), lane), e.combination(row, elements))
			}
		})
	})
}

// combination is the sum of elements times factors, one of which is 1.
func (e *evaluator) combination(factors []float64, elements []kernel.Reg) kernel.Reg {
	first := slices.Index(factors, 1)
	sum := elements[first]
	for i, factor := range factors {
		switch {
		case i == first || factor == 0:
		case factor == 1:
			sum = e.apply(point.Add, sum.Type, sum, elements[i])
		case factor == -1:
			sum = e.apply(point.Sub, sum.Type, sum, elements[i])
		default:
			sum = e.apply(point.FMA, sum.Type, elements[i], e.constant(sum.Type, sum.Type.FromFloat(factor)), sum)
		}
	}
	return sum
}
