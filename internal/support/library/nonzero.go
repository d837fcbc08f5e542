package library

import (
	"bytes"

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
	count := len(mask) - bytes.Count(mask, []byte{0})
	out, err := env.Result(dtype.Int64, len(shape), count)
	if err != nil || out.Len() == 0 {
		return []*value.Value{out}, err
	}
	coordinates, column := value.Elems[int64](out), 0
	for place, set := range mask {
		if set == 0 {
			continue
		}
		for axis := len(shape) - 1; axis > 0; axis-- {
			coordinates[axis*count+column], place = int64(place%shape[axis]), place/shape[axis]
		}
		coordinates[column] = int64(place)
		column++
	}
	return []*value.Value{out}, nil
}
