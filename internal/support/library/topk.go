package library

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func init() { register(table{"TopK": TopK}) }

// TopK takes (matrix, k, largest), and gives the places of the k largest or smallest elements of
// each row, in order. Of equal ones, the earlier comes first. NaN is larger than any number.
func TopK(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(AnyElem, 2), Tensor(dtype.Int64, 0), Tensor(dtype.Bool, 0)); err != nil {
		return nil, err
	}
	x, k, width, largest := args[0], Integer(args[1]), args[0].Shape[1], args[2].Data[0] != 0
	if k < 0 || k > width || !x.Elem.IsNumber() {
		return nil, fmt.Errorf("it cannot pick %d of %d elements of type %v", k, width, x.Elem)
	}
	out, err := env.Result(dtype.Int64, x.Shape[0], k)
	if err != nil || out.Len() == 0 {
		return []*value.Value{out}, err
	}
	switch places := value.Elems[int64](out); x.Elem {
	case dtype.Float32:
		err = topK(env, places, k, value.Elems[float32](x), width, largest)
	case dtype.Float64:
		err = topK(env, places, k, value.Elems[float64](x), width, largest)
	case dtype.Int32:
		err = topK(env, places, k, value.Elems[int32](x), width, largest)
	case dtype.Int64:
		err = topK(env, places, k, value.Elems[int64](x), width, largest)
	default:
		var keys []uint64
		if keys, err = ordinals(env, x); err == nil {
			err = topK(env, places, k, keys, width, largest)
		}
	}
	return []*value.Value{out}, err
}

func ordinals(env *Env, x *value.Value) ([]uint64, error) {
	keys, err := Scratch[uint64](env, x.Len())
	if err != nil {
		return nil, err
	}
	return keys, env.Parallel(len(keys), stride, func(_, first, last int) {
		for i := first; i < last; i++ {
			keys[i] = ordinalAt(x, i)
		}
	})
}

// topK gives each thread rows of its own, unless there are fewer rows than threads and they are long.
func topK[T number](env *Env, places []int64, k int, matrix []T, width int, largest bool) error {
	rows, threads, order := len(places)/k, env.Threads(), orderOf[T](largest)
	if rows < threads && width > stride {
		return topKOfLongRows(env, order, places, k, matrix, width)
	}
	if rows <= Grain(width) {
		threads = 1
	}
	room, serial := roomToSelect(k, width), env.serial()
	scratch, err := Scratch[ranked](env, threads*room)
	if err != nil {
		return err
	}
	return env.Try(rows, Grain(width), func(thread, first, last int) error {
		if unsafe.Sizeof(matrix[0]) == 4 && k <= fewItems && k*width <= mostSifted {
			order.siftRows(places[first*k:last*k], k, matrix[first*width:], width)
			return nil
		}
		for row := first; row < last; row++ {
			best, err := order.best(serial, matrix[row*width:][:width], k, scratch[thread*room:][:room])
			if err != nil {
				return err
			}
			writePlaces(places[row*k:], best)
		}
		return nil
	})
}

// topKOfLongRows cuts each row into a span for each thread, and picks among the best of the spans.
// If k is a large part of a row, the time goes into sorting, and the threads share that instead.
func topKOfLongRows[T number](env *Env, order ordering[T], places []int64, k int, matrix []T, width int) error {
	spans := max(min(env.Threads(), width/stride, width/k/8), 1)
	length := width / spans // the last span takes the rest too
	room, inner := roomToSelect(k, length+width%spans), env
	scratch, err := Scratch[ranked](env, spans*room)
	if err != nil {
		return err
	}
	if spans > 1 {
		inner = env.serial()
	}
	for row := range len(matrix) / width {
		err := env.Try(spans, 1, func(_, span, _ int) error {
			xs := matrix[row*width:][span*length : width]
			if span < spans-1 {
				xs = xs[:length]
			}
			_, err := order.best(inner, xs, k, scratch[span*room:][:room])
			return err
		})
		for span := 1; span < spans; span++ {
			for i, item := range scratch[span*room:][:k] {
				scratch[span*k+i] = ranked{item.key, span*length + item.place}
			}
		}
		if err == nil && spans > 1 {
			err = sortRanked(env, scratch[:spans*k], scratch[spans*k:])
		}
		if err == nil {
			err = env.Parallel(k, stride, func(_, first, last int) { writePlaces(places[row*k+first:], scratch[first:last]) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func writePlaces(places []int64, items []ranked) {
	for i, item := range items {
		places[i] = int64(item.place)
	}
}

// An ordering ranks numbers by keys. The best number has the least key.
type ordering[T number] struct {
	largest bool
	flip    uint64 // inverts an ordinal if the largest are best
	nan     uint64 // the key of NaN

	// If barred is set, only numbers that are better than bar count.
	barred bool
	bar    T
}

func orderOf[T number](largest bool) ordering[T] {
	o := ordering[T]{largest: largest}
	if largest {
		o.flip = math.MaxUint64
	}
	o.nan = ordinal(T(math.NaN())) ^ o.flip
	return o
}

func (o *ordering[T]) key(x T) uint64 {
	if x != x {
		return o.nan
	}
	return ordinal(x) ^ o.flip
}

// roomToSelect is the scratch memory that best needs: the candidates, and as many again to sort them.
func roomToSelect(k, width int) int { return 2 * min(2*k, width) }

// best returns the k best of xs in order, at the start of room, or fewer if fewer pass the bar.
//
// For many of a long row, it first tries a bar from a sample: one that k elements nearly always pass.
func (o ordering[T]) best(env *Env, xs []T, k int, room []ranked) ([]ranked, error) {
	const samples = 1024
	if k < 4*fewItems || len(xs)/8 < max(k, samples/4) {
		return o.scan(env, xs, k, room)
	}
	var sample [samples]T
	for i := range sample {
		sample[i] = xs[len(xs)/samples*i]
	}
	expected := float64(k) * samples / float64(len(xs))
	rank := int(expected+3*math.Sqrt(expected)) + 2 // three standard deviations further on
	if top, err := o.scan(env, sample[:], rank, room); err == nil && len(top) == rank {
		raised := o
		raised.barred, raised.bar = true, sample[top[rank-1].place]
		if best, err := raised.scan(env, xs, k, room); err != nil || len(best) == k {
			return best, err
		}
	}
	return o.scan(env, xs, k, room)
}

// scan is best in one pass. It collects candidates until it has 2k, sorts them, and keeps the better
// half. The worst of those becomes the bar that later elements must beat, and soon nearly all fail
// that one comparison. For a small k it keeps just k candidates, always sorted.
func (o ordering[T]) scan(env *Env, xs []T, k int, room []ranked) ([]ranked, error) {
	kept, spare, barKey := room[:0], room[len(room)/2:], o.key(o.bar)
	for start := 0; start < len(xs); start += stride {
		if start > 0 && env.Stopped() != nil {
			return nil, env.Stopped()
		}
		block := xs[:start+min(stride, len(xs)-start)]
		for i := start; i < len(block); i++ {
			if o.barred {
				if i += skipWorse(block[i:], o.bar, o.largest); i == len(block) {
					break
				}
			}
			item := ranked{o.key(block[i]), i}
			switch {
			case o.barred && item.key >= barKey:
				continue
			case k <= fewItems:
				kept = kept[:min(len(kept)+1, k)]
				if insert(kept, item); len(kept) < k {
					continue
				}
			default:
				if kept = append(kept, item); len(kept) < 2*k {
					continue
				} else if err := sortRanked(env, kept, spare); err != nil {
					return nil, err
				}
				kept = kept[:k]
			}
			o.barred, o.bar, barKey = true, xs[kept[k-1].place], kept[k-1].key
		}
	}
	if k <= fewItems {
		return kept, nil
	}
	return kept[:min(k, len(kept))], sortRanked(env, kept, spare)
}

// mostSifted bounds k times the width of rows in which so many elements beat the bar that it does
// not pay to test for that.
const mostSifted = 1024

// siftRows picks from short rows of 4-byte numbers with no branch. Each is one word, above its place.
func (o ordering[T]) siftRows(places []int64, k int, matrix []T, width int) {
	var room [fewItems]uint64
	for best := room[:k]; len(places) > 0; places, matrix = places[k:], matrix[width:] {
		for i, x := range matrix[:width] {
			if word := o.key(x)<<32 | uint64(i); i < k {
				best[i] = sift(best[:i], word)
			} else {
				sift(best, word)
			}
		}
		for i, word := range best {
			places[i] = int64(uint32(word))
		}
	}
}

// skipWorse counts the elements at the start of xs that are no better than bar. It stops at any
// comparison with NaN. This is where a TopK of a long row spends its time, so it is unrolled.
func skipWorse[T number](xs []T, bar T, largest bool) int {
	i := 0
	if largest {
		for ; i+4 <= len(xs); i += 4 {
			if x := (*[4]T)(xs[i : i+4]); !(x[0] <= bar && x[1] <= bar && x[2] <= bar && x[3] <= bar) {
				break
			}
		}
		for i < len(xs) && xs[i] <= bar {
			i++
		}
		return i
	}
	for ; i+4 <= len(xs); i += 4 {
		if x := (*[4]T)(xs[i : i+4]); !(x[0] >= bar && x[1] >= bar && x[2] >= bar && x[3] >= bar) {
			break
		}
	}
	for i < len(xs) && xs[i] >= bar {
		i++
	}
	return i
}
