package library

import (
	"bytes"
	"encoding/binary"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func init() { register(table{"NonZero": NonZero}) }

// NonZero takes a tensor of bools, and gives a column of coordinates for each true one.
func NonZero(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(dtype.Bool, AnyRank)); err != nil {
		return nil, err
	}
	mask, shape := args[0].Data, args[0].Shape
	parts := ceilDiv(len(mask), stride)
	part := func(i int) []byte { return mask[i*stride:][:min(stride, len(mask)-i*stride)] }
	starts := make([]int, parts+1) // the first column of each part
	if err := env.Parallel(parts, 16, func(_, first, last int) {
		for i := first; i < last; i++ {
			starts[i+1] = len(part(i)) - bytes.Count(part(i), []byte{0})
		}
	}); err != nil {
		return nil, err
	}
	for i := range parts {
		starts[i+1] += starts[i]
	}
	count := starts[parts]
	out, err := env.Result(dtype.Int64, len(shape), count)
	if err != nil || out.Len() == 0 {
		return []*value.Value{out}, err
	}
	coordinates := value.Elems[int64](out)
	return []*value.Value{out}, env.Parallel(parts, 1, func(_, i, _ int) {
		places := coordinates[starts[i]:starts[i+1]]
		listTrue(places, part(i), int64(i*stride))
		for axis := len(shape) - 1; axis > 0; axis-- {
			if shape[axis] > 1 {
				splitPlaces(places, coordinates[axis*count+starts[i]:], int64(shape[axis]))
			}
		}
	})
}

// listTrue fills places with those of the true elements of mask, which starts at first. It writes
// every place and keeps only some, since a branch on a random mask is mispredicted half the time.
func listTrue(places []int64, mask []byte, first int64) {
	for i, n := 0, 0; n < len(places); {
		if i+8 > len(mask) || n+8 > len(places) {
			places[n] = first + int64(i)
			i, n = i+1, n+int(oneIf(mask[i] != 0))
			continue
		}
		if eight := mask[i : i+8]; binary.LittleEndian.Uint64(eight) != 0 {
			for j, set := range eight {
				places[n] = first + int64(i+j)
				n += int(oneIf(set != 0))
			}
		}
		i += 8
	}
}

// splitPlaces moves the last coordinate of each of some ascending places to last, for an axis of
// the given size. It divides only where a place is in a new row, unless rows are short.
func splitPlaces(places, last []int64, size int64) {
	const short = 32 // in rows no longer, a mispredicted branch costs more than the divisions
	row := int64(-1)
	for i, place := range places {
		if size <= short || place >= (row+1)*size {
			row = place / size
		}
		places[i], last[i] = row, place-row*size
	}
}
