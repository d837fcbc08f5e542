package passes

import (
	"bytes"
	"encoding/binary"
	"fmt"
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

// A centrer makes quadWeights, and only once for layers that share theirs.
type centrer struct {
	slabs memory.Slabs // not the cache's, since packing leaves these behind
	done  map[centring]quadWeights
}

type centring struct {
	codes         *value.Value
	layout, zeros string
}

func (c *centrer) centre(p *packer, folder *folding.Folder, w quantised) (q quadWeights, ok bool) {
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
	key := centring{source, fmt.Sprint(rows), string(zeros)}
	if q, ok = c.done[key]; ok {
		return q, true
	}
	defer mapfile.Evict(source.Data)
	q, fits := inQuads(c.slabs.Aligned, source.Data, rows, zeros, signed)
	if !fits {
		// The middle of the codes' range always fits, and the product makes up for the difference.
		sums, middle, rest := q.sums, byte(128), make([]int32, columns)
		if signed {
			middle = 0
		}
		for i, zero := range zeros {
			rest[i] = int32(int8(zero - middle))
		}
		q, _ = inQuads(func(int) []byte { return q.words.Data }, source.Data, rows, bytes.Repeat([]byte{middle}, columns), signed)
		q.sums, q.zeros = sums, value.Of(rest, columns)
	}
	c.done[key] = q
	return q, true
}

// ones returns one column of ones, by which a product sums its left operand.
func (q quadWeights) ones() *value.Value {
	shape := slices.Clone(q.words.Shape)
	shape[len(shape)-2], shape[len(shape)-1] = q.channels, 1
	column, _ := inQuads(memory.Aligned, []byte{1}, weights.Layout{Shape: shape, Strides: make([]int, len(shape))}, []byte{0}, true)
	return column.words
}

// inQuads takes each column's zero off a view of codes, and reports whether signed bytes hold what is left.
func inQuads(allocate func(bytes int) []byte, codes []byte, view weights.Layout, zeros []byte, signed bool) (q quadWeights, fits bool) {
	last, rows := len(view.Shape)-1, view.Rows()
	channels, columns, step := view.Shape[last-1], view.Shape[last], view.Strides[last]
	quads, sums := (channels+kernel.Quad-1)/kernel.Quad, make([]int32, columns)
	words := &value.Value{Elem: dtype.Int32, Shape: graph.With(view.Shape, last-1, quads)}
	words.Data = allocate(words.Len() * kernel.Quad)
	all := value.Elems[int32](words)
	var flip uint64 // flipping its top bit adds 128 to a signed code
	if signed {
		flip = topBits
	}
	var outside atomic.Uint64
	weights.InParallel((columns+bandWidth-1)/bandWidth, len(words.Data), func(first, end int) {
		for column := first * bandWidth; column < min(end*bandWidth, columns); column += bandWidth {
			own := zeros[column:min(column+bandWidth, columns)]
			b := newBand(own, flip)
			for quad := range len(all) / columns {
				channel := quad % quads * kernel.Quad
				row := all[quad*columns+column:][:len(own)]
				b.gather(codes[column*step:], rows[quad/quads*channels+channel:][:min(kernel.Quad, channels-channel)], step, own)
				b.centre()
				copy(row, value.Cast[int32](b.words[:]))
			}
			for i := range own {
				sums[column+i] = int32(b.sums[i/2]>>(i%2*32)) - int32(len(all)/columns*kernel.Quad)*int32(own[i]^byte(flip))
			}
			outside.Or(b.outside)
		}
	})
	q = quadWeights{words: words, quads: graph.SmallQuads, channels: channels, sums: value.Of(sums, columns)}
	if outside.Load()&notSmall != 0 {
		q.quads = graph.AnyQuads
	}
	return q, outside.Load()&notByte == 0
}

const (
	eachByte = 0x0101_0101_0101_0101
	topBits  = 0x80 * eachByte
	// These are the bits by which a band tells of a weight outside the range of each kind of quad.
	notByte, notSmall = topBits >> 1, topBits
	// bandWidth columns are few enough to stay in cache, whichever way the codes lie.
	bandWidth = 64
)

// A band makes the words of some columns, a row of quads at a time. Eight codes go through as the bytes of
// one integer: one by one, this is a third of the time that a quantised model takes to load.
type band struct {
	words         [bandWidth * kernel.Quad]byte
	zeros         [bandWidth / 2]uint64 // as unsigned codes
	sums          [bandWidth / 2]uint64 // of unsigned codes, for two columns each
	pairs         int
	flip, outside uint64
}

func newBand(zeros []byte, flip uint64) *band {
	b := &band{pairs: (len(zeros) + 1) / 2, flip: flip}
	for i, zero := range zeros {
		b.zeros[i/2] |= uint64(zero) * (eachByte >> 32) << (i % 2 * 32)
	}
	for i := range b.zeros {
		b.zeros[i] ^= flip
	}
	return b
}

// gather reads the codes of up to four rows. Missing rows get the zero point.
func (b *band) gather(codes []byte, rows []int, step int, zeros []byte) {
	words := value.Cast[[kernel.Quad]byte](b.words[:])[:len(zeros)]
	switch {
	case len(rows) < kernel.Quad:
		for i, zero := range zeros {
			words[i] = [kernel.Quad]byte{zero, zero, zero, zero}
			for j, start := range rows {
				words[i][j] = codes[start+i*step]
			}
		}
	case rows[1] == rows[0]+1:
		for i := range words {
			words[i] = [kernel.Quad]byte(codes[rows[0]+i*step:])
		}
	default:
		x := codes[rows[3]:]
		u, v, w := codes[rows[0]:], codes[rows[1]:], codes[rows[2]:]
		for i := range words {
			at := i * step
			binary.LittleEndian.PutUint32(words[i][:], uint32(u[at])|uint32(v[at])<<8|uint32(w[at])<<16|uint32(x[at])<<24)
		}
	}
}

// centre adds the codes to their sums, and takes their zeros off. No byte carries into the next.
func (b *band) centre() {
	const lowBits, evenBytes, evenHalves = 0x7f * eachByte, 0x00ff_00ff_00ff_00ff, 0x0000_ffff_0000_ffff
	var wrapped, large uint64
	for i := range min(b.pairs, len(b.sums)) {
		code, zero := binary.LittleEndian.Uint64(b.words[8*i:])^b.flip, b.zeros[i]
		halves := code&evenBytes + code>>8&evenBytes
		b.sums[i] += (halves + halves>>16) & evenHalves
		signs := (code ^ zero) & topBits
		rest := (code | topBits - zero&lowBits) ^ signs ^ topBits
		wrapped |= signs &^ (code ^ rest)
		raised := (rest&lowBits + 64*eachByte) ^ rest&topBits // at most 128 where rest is from -64 to 64
		large |= raised & (raised&lowBits + lowBits)
		binary.LittleEndian.PutUint64(b.words[8*i:], rest)
	}
	b.outside |= wrapped>>1 | large&notSmall
}
