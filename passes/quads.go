package passes

import (
	"bytes"
	"slices"
	"sync/atomic"

	folding "github.com/smelt/smelt/internal/ir/fold"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/weights"
	"github.com/smelt/smelt/internal/mapfile"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
)

// deepestBytes is the most terms whose sum is sure to fit in an int32.
const deepestBytes = 1 << 15

// quadWeights are constant weights as signed bytes, in quads.
type quadWeights struct {
	words    *value.Value
	quads    graph.Quads
	channels int
	sums     *value.Value // of each column's weights less their zero point
	zeros    *value.Value // the zero points that the bytes could not take in, or nil
}

func centre(p *packer, folder *folding.Folder, w quantised) (q quadWeights, ok bool) {
	shape, _ := w.codes.Static()
	columns, signed := shape[len(shape)-1], w.codes.Elem == dtype.Int8
	zeros := make([]byte, columns)
	if w.zero != nil {
		zero, ok := folder.Constant(w.zero)
		for i := 0; ok && i < columns; i++ {
			n := int64(value.Elems[int32](zero)[i%zero.Len()])
			zeros[i], ok = byte(n), w.codes.Elem.Int(w.codes.Elem.FromInt(n)) == n
		}
		if !ok {
			return q, false
		}
	}
	depth := int(w.codes.Len().Offset()) / columns
	if depth > deepestBytes {
		return q, false
	}
	source, rows := p.layout(w.codes, weights.Panels, columns)
	defer mapfile.Evict(source.Data)
	codes := source.Data
	if strided, _ := p.place(w.codes); !strided.IsDense(w.codes.Type) {
		codes = memory.Aligned(depth * columns)
		rows.FillPanels(codes, source.Data)
	}
	q, fits := inQuads(codes, zeros, shape, signed)
	if !fits {
		// The middle of the codes' range always fits, and the product makes up for the difference.
		sums, middle, rest := q.sums, byte(128), make([]int32, columns)
		if signed {
			middle = 0
		}
		for i, zero := range zeros {
			rest[i] = int32(int8(zero - middle))
		}
		q, _ = inQuads(codes, bytes.Repeat([]byte{middle}, columns), shape, signed)
		q.sums, q.zeros = sums, value.Of(rest, columns)
	}
	return q, true
}

// ones returns one column of ones, by which a product sums its left operand.
func (q quadWeights) ones() *value.Value {
	shape := slices.Clone(q.words.Shape)
	shape[len(shape)-2], shape[len(shape)-1] = q.channels, 1
	column, _ := inQuads(bytes.Repeat([]byte{1}, q.words.Len()/q.sums.Len()*kernel.Quad), []byte{0}, shape, true)
	return column.words
}

// inQuads takes each column's zero off row-major codes, and reports whether signed bytes hold what is left.
func inQuads(codes, zeros []byte, shape []int, signed bool) (q quadWeights, fits bool) {
	channels, columns := shape[len(shape)-2], shape[len(shape)-1]
	quads, sums := (channels+kernel.Quad-1)/kernel.Quad, make([]int32, columns)
	words := value.New(dtype.Int32, graph.With(shape, len(shape)-2, quads)...)
	var flip uint64 // flipping its top bit adds 128 to a signed code
	if signed {
		flip = 128 * eachLane
	}
	var outside atomic.Uint64
	weights.InParallel(columns, len(codes), func(first, last int) {
		for quad := range words.Len() / columns {
			var rows [kernel.Quad][]byte
			for i := range rows {
				rows[i] = zeros[first:last]
				if channel := quad%quads*kernel.Quad + i; channel < channels {
					rows[i] = codes[(quad/quads*channels+channel)*columns:][first:last]
				}
			}
			outside.Or(interleave(value.Elems[int32](words)[quad*columns:][first:last], sums[first:last], &rows, zeros[first:last], flip))
		}
	})
	q = quadWeights{words: words, quads: graph.SmallQuads, channels: channels, sums: value.Of(sums, columns)}
	if outside.Load()&notSmall != 0 {
		q.quads = graph.AnyQuads
	}
	return q, outside.Load()&notByte == 0
}

const (
	eachLane = 0x0001_0001_0001_0001
	// These are the bits by which interleave tells of a weight outside the range of each kind of quad.
	notByte, notSmall = 1 << 14 * eachLane, 1 << 15 * eachLane
)

// interleave makes a word of each column of four rows, less its zero, and adds the four to its sum.
// They go through as the 16-bit lanes of one integer: byte by byte, this is a third of the time that
// a quantised model takes to load.
func interleave(words, sums []int32, rows *[kernel.Quad][]byte, zeros []byte, flip uint64) (outside uint64) {
	a, b, c, d := rows[0][:len(words)], rows[1][:len(words)], rows[2][:len(words)], rows[3][:len(words)]
	sums, zeros = sums[:len(words)], zeros[:len(words)]
	for i := range words {
		const bias = 256 // keeps a lane from borrowing
		lanes := (uint64(a[i]) | uint64(b[i])<<16 | uint64(c[i])<<32 | uint64(d[i])<<48) ^ flip
		lanes += bias*eachLane - (uint64(zeros[i])*eachLane ^ flip)
		sums[i] += int32(lanes*eachLane>>48) - kernel.Quad*bias
		beyond := func(lowest, highest, bit uint64) uint64 {
			return (^(lanes + (bit-lowest)*eachLane) | (lanes + (bit-1-highest)*eachLane)) & (bit * eachLane)
		}
		outside |= beyond(bias-128, bias+127, notByte/eachLane) | beyond(bias-64, bias+64, notSmall/eachLane)
		lanes &= 0xff * eachLane
		lanes |= lanes >> 8
		words[i] = int32(lanes&0xffff | lanes>>32<<16)
	}
	return outside
}
