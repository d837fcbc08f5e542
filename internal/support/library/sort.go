package library

import (
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// A number is an element type that has loops of its own. The others go through ordinalAt.
type number interface {
	float32 | float64 | int32 | int64 | uint64
}

// ordinal maps numbers to unsigned integers of their width, in the same order. Zeros of both signs are equal, and
// so are all NaNs, which come last. The tests of T cost nothing, since they are constants.
func ordinal[T number](x T) uint64 {
	isFloat, isWide := T(1)/2 != 0, unsafe.Sizeof(x) == 8
	switch zero := T(0); {
	case !isFloat && !isWide:
		return uint64(uint32(x) ^ 1<<31)
	case !isFloat && zero-1 < 0:
		return uint64(int64(x)) ^ 1<<63
	case !isFloat:
		return uint64(x)
	case x != x && isWide:
		return math.MaxUint64
	case x != x:
		return math.MaxUint32
	case isWide:
		b := math.Float64bits(float64(x) + 0) // the sum turns -0 into 0
		return b ^ (uint64(int64(b)>>63) | 1<<63)
	}
	b := math.Float32bits(float32(x) + 0)
	return uint64(b ^ (uint32(int32(b)>>31) | 1<<31))
}

// ordinalAt is ordinal for element i of a tensor of bools or of numbers of any type.
func ordinalAt(x *value.Value, i int) uint64 {
	switch x.Elem {
	case dtype.Int64:
		return ordinal(value.Elems[int64](x)[i])
	case dtype.Float32:
		return ordinal(value.Elems[float32](x)[i])
	}
	b := x.Elem.Load(x.Data, i)
	if x.Elem.IsFloat() {
		return ordinal(x.Elem.Float(b))
	} else if x.Elem.IsSigned() {
		return ordinal(x.Elem.Int(b))
	}
	return b
}

// A ranked is an element to be sorted: its ordinal, and where it came from.
type ranked struct {
	key   uint64
	place int
}

const rankedBytes = int(unsafe.Sizeof(ranked{}))

// Up to this many items, moving each into place is quickest.
const fewItems = 24

// insert puts item after those of sorted whose keys are no greater. The last of sorted is lost.
func insert(sorted []ranked, item ranked) {
	i := len(sorted) - 1
	for ; i > 0 && sorted[i-1].key > item.key; i-- {
		sorted[i] = sorted[i-1]
	}
	sorted[i] = item
}

// sortRanked sorts items by key, keeping the order of equal ones, with spare as room for as many.
func sortRanked(env *Env, items, spare []ranked) error {
	if len(items) <= fewItems {
		for i, item := range items {
			insert(items[:i+1], item)
		}
		return nil
	}
	low, high := items[0].key, items[0].key
	for part := range slices.Chunk(items, stride) {
		for _, item := range part {
			low, high = min(low, item.key), max(high, item.key)
		}
		if err := env.Stopped(); err != nil {
			return err
		}
	}
	if placeBits := bits.Len(uint(len(items))); len(items) <= stride/4 && bits.Len64(high-low)+placeBits <= 64 {
		sortAsWords(items, spare, low, placeBits)
		return nil
	}
	return radixSort(env, items, spare, low, high)
}

// sortAsWords sorts one word for each item: its key less low, above its position.
func sortAsWords(items, spare []ranked, low uint64, placeBits int) {
	room := unsafe.Slice((*uint64)(unsafe.Pointer(&spare[0])), len(items)*rankedBytes/8)
	words, places := room[:len(items)], unsafe.Slice((*int)(unsafe.Pointer(&room[len(items)])), len(items))
	for i, item := range items {
		words[i], places[i] = (item.key-low)<<(placeBits&63)|uint64(i), item.place
	}
	quicksort(words, 2*placeBits)
	for i, word := range words {
		items[i] = ranked{word>>(placeBits&63) + low, places[word&(1<<(placeBits&63)-1)]}
	}
}

// quicksort sorts distinct words with no branch that depends on one, and so in a third of the time
// of slices.Sort. It leaves to that what is still unsorted at some depth.
func quicksort(words []uint64, depth int) {
	for ; len(words) > 12; depth-- {
		if depth == 0 {
			slices.Sort(words)
			return
		}
		a, b, c := words[len(words)/4], words[len(words)/2], words[len(words)*3/4]
		pivot, less := max(min(a, b), min(max(a, b), c)), 0
		for i, word := range words {
			words[i], words[less] = words[less], word
			less += int(oneIf(word < pivot))
		}
		quicksort(words[:less], depth-1)
		words = words[less:]
	}
	for i, word := range words {
		words[i] = sift(words[:i], word)
	}
}

// sift puts word in its place among sorted ones, and returns the greatest, for which there is no room.
func sift(sorted []uint64, word uint64) uint64 {
	for i, other := range sorted {
		sorted[i], word = min(other, word), max(other, word)
	}
	return word
}

// radixSort goes from the lowest byte up, over as many as the range of the keys needs. Each pass is
// divided into parts, which count their own digits and then know where to put them.
func radixSort(env *Env, items, spare []ranked, low, high uint64) error {
	from, to, shift := items, spare[:len(items)], 0
	parts := make([][256]int, ceilDiv(len(items), stride))
	part := func(i int) []ranked { return from[i*stride:][:min(stride, len(from)-i*stride)] }
	count := func(_, i, _ int) { countDigits(&parts[i], part(i), low, shift) }
	move := func(_, i, _ int) { moveByDigit(to, &parts[i], part(i), low, shift) }
	for ; shift < bits.Len64(high-low); shift += 8 {
		if err := env.Parallel(len(parts), 1, count); err != nil {
			return err
		}
		next := 0
		for digit := range 256 {
			for i := range parts {
				parts[i][digit], next = next, next+parts[i][digit]
			}
		}
		if err := env.Parallel(len(parts), 1, move); err != nil {
			return err
		}
		from, to = to, from
	}
	if &from[0] == &items[0] {
		return nil
	}
	return env.Parallel(len(parts), 1, func(_, i, _ int) { copy(items[i*stride:], part(i)) })
}

func countDigits(counts *[256]int, items []ranked, low uint64, shift int) {
	clear(counts[:])
	for _, item := range items {
		counts[uint8((item.key-low)>>(shift&63))]++
	}
}

func moveByDigit(to []ranked, next *[256]int, items []ranked, low uint64, shift int) {
	for _, item := range items {
		at := &next[uint8((item.key-low)>>(shift&63))]
		to[*at] = item
		*at++
	}
}
