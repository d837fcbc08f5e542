package passes

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/weights"
	"github.com/smelt/smelt/internal/mapfile"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// Quantiser turns the float weights of matmuls and embeddings into blocks of a few bits. It changes what
// a graph computes, so it is no pass that can be skipped: the user asks for it. It is the same for every
// target, and keeps what it has made, so that all the programs of one model share that.
type Quantiser struct {
	Bits int // 4 or 8

	bySource map[matrixKey]*blocks
	byCodes  map[uint64]*blocks
	Weights  int64 // how many it has quantised
}

// blocks are the operands of a graph.BlockMatMul.
type blocks struct{ codes, scales *value.Value }

// A matrixKey tells matrices apart by their contents: each import of a model may put them elsewhere.
type matrixKey struct {
	hash   uint64
	elem   dtype.Type
	layout weights.Matrix
}

var hashSeed = maphash.MakeSeed()

const (
	// fewestQuantised leaves alone the matrices that take no room, such as routers and small heads.
	fewestQuantised = 4096
	// mostPositions is longer than the tables of learnt positions, which suffer more than they save.
	mostPositions = 8192
)

// Run returns g with its weights quantised. stopped is asked before each for an error that ends it.
func (q *Quantiser) Run(g *graph.Graph, stopped func() error) (_ *graph.Graph, err error) {
	defer graph.Catch(&err)
	if q.bySource == nil {
		q.bySource, q.byCodes = map[matrixKey]*blocks{}, map[uint64]*blocks{}
	}
	return new(Optimizer).everywhere(g, func(o *Optimizer, g *graph.Graph) *graph.Graph {
		g = fold(o, g) // some weights are computed from others, and a subgraph must see those that it captures
		tables, hashes := embeddings(g), map[*value.Value]uint64{}
		return graph.Rewrite(g, func(r *graph.Rewriter, n *graph.Node) []*graph.Value {
			m, isProduct := productWeights(n)
			if table, ok := tables[n]; ok {
				m = table
			} else if !isProduct {
				return nil
			}
			if err := stopped(); err != nil {
				panic(graph.Failure{Err: err})
			}
			if _, known := hashes[m.Value]; !known {
				hashes[m.Value] = maphash.Bytes(hashSeed, m.Value.Data)
			}
			defer mapfile.Evict(m.Value.Data)
			switch b := q.quantise(m, hashes[m.Value]); {
			case b == nil:
				return nil
			case isProduct:
				return one(q.product(&r.Builder, b, r.New(n.In[0]), m.Depth))
			default:
				return one(r.Cast(q.rows(&r.Builder, b, r.New(n.In[1].Def.In[0]), m.Depth), n.Out[0].Elem))
			}
		})
	}), nil
}

// matrixOf returns v if it is a constant matrix of floats, and large enough.
func matrixOf(v *graph.Value) (weights.Matrix, bool) {
	shape, static := v.Static()
	if !static || len(shape) != 2 || shape[0]*shape[1] < fewestQuantised || v.Layout.Packing == graph.Broadcasted {
		return weights.Matrix{}, false
	}
	constant, at := floatsBehind(v)
	if constant == nil || at.Offset.Terms() != nil || at.Strides[0].Terms() != nil || at.Strides[1].Terms() != nil {
		return weights.Matrix{}, false
	}
	return weights.Matrix{Value: constant, Rows: shape[0], Depth: shape[1],
		Offset: int(at.Offset.Offset()), RowStride: int(at.Strides[0].Offset()), DepthStride: int(at.Strides[1].Offset())}, true
}

// floatsBehind follows views and casts back to a constant, and says where in it the elements of v lie.
func floatsBehind(v *graph.Value) (*value.Value, graph.Strided) {
	if v.Def != nil && len(v.Def.Constraints) == 0 && (v.Elem == dtype.Float32 || v.Elem == dtype.Float16 || v.Elem == dtype.BFloat16) {
		switch op := v.Def.Op.(type) {
		case graph.Const:
			return op.Value, graph.Stored(v.Type)
		case graph.Pointwise:
			if op.Op == graph.Row("cast") {
				return floatsBehind(v.Def.In[0])
			}
		case graph.View:
			if constant, from := floatsBehind(v.Def.In[0]); constant != nil {
				if at, ok := from.Through(op, v.Def.In[0].Type, v.Rank()); ok {
					return constant, at
				}
			}
		}
	}
	return nil, graph.Strided{}
}

// productWeights returns the weights of a matmul, with a row for each column of the result.
func productWeights(n *graph.Node) (weights.Matrix, bool) {
	if op, ok := n.Op.(graph.MatMul); !ok || op.Quads != "" || n.In[0].Elem != dtype.Float32 {
		return weights.Matrix{}, false
	}
	m, ok := matrixOf(n.In[1])
	m.Rows, m.Depth, m.RowStride, m.DepthStride = m.Depth, m.Rows, m.DepthStride, m.RowStride
	return m, ok && m.Depth >= weights.Block
}

// embeddings finds the gathers of rows from a vocabulary. Its rows are as long as those that a matmul takes,
// which tells it from the tables of a rotary embedding, and it is the longest such table, or a long one.
func embeddings(g *graph.Graph) map[*graph.Node]weights.Matrix {
	depths, tables, most := map[int]bool{}, map[*graph.Node]weights.Matrix{}, 0
	var findDepths func(*graph.Graph)
	findDepths = func(g *graph.Graph) {
		for _, n := range g.Nodes {
			switch n.Op.(type) {
			case graph.MatMul, graph.BlockMatMul:
				if depth, known := n.In[0].Shape[n.In[0].Rank()-1].Const(); known && depth >= weights.Block && n.In[1].Rank() == 2 {
					depths[int(depth)] = true
				}
			}
			for _, sub := range graph.Subgraphs(n.Op) {
				findDepths(sub)
			}
		}
	}
	findDepths(g)
	for _, n := range g.Nodes {
		if op, ok := n.Op.(graph.Gather); ok && gathersRows(op, n.In) {
			if m, ok := matrixOf(n.In[0]); ok && depths[m.Depth] {
				tables[n], most = m, max(most, m.Rows)
			}
		}
	}
	for n, m := range tables {
		if m.Rows < most && m.Rows <= mostPositions {
			delete(tables, n)
		}
	}
	return tables
}

// quantise returns nil for a matrix that is not finite. Exporters often store tied weights twice, once
// transposed; they come out as one.
func (q *Quantiser) quantise(m weights.Matrix, sourceHash uint64) *blocks {
	key := matrixKey{sourceHash, m.Value.Elem, m}
	key.layout.Value = nil
	b, known := q.bySource[key]
	if known {
		return b
	}
	if codes, scales := weights.Quantise(m, q.Bits); codes != nil {
		hash := maphash.Bytes(hashSeed, codes.Data) ^ maphash.Bytes(hashSeed, scales.Data)
		if b = q.byCodes[hash]; b == nil || !slices.Equal(b.codes.Shape, codes.Shape) || !bytes.Equal(b.codes.Data, codes.Data) || !bytes.Equal(b.scales.Data, scales.Data) {
			b = &blocks{codes, scales}
			q.byCodes[hash], q.Weights = b, q.Weights+int64(m.Rows)*int64(m.Depth)
		}
	}
	q.bySource[key] = b
	return b
}

// product rounds its left operand to bytes too, which is what makes it quicker than floats on a prompt.
func (q *Quantiser) product(b *graph.Builder, w *blocks, left *graph.Value, depth int) *graph.Value {
	last, rows := left.Rank()-1, dim.Const(depth)
	if columns := left.Shape[last]; columns != rows {
		b.Node(graph.Require{Violation: columns.Sub(rows), Message: "cannot multiply a matrix of {} columns by one of {} rows", Args: []dim.Expr{columns, rows}})
		left = b.Slice(left, last, dim.Expr{}, rows)
	}
	return b.Op(graph.BlockMatMul{Bits: q.Bits, Block: weights.Block, Round: true}, left, b.Const(w.codes), b.Const(w.scales))
}

// rows picks by indices, [..., 1], and expands only what it has picked.
func (q *Quantiser) rows(b *graph.Builder, w *blocks, indices *graph.Value, depth int) *graph.Value {
	last := indices.Rank() - 1
	shaped := func(x *graph.Value, sizes ...int) *graph.Value {
		return b.Reshape(x, slices.Concat(indices.Shape[:last], dim.Consts(sizes...))...)
	}
	pick := func(table *value.Value) *graph.Value {
		repeated := b.Op(graph.Broadcast{Shape: graph.With(indices.Shape, last, dim.Const(table.Shape[1]))}, indices)
		return b.Op(graph.Gather{From: []int{graph.Indexed, last}}, b.Const(table), repeated)
	}
	codes, count := pick(w.codes), w.scales.Shape[1]
	if q.Bits == 4 {
		codes = b.Apply("shr", shaped(codes, w.codes.Shape[1], 1), b.Const(value.Of([]uint8{0, 4}, 2)))
		codes = b.Apply("and", codes, b.Scalar(dtype.Uint8, 15))
	}
	middle := b.Scalar(dtype.Float32, dtype.Float32.FromInt(1<<(q.Bits-1)))
	steps := b.Apply("sub", b.Cast(shaped(codes, count, weights.Block), dtype.Float32), middle)
	rows := b.Apply("mul", steps, b.Cast(shaped(pick(w.scales), count, 1), dtype.Float32))
	return b.Slice(shaped(rows, count*weights.Block), last, dim.Expr{}, dim.Const(depth))
}
