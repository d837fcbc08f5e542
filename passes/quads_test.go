package passes

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/weights"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
)

func TestQuadsAgreeWithArithmeticOnSingleCodes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		taps, channels, columns, signed := 1+r.IntN(2), 1+r.IntN(9), 1+r.IntN([]int{3, 140}[r.IntN(2)]), r.IntN(2) == 0
		strides := [][]int{{channels * columns, columns, 1}, {1, taps, taps * channels}}[r.IntN(2)]
		number := func(code byte) int {
			if signed {
				return int(int8(code))
			}
			return int(code)
		}
		codes, zeros := make([]byte, taps*channels*columns), make([]byte, columns)
		quads, reach, middle := (channels+3)/4, []int{64, 65, 127, 128}[r.IntN(4)], r.IntN(2)*r.IntN(256)
		words, sums, least, most := make([]byte, taps*quads*columns*4), make([]int32, columns), 0, 0
		for column := range columns {
			zeros[column] = byte(middle + r.IntN(2))
			for i := range taps * channels {
				tap, channel, code := i/channels, i%channels, zeros[column]+byte(r.IntN(2*reach+1)-reach)
				rest := number(code) - number(zeros[column])
				codes[tap*strides[0]+channel*strides[1]+column*strides[2]] = code
				words[((tap*quads+channel/4)*columns+column)*4+channel%4] = byte(rest)
				sums[column], least, most = sums[column]+int32(rest), min(least, rest), max(most, rest)
			}
		}
		view := weights.Layout{Shape: []int{taps, channels, columns}, Strides: strides}
		q, fits := inQuads(memory.Aligned, codes, view, zeros, signed)
		if fits != (least >= -128 && most <= 127) || !slices.Equal(value.Elems[int32](q.sums), sums) ||
			fits && (!slices.Equal(q.words.Data, words) || (q.quads == graph.SmallQuads) != (least >= -64 && most <= 64)) {
			t.Fatalf("%v, signed %v, with weights from %d to %d: fits %v, as %v, or its words or sums are wrong", view, signed, least, most, fits, q.quads)
		}
	}
}
