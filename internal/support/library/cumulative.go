package library

import (
	"math"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func init() { register(table{"LogCumSumExp": LogCumSumExp}) }

// LogCumSumExp takes a float64 matrix, and gives the log of the running sum of exponentials along
// each row. The sum is kept relative to the greatest element so far: no single shift would do for
// all the prefixes of a row.
func LogCumSumExp(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(dtype.Float64, 2)); err != nil {
		return nil, err
	}
	out, err := env.Clone(args[0])
	if err != nil || out.Len() == 0 {
		return []*value.Value{out}, err
	}
	const steps = 64 // that an exp and a log take
	width := out.Shape[1]
	return []*value.Value{out}, env.Try(out.Shape[0], Grain(steps*width), func(_, first, last int) error {
		for row := range slices.Chunk(value.Elems[float64](out)[first*width:last*width], width) {
			top, others := math.Inf(-1), 0.0 // the sum is exp(top) * (1 + others)
			for i, x := range row {
				if i%(stride/steps) == 0 && env.Stopped() != nil {
					break
				}
				switch {
				case x > top:
					top, others = x, (others+1)*math.Exp(top-x)
				case !math.IsInf(x, 0):
					others += math.Exp(x - top)
				}
				row[i] = top + math.Log1p(others)
			}
		}
		return env.Stopped()
	})
}
