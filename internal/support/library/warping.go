package library

import (
	"math"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func init() { register(table{"CheapestPath": CheapestPath}) }

// CheapestPath is dynamic time warping. It takes a float32 matrix of costs, and gives the rows and the
// columns of a path from its first element to its last, in steps right, down or both. As in Whisper,
// the step into an element comes from the left unless another is cheaper than both the rest.
func CheapestPath(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(dtype.Float32, 2)); err != nil {
		return nil, err
	}
	costs, rows, columns := value.Elems[float32](args[0]), args[0].Shape[0], args[0].Shape[1]
	if len(costs) == 0 {
		return []*value.Value{value.New(dtype.Int32, 2, 0)}, nil
	}
	type step struct{ down, right int8 }
	steps, err := Scratch[step](env, len(costs))
	if err != nil {
		return nil, err
	}
	never := float32(math.Inf(1))
	totals := slices.Repeat([]float32{never}, columns) // of this row up to j, and from there of the last
	for i := range rows {
		diagonal, left := never, never
		if i == 0 {
			diagonal = 0
		}
		for j, above := range totals {
			best, taken := left, step{0, 1}
			if diagonal < above && diagonal < left {
				best, taken = diagonal, step{1, 1}
			} else if above < diagonal && above < left {
				best, taken = above, step{1, 0}
			}
			diagonal, left = above, best+costs[i*columns+j]
			totals[j], steps[i*columns+j] = left, taken
		}
		if err := env.Stopped(); err != nil {
			return nil, err
		}
	}
	var down, across []int32
	for i, j := rows-1, columns-1; i >= 0 && j >= 0; {
		down, across = append(down, int32(i)), append(across, int32(j))
		taken := steps[i*columns+j]
		i, j = i-int(taken.down), j-int(taken.right)
	}
	slices.Reverse(down)
	slices.Reverse(across)
	return []*value.Value{value.Of(append(down, across...), 2, len(down))}, nil
}
