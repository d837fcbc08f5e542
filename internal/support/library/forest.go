package library

import (
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func init() { register(table{"SumForest": SumForest, "MaxForest": MaxForest}) }

// A Fork is a node of a decision tree, and the only kind there is. A row goes on to fork Next+1 if
// its feature lies between Low and High, and else to fork Next. Both come before this one, unless
// it is a leaf: that has NaN for bounds and is its own Next.
type Fork[F float32 | float64] struct {
	Low, High     F
	Feature, Next uint32
}

// ForkTable returns forks as the operand that holds them: a uint32 matrix with a row for each.
func ForkTable[F float32 | float64](forks []Fork[F]) *value.Value {
	words := forkWords[F]()
	return value.Of(unsafe.Slice((*uint32)(unsafe.Pointer(unsafe.SliceData(forks))), len(forks)*words), len(forks), words)
}

func forkWords[F float32 | float64]() int { return int(unsafe.Sizeof(Fork[F]{}) / 4) }

// SumForest takes (x, forks, roots, spans, targets, weights, count), and sends each row of the
// float matrix x down the tree at each root. The leaf that it reaches has a row in spans, which is
// a range of votes, and vote i adds weights[i] to column targets[i] of the count in the result.
// Votes are added in the order of the trees.
func SumForest(env *Env, args []*value.Value) ([]*value.Value, error) {
	return callForest(env, args, false)
}

// MaxForest is SumForest, but keeps the largest vote for each column, or NaN if there is none.
func MaxForest(env *Env, args []*value.Value) ([]*value.Value, error) {
	return callForest(env, args, true)
}

func callForest(env *Env, args []*value.Value, largest bool) ([]*value.Value, error) {
	if len(args) > 0 && args[0].Elem == dtype.Float64 {
		return runForest[float64](env, args, largest)
	}
	return runForest[float32](env, args, largest)
}

const (
	// A row goes down this many trees in step. One step waits some twenty cycles for the one before,
	// and has no branch to mispredict, so the processor overlaps those of different trees.
	treesAbreast = 16
	// So many rows go down the same trees while those are in the cache.
	rowsPerVisit = 256
)

// rowsPerTask shares rows evenly among threads, unless that would leave too little for each.
func rowsPerTask(env *Env, rows, trees int) int {
	const stepsPerTree = 32 // in the units of Grain
	return min(max(ceilDiv(rows, env.Threads()), Grain(stepsPerTree*trees)), rowsPerVisit, rows)
}

var errForest = errors.New("the forest refers to a node, feature or target that is not there")

func runForest[F float32 | float64](env *Env, args []*value.Value, largest bool) ([]*value.Value, error) {
	elem, list, matrix := dtype.Of[F](), Tensor(dtype.Uint32, 1), Tensor(dtype.Uint32, 2)
	if err := Expect(args, Tensor(elem, 2), matrix, list, matrix, list, Tensor(elem, 1), Tensor(dtype.Int64, 0)); err != nil {
		return nil, err
	}
	size, rows, features, columns := args[1].Shape[0], args[0].Shape[0], args[0].Shape[1], Integer(args[6])
	if args[1].Shape[1] != forkWords[F]() || args[3].Len() != 2*size || args[4].Len() != args[5].Len() || features == 0 || columns < 1 {
		return nil, fmt.Errorf("the tables of the forest do not fit each other, or the input of shape %v", args[0].Shape)
	}
	out, err := env.Result(elem, rows, columns)
	if err != nil {
		return nil, err
	}
	x, scores, roots := value.Elems[F](args[0]), value.Elems[F](out), value.Elems[uint32](args[2])
	forks := unsafe.Slice((*Fork[F])(unsafe.Pointer(unsafe.SliceData(args[1].Data))), size)
	votes := ballotsOf[F](args, largest)
	if largest {
		for i := range scores {
			scores[i] = F(math.NaN())
		}
	}
	if err := env.Try(rows, rowsPerTask(env, rows, len(roots)), func(_, first, last int) error {
		var lanes [treesAbreast]uint32
		for tree := 0; tree < len(roots); tree += treesAbreast {
			for row := first; row < last; row++ {
				at := lanes[:copy(lanes[:], roots[tree:])]
				if !descend(forks, x[row*features:][:features], at) || !votes.cast(at, scores[row*columns:][:columns]) {
					return errForest
				}
			}
			if err := env.Stopped(); err != nil {
				return err
			}
		}
		return nil
	}); err != nil {
		return nil, err
	}
	return []*value.Value{out}, nil
}

// descend moves each of at down to a leaf. Their sum falls with each round until all are there,
// and to stop when it does not is also what ends the walk of a forest with a cycle.
func descend[F float32 | float64](forks []Fork[F], row []F, at []uint32) bool {
	for before := uint64(math.MaxUint64); ; {
		var sum uint64
		for lane, i := range at {
			if uint(i) >= uint(len(forks)) {
				return false
			}
			fork := &forks[i]
			if uint(fork.Feature) >= uint(len(row)) {
				return false
			}
			x := row[fork.Feature]
			next := fork.Next + oneIf(x >= fork.Low)&oneIf(fork.High >= x)
			at[lane] = next
			sum += uint64(next)
		}
		if sum >= before {
			return true
		}
		before = sum
	}
}

// oneIf compiles to no branch.
func oneIf(b bool) (one uint32) {
	if b {
		one = 1
	}
	return one
}

// ballots holds what the leaves vote for.
type ballots[F float32 | float64] struct {
	spans, targets []uint32
	weights        []F
	largest        bool
}

func ballotsOf[F float32 | float64](args []*value.Value, largest bool) ballots[F] {
	return ballots[F]{value.Elems[uint32](args[3]), value.Elems[uint32](args[4]), value.Elems[F](args[5]), largest}
}

func (b *ballots[F]) cast(leaves []uint32, scores []F) bool {
	spans, targets, weights := b.spans, b.targets, b.weights[:len(b.targets)]
	for _, leaf := range leaves {
		if uint(leaf) >= uint(len(spans)/2) {
			return false
		}
		for i, end := uint(spans[2*uint(leaf)]), uint(spans[2*uint(leaf)+1]); i < end; i++ {
			if i >= uint(len(targets)) || uint(targets[i]) >= uint(len(scores)) {
				return false
			}
			if score := &scores[targets[i]]; !b.largest {
				*score += weights[i]
			} else if !(*score >= weights[i]) {
				*score = weights[i]
			}
		}
	}
	return true
}
