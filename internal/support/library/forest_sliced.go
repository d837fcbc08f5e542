package library

import (
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/smelt/smelt/internal/support/value"
)

// Many rows go through small trees by bit slicing: a set of rows is a mask with a bit for each, and
// one pass over the forks of a tree serves 256 rows. That suits boosted trees. Each tree must have
// at most 256 leaves, which are numbered from left to right, and vote for one target.
type slicedForest struct {
	cuts    []uint64 // the distinct tests, each a key's number above a bound, ascending
	splits  []uint64 // the forks of each tree, parents first: see newSplit
	trees   []uint32 // for each, its target above its number of leaves, in 16 bits each
	weights []float32
}

const (
	slicedRows   = 256
	slicedLeaves = 256 // so that a byte can number them
)

// newSplit packs a fork that has the leaves from first to last. Those from middle on are for the
// rows that pass its cut.
func newSplit(cut, first, middle, last int) uint64 {
	return uint64(cut)<<32 | uint64(last<<16|middle<<8|first)
}

// sliceForest returns the tables for packed forks that hold their own votes, or else empty ones.
func sliceForest(forks []uint64, roots []uint32) (s slicedForest) {
	test := func(fork uint64) uint64 { return uint64(uint16(fork))<<32 | uint64(uint32(fork>>boundShift)) }
	for _, fork := range forks {
		if fork>>backShift != 0 {
			s.cuts = append(s.cuts, test(fork))
		}
	}
	slices.Sort(s.cuts)
	s.cuts = slices.Clip(slices.Compact(s.cuts))
	for _, root := range roots {
		start, target := len(s.weights), -1
		leaves := func() int { return len(s.weights) - start }
		var add func(at uint64) bool
		add = func(at uint64) bool {
			fork, own, first := forks[at], len(s.splits), leaves()
			if fork>>backShift == 0 {
				s.weights = append(s.weights, math.Float32frombits(uint32(fork>>boundShift)))
				if fork != 0 && target < 0 {
					target = int(uint16(fork))
				}
				return leaves() <= slicedLeaves && (fork == 0 || target == int(uint16(fork)))
			}
			s.splits = append(s.splits, 0)
			ok := add(at - fork>>backShift)
			middle := leaves()
			ok = ok && add(at-fork>>backShift+1)
			cut, _ := slices.BinarySearch(s.cuts, test(fork))
			s.splits[own] = newSplit(cut, first, middle, leaves()-1)
			return ok
		}
		// Trees that share forks are written out, which must not make them far larger.
		if !add(uint64(root)) || len(s.weights) > 4*len(forks) {
			return slicedForest{}
		}
		s.trees = append(s.trees, uint32(max(target, 0)<<16|leaves()))
	}
	return s
}

func (s *slicedForest) operands() []*value.Value {
	return []*value.Value{vectorOf(s.cuts), vectorOf(s.splits), vectorOf(s.trees), vectorOf(s.weights)}
}

// pays reports whether there are enough rows. By BenchmarkForest, a row walks down a tree in the
// time that a whole block takes for one or two of its forks.
func (s *slicedForest) pays(rows int) bool {
	return len(s.trees) > 0 && int64(rows)*int64(len(s.trees)) > int64(len(s.splits))*3/4
}

// A rowSet has a bit for each row of a block. Its words are fields, which Go keeps in registers.
type rowSet struct{ a, b, c, d uint64 }

func (s *rowSet) words() *[slicedRows / 64]uint64 {
	return (*[slicedRows / 64]uint64)(unsafe.Pointer(s))
}

func (s rowSet) xor(t rowSet) rowSet { return rowSet{s.a ^ t.a, s.b ^ t.b, s.c ^ t.c, s.d ^ t.d} }

// A rowBlock is one thread's state.
type rowBlock struct {
	passes []rowSet                 // by cut
	beyond [slicedLeaves + 1]rowSet // by leaf: the rows that reach it or a later one
	leaves [slicedRows]uint8        // by row
	scores [][slicedRows]float32    // by target
}

// voteSliced gives each thread a block of rows at a time, for all the trees.
func (f *packedForest) voteSliced(env *Env, rows int) error {
	bytes := int(unsafe.Sizeof(rowBlock{})) + len(f.sliced.cuts)*int(unsafe.Sizeof(rowSet{})) + f.zeros*slicedRows*4
	if err := env.Reserve(min(env.Threads(), ceilDiv(rows, slicedRows)), bytes); err != nil {
		return err
	}
	blocks := make([]*rowBlock, env.Threads())
	return env.Try(rows, slicedRows, func(thread, first, last int) (err error) {
		defer blameForest(&err)
		if blocks[thread] == nil {
			blocks[thread] = &rowBlock{passes: make([]rowSet, len(f.sliced.cuts)), scores: make([][slicedRows]float32, f.zeros)}
		}
		b, cuts, splits, weights := blocks[thread], f.sliced.cuts, f.sliced.splits, f.sliced.weights
		for start := 0; start < len(cuts) && err == nil; err = env.Stopped() {
			key := cuts[start] >> 32
			count, _ := slices.BinarySearch(cuts[start:], (key+1)<<32)
			count = max(count, 1)
			var keys [slicedRows]uint64
			source := f.sources[int(key)-f.zeros]
			for row := range last - first {
				keys[row] = key<<32 | keyOf(f.x[(first+row)*f.features:][:f.features], source)
			}
			compareRows(b.passes[start:][:count], cuts[start:][:count], keys[:last-first])
			start += count
		}
		clear(b.scores)
		for i := 0; i < len(f.sliced.trees) && err == nil; i, err = i+1, env.Stopped() {
			target, leaves := f.sliced.trees[i]>>16, int(uint16(f.sliced.trees[i]))
			b.route(splits[:leaves-1])
			b.numberLeaves(leaves)
			b.cast(&b.scores[target], weights[:leaves])
			splits, weights = splits[leaves-1:], weights[leaves:]
		}
		for target := range b.scores {
			for row, score := range b.scores[target][:last-first] {
				f.scores[(first+row)*f.columns+target] = score
			}
		}
		return err
	})
}

// compareRows sets passes[i] to the rows whose key exceeds cuts[i]. It bisects for all the rows in
// step, puts each in the set of the last cut that it exceeds, and accumulates the sets.
func compareRows(passes []rowSet, cuts, keys []uint64) {
	var room [slicedRows]uint64
	passed := room[:len(keys)]
	for left := uint64(len(cuts)); left > 0; left /= 2 {
		half := left - left/2
		upper := cuts[half-1:]
		for row, key := range keys {
			passed[row] += half & uint64(int64(upper[passed[row]]-key)>>63)
		}
	}
	clear(passes)
	for row, n := range passed {
		if n > 0 { // Each 8 by 8 square of bits is transposed here, as it is again by transposeBits.
			passes[n-1].words()[row/64] |= 1 << (row%8*8 + row/8%8)
		}
	}
	var sum rowSet
	for i := len(passes) - 1; i >= 0; i-- {
		sum = sum.xor(passes[i])
		passes[i] = sum
	}
}

// route fills in beyond. A row is at or beyond the middle leaf of a split if it is beyond the last
// one, or if it has come as far as the first and passes the cut.
func (b *rowBlock) route(splits []uint64) {
	const all = math.MaxUint64
	passes, beyond := b.passes, &b.beyond
	beyond[0], beyond[len(splits)+1] = rowSet{all, all, all, all}, rowSet{}
	for _, s := range splits {
		pass, first, after := &passes[s>>32], &beyond[uint8(s)], &beyond[uint(uint8(s>>16))+1]
		beyond[uint8(s>>8)] = rowSet{after.a | first.a&pass.a, after.b | first.b&pass.b, after.c | first.c&pass.c, after.d | first.d&pass.d}
	}
}

// numberLeaves turns beyond into leaves. Counting up to a row's leaf, bit k of the count flips at
// every multiple of 2^k. So that bit is the parity of the multiples that the row is at or beyond.
func (b *rowBlock) numberLeaves(count int) {
	var planes [8]rowSet // by bit
	var parity rowSet
	for k := bits.Len(uint(count-1)) - 1; k >= 0; k-- {
		for leaf := 1 << k; leaf < count; leaf += 2 << k {
			parity = parity.xor(b.beyond[uint8(leaf)])
		}
		planes[k] = parity
	}
	for word := range slicedRows / 64 {
		transposeBits((*[64]uint8)(b.leaves[64*word:]), &planes, word)
	}
}

// transposeBits sets bit k of out[8*i+j] to bit 8*j+i of the given word of planes[k].
func transposeBits(out *[64]uint8, planes *[8]rowSet, word int) {
	const ones, twos, fours = 0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f
	at := func(k int) uint64 { return planes[k].words()[word&3] }
	p0, p1 := swapBits(at(0), at(1), 1, ones)
	p2, p3 := swapBits(at(2), at(3), 1, ones)
	p4, p5 := swapBits(at(4), at(5), 1, ones)
	p6, p7 := swapBits(at(6), at(7), 1, ones)
	p0, p2 = swapBits(p0, p2, 2, twos)
	p1, p3 = swapBits(p1, p3, 2, twos)
	p4, p6 = swapBits(p4, p6, 2, twos)
	p5, p7 = swapBits(p5, p7, 2, twos)
	words := (*[8]uint64)(unsafe.Pointer(out))
	words[0], words[4] = swapBits(p0, p4, 4, fours)
	words[1], words[5] = swapBits(p1, p5, 4, fours)
	words[2], words[6] = swapBits(p2, p6, 4, fours)
	words[3], words[7] = swapBits(p3, p7, 4, fours)
}

// swapBits exchanges the bits of b under a mask with those of a that lie shift higher.
func swapBits(a, b uint64, shift int, mask uint64) (_, _ uint64) {
	differ := (a>>shift ^ b) & mask
	return a ^ differ<<shift, b ^ differ
}

// cast adds the weight of each row's leaf to its score.
func (b *rowBlock) cast(scores *[slicedRows]float32, weights []float32) {
	var of [slicedLeaves]float32 // which a byte indexes with no check
	copy(of[:], weights)
	for row := 0; row < slicedRows; row += 4 {
		s, leaves := (*[4]float32)(scores[row:]), (*[4]uint8)(b.leaves[row:])
		s[0], s[1], s[2], s[3] = s[0]+of[leaves[0]], s[1]+of[leaves[1]], s[2]+of[leaves[2]], s[3]+of[leaves[3]]
	}
}
