package library

import (
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func init() { register(table{"SumPackedForest": SumPackedForest}) }

// A packed fork is a Fork of float32 in one word, such that a step down a tree is two loads, two
// subtractions and a shift. From the top, it has:
//
//	16 bits  how far back Next lies; 0 for a leaf
//	32 bits  a bound
//	16 bits  the number of a key
//
// The keys of a row are ordinals: of a feature where it is tested from below, and of its negative
// where it is tested from above. The key of NaN is 0. A key that exceeds the bound borrows one from
// the distance when it is subtracted, and so leads to Next+1.
//
// The first keys are always 0, and leaves use those. If no leaf has more than one vote, there is one
// such key for each target, and a leaf has its vote in place of a key and a bound.
const (
	boundShift, backShift = 16, 48
	mostPacked            = math.MaxUint16 // of a distance, and of a key's number
)

// PackForest returns the operands of SumPackedForest that follow x, given those of SumForest. It
// returns nil if a fork has two finite bounds, or if the forest is too large for the fields.
func PackForest(forks []Fork[float32], roots, spans, targets []uint32, weights []float64, count int) []*value.Value {
	inline := count <= 256 // each costs a key for each row
	for i := range forks {
		inline = inline && spans[2*i+1]-spans[2*i] <= 1
	}
	zeros := 1
	if inline {
		zeros = count
	}
	var sources []uint32 // for each other key, twice its feature, plus 1 for the negative
	numbers, packed := map[uint32]int{}, make([]uint64, len(forks))
	for i, f := range forks {
		if vote := spans[2*i]; f.Next == uint32(i) {
			if inline && vote < spans[2*i+1] {
				packed[i] = uint64(math.Float32bits(float32(weights[vote])))<<boundShift | uint64(targets[vote])
			}
			continue
		}
		source, bound := 2*f.Feature, ordinal(f.Low)-1
		switch {
		case !(f.Low <= f.High):
			bound = math.MaxUint32
		case math.IsInf(float64(f.Low), -1):
			source, bound = source+1, ordinal(-f.High)-1
		case !math.IsInf(float64(f.High), 1):
			return nil
		}
		if numbers[source] == 0 {
			numbers[source], sources = zeros+len(sources), append(sources, source)
		}
		if numbers[source] > mostPacked || uint32(i)-f.Next > mostPacked {
			return nil
		}
		packed[i] = uint64(uint32(i)-f.Next)<<backShift | bound<<boundShift | uint64(numbers[source])
	}
	var sliced slicedForest
	if inline {
		spans, targets, weights, sliced = nil, nil, nil, sliceForest(packed, roots)
	}
	narrow := make([]float32, len(weights))
	for i, w := range weights {
		narrow[i] = float32(w)
	}
	return append([]*value.Value{
		vectorOf(packed), vectorOf(roots), value.Of(spans, len(spans)/2, 2), vectorOf(targets), vectorOf(narrow),
		value.Of([]int64{int64(count)}), vectorOf(sources),
	}, sliced.operands()...)
}

func vectorOf[T dtype.Native](elems []T) *value.Value { return value.Of(elems, len(elems)) }

// SumPackedForest takes a float32 matrix and the operands that PackForest makes. It gives the same
// numbers as SumForest, several times as quickly.
func SumPackedForest(env *Env, args []*value.Value) ([]*value.Value, error) {
	list, words, floats := Tensor(dtype.Uint32, 1), Tensor(dtype.Uint64, 1), Tensor(dtype.Float32, 1)
	if err := Expect(args, Tensor(dtype.Float32, 2), words, list, Tensor(dtype.Uint32, 2), list, floats, Tensor(dtype.Int64, 0), list, words, words, list, floats); err != nil {
		return nil, err
	}
	f := &packedForest{
		forks: value.Elems[uint64](args[1]), roots: value.Elems[uint32](args[2]), sources: value.Elems[uint32](args[7]), zeros: 1,
		votes: ballotsOf[float32](args, false), x: value.Elems[float32](args[0]), features: args[0].Shape[1], columns: Integer(args[6]),
		sliced: slicedForest{value.Elems[uint64](args[8]), value.Elems[uint64](args[9]), value.Elems[uint32](args[10]), value.Elems[float32](args[11])},
	}
	if len(f.votes.spans) == 0 {
		f.zeros = f.columns
	}
	if args[4].Len() != args[5].Len() || f.features == 0 || f.columns < 1 || f.zeros > mostPacked {
		return nil, fmt.Errorf("the tables of the forest do not fit each other, or the input of shape %v", args[0].Shape)
	}
	rows := args[0].Shape[0]
	out, err := env.Result(dtype.Float32, rows, f.columns)
	if err != nil || rows == 0 {
		return []*value.Value{out}, err
	}
	if f.scores = value.Elems[float32](out); f.sliced.pays(rows) {
		err = f.voteSliced(env, rows)
	} else {
		err = f.voteByWalking(env, rows)
	}
	if err != nil {
		return nil, err
	}
	return []*value.Value{out}, nil
}

type packedForest struct {
	forks          []uint64
	roots, sources []uint32
	zeros          int // keys
	votes          ballots[float32]
	sliced         slicedForest

	x, scores         []float32
	features, columns int
}

func (f *packedForest) voteByWalking(env *Env, rows int) error {
	width := f.zeros + len(f.sources)
	const mostKeys = 1 << 14 // of a block of rows: 128 KiB, which stays in the second-level cache
	block := min(rowsPerTask(env, rows, len(f.roots)), max(mostKeys/width, 1))
	if err := env.Reserve(min(env.Threads(), ceilDiv(rows, block))*block*width, 8); err != nil {
		return err
	}
	keys := make([][]uint64, env.Threads())
	return env.Try(rows, block, func(thread, first, last int) error {
		if keys[thread] == nil {
			keys[thread] = make([]uint64, block*width)
		}
		return f.vote(env, keys[thread], first, last)
	})
}

// packedAbreast is how many trees a row goes down in step: as many as Go keeps in registers on amd64.
const packedAbreast = 8

// blameForest, when deferred, makes an error of an index out of range. The tables may be damaged,
// and Go's own bounds checks cost less than ours would.
func blameForest(err *error) {
	if recover() != nil {
		*err = errForest
	}
}

// vote adds up the votes for some rows.
func (f *packedForest) vote(env *Env, keys []uint64, first, last int) (err error) {
	defer blameForest(&err)
	width := f.zeros + len(f.sources)
	for row := first; row < last; row++ {
		x, own := f.x[row*f.features:][:f.features], keys[(row-first)*width+f.zeros:]
		for i, source := range f.sources {
			own[i] = keyOf(x, source) << boundShift
		}
	}
	var at [packedAbreast]uint32
	for roots := range slices.Chunk(f.roots, packedAbreast) {
		starts := [packedAbreast]uint32{}
		for lane := range starts {
			starts[lane] = roots[min(lane, len(roots)-1)]
		}
		for row := first; row < last; row++ {
			descendPacked(f.forks, keys[(row-first)*width:][:width], &starts, &at)
			if scores := f.scores[row*f.columns:][:f.columns]; len(f.votes.spans) == 0 {
				castInline(f.forks, at[:len(roots)], scores)
			} else if !f.votes.cast(at[:len(roots)], scores) {
				return errForest
			}
		}
		if err := env.Stopped(); err != nil {
			return err
		}
	}
	return nil
}

func keyOf(row []float32, source uint32) uint64 {
	if x := row[source/2]; x == x {
		return ordinal(math.Float32frombits(math.Float32bits(x) ^ source<<31))
	}
	return 0
}

// descendPacked takes a row from each of roots down to a leaf. Even in a damaged table no step
// goes forward, so a bounded number of them is enough.
func descendPacked(forks, keys []uint64, roots, leaves *[packedAbreast]uint32) {
	step := func(at uint64) uint64 {
		fork := forks[at]
		return at - (fork-keys[uint16(fork)])>>backShift
	}
	a, b, c, d := uint64(roots[0]), uint64(roots[1]), uint64(roots[2]), uint64(roots[3])
	e, f, g, h := uint64(roots[4]), uint64(roots[5]), uint64(roots[6]), uint64(roots[7])
	for range forks {
		a, b, c, d, e, f, g, h = step(a), step(b), step(c), step(d), step(e), step(f), step(g), step(h)
		a, b, c, d, e, f, g, h = step(a), step(b), step(c), step(d), step(e), step(f), step(g), step(h)
		if (forks[a]|forks[b]|forks[c]|forks[d]|forks[e]|forks[f]|forks[g]|forks[h])>>backShift == 0 {
			break
		}
	}
	*leaves = [...]uint32{uint32(a), uint32(b), uint32(c), uint32(d), uint32(e), uint32(f), uint32(g), uint32(h)}
}

// castInline counts the votes that leaves hold themselves.
func castInline(forks []uint64, leaves []uint32, scores []float32) {
	weight := func(leaf uint32) float32 { return math.Float32frombits(uint32(forks[leaf] >> boundShift)) }
	if len(scores) > 1 {
		for _, leaf := range leaves {
			scores[uint16(forks[leaf])] += weight(leaf)
		}
		return
	}
	sum := scores[0] // in a register, where each addition waits less for the one before
	for _, leaf := range leaves {
		sum += weight(leaf)
	}
	scores[0] = sum
}
