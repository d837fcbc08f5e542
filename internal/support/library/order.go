package library

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func init() { register(table{"TopK": TopK}) }

// ordinals appends to keys a number for each element of x from start up to end, in the order of
// those elements. Zeros of both signs are equal, and so are all NaNs, which come last.
func ordinals(keys []uint64, x *value.Value, start, end int) []uint64 {
	const sign = 1 << 63
	ofFloat := func(f float64) uint64 {
		if f != f {
			return math.MaxUint64
		}
		bits := math.Float64bits(f + 0) // the sum turns -0 into 0
		return bits ^ (uint64(int64(bits)>>63) | sign)
	}
	if x.Elem == dtype.Float32 { // by far the commonest, and worth a loop with no calls
		for _, f := range value.Elems[float32](x)[start:end] {
			keys = append(keys, ofFloat(float64(f)))
		}
		return keys
	}
	for i := start; i < end; i++ {
		key := x.Elem.Load(x.Data, i)
		if x.Elem.IsFloat() {
			key = ofFloat(x.Elem.Float(key))
		} else if x.Elem.IsSigned() {
			key = uint64(x.Elem.Int(key)) ^ sign
		}
		keys = append(keys, key)
	}
	return keys
}

// TopK takes (matrix, k, largest), and gives the places of the k largest or smallest elements of
// each row, in order. Of equal ones, the earlier comes first.
func TopK(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(AnyElem, 2), Tensor(dtype.Int64, 0), Tensor(dtype.Bool, 0)); err != nil {
		return nil, err
	}
	x, k, width := args[0], Integer(args[1]), args[0].Shape[1]
	if k < 0 || k > width || !x.Elem.IsNumber() {
		return nil, fmt.Errorf("it cannot pick %d of %d elements of type %v", k, width, x.Elem)
	}
	out, err := env.Result(dtype.Int64, x.Shape[0], k)
	if err != nil {
		return nil, err
	}
	var flip uint64
	if args[2].Data[0] != 0 {
		flip = math.MaxUint64
	}
	var best []ranked
	for row, places := 0, value.Elems[int64](out); len(places) > 0; row, places = row+1, places[k:] {
		best = least(best[:0], x, row, flip, k)
		for i, r := range best {
			places[i] = int64(r.place)
		}
	}
	return []*value.Value{out}, nil
}

type ranked struct {
	key   uint64
	place int
}

// least returns the k least ordinals in a row of x, each with the bits of flip inverted, in the
// memory of best. It keeps up to 2k candidates and then the better half, whose worst few later ones beat.
func least(best []ranked, x *value.Value, row int, flip uint64, k int) []ranked {
	prune := func() {
		slices.SortFunc(best, func(a, b ranked) int {
			if a.key != b.key {
				return cmp.Compare(a.key, b.key)
			}
			return a.place - b.place
		})
		best = best[:k]
	}
	var block [256]uint64 // on the stack
	bar, width := uint64(math.MaxUint64), x.Shape[1]
	for start := 0; start < width; start += len(block) {
		for i, key := range ordinals(block[:0], x, row*width+start, row*width+min(start+len(block), width)) {
			if key ^= flip; key >= bar && start+i >= k {
				continue
			}
			if best = append(best, ranked{key, start + i}); len(best) == 2*k {
				prune()
				bar = best[k-1].key
			}
		}
	}
	prune()
	return best
}
