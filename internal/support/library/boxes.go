package library

import (
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func init() { register(table{"SuppressBoxes": SuppressBoxes}) }

// SuppressBoxes takes (boxes, scores, most, overlap, least, centred), and is non-maximum suppression.
// For each image and class it goes through the boxes that score above least, best first, and keeps
// those whose intersection over union with each kept one is at most overlap, until it has most of
// them. It gives an int64 row (image, class, box) for each. Any of the three limits may be empty.
func SuppressBoxes(env *Env, args []*value.Value) ([]*value.Value, error) {
	cube, limit := Tensor(dtype.Float32, 3), Tensor(dtype.Float32, AnyRank)
	if err := Expect(args, cube, cube, Tensor(dtype.Int64, AnyRank), limit, limit, Tensor(dtype.Bool, 0)); err != nil {
		return nil, err
	}
	if !slices.Equal(args[0].Shape, []int{args[1].Shape[0], args[1].Shape[2], 4}) {
		return nil, fmt.Errorf("boxes of shape %v do not fit scores of shape %v", args[0].Shape, args[1].Shape)
	}
	corners, scores, classes, count := value.Elems[float32](args[0]), value.Elems[float32](args[1]), args[1].Shape[1], args[1].Shape[2]
	s := suppressor{
		env: env.serial(), order: orderOf[float32](true), most: int(max(min(firstOrZero[int64](args[2]), int64(count)), 0)),
		overlap: firstOrZero[float32](args[3]), centred: firstOrZero[uint8](args[5]) != 0,
	}
	s.order.nan = math.MaxUint64 // the worst of scores
	s.order.barred, s.order.bar = args[4].Len() > 0, firstOrZero[float32](args[4])
	if !(s.overlap >= 0 && s.overlap <= 1) {
		return nil, fmt.Errorf("its iou_threshold is %v, but must be from 0 to 1", s.overlap)
	}
	if len(scores) == 0 || s.most == 0 || s.order.bar != s.order.bar {
		return []*value.Value{value.New(dtype.Int64, 0, 3)}, nil
	}

	// A task is one class of one image. Each thread may come to sort all the boxes of one.
	tasks, each := len(scores)/count, 2*rankedBytes+int(unsafe.Sizeof(box{}))+8
	if err := env.Reserve(min(env.Threads(), tasks)*count, each); err != nil {
		return nil, err
	}
	chosen, err := Scratch[int](env, tasks*(1+s.most)) // for each task a count, and that many boxes
	if err != nil {
		return nil, err
	}
	threads := slices.Repeat([]suppressor{s}, env.Threads())
	if err := env.Try(tasks, Grain(count+32*s.most), func(thread, first, last int) (err error) {
		for task := first; task < last && err == nil; task++ {
			list := chosen[task*(1+s.most):][:1+s.most]
			list[0], err = threads[thread].choose(list[1:], corners[task/classes*count*4:], scores[task*count:][:count])
		}
		return err
	}); err != nil {
		return nil, err
	}

	total := 0
	for task := range tasks {
		total += chosen[task*(1+s.most)]
	}
	rows, err := Scratch[int64](env, 3*total)
	if err != nil {
		return nil, err
	}
	rows = rows[:0]
	for task := range tasks {
		list := chosen[task*(1+s.most):]
		for _, i := range list[1 : 1+list[0]] {
			rows = append(rows, int64(task/classes), int64(task%classes), int64(i))
		}
	}
	return []*value.Value{value.Of(rows, total, 3)}, nil
}

func firstOrZero[T dtype.Native](v *value.Value) (first T) {
	if elems := value.Elems[T](v); len(elems) > 0 {
		first = elems[0]
	}
	return first
}

// A suppressor is one thread's state.
type suppressor struct {
	env     *Env
	order   ordering[float32]
	most    int
	overlap float32
	centred bool

	room     []ranked
	kept     []box
	outlines []uint64 // of the kept boxes
}

// choose writes the boxes that one class keeps to chosen, and returns their number. It seldom
// needs many more than it keeps, so it sorts only the best few, and more when those run out.
func (s *suppressor) choose(chosen []int, corners, scores []float32) (int, error) {
	s.kept, s.outlines = s.kept[:0], s.outlines[:0]
	for seen, k := 0, min(s.most+s.most/2+16, len(scores)); ; seen, k = k, min(8*k, len(scores)) {
		s.room = slices.Grow(s.room[:0], roomToSelect(k, len(scores)))
		best, err := s.order.best(s.env, scores, k, s.room[:roomToSelect(k, len(scores))])
		if err != nil {
			return 0, err
		}
		for _, candidate := range best[seen:] {
			if err := s.env.Stopped(); err != nil {
				return 0, err
			}
			if s.keep(boxOf([4]float32(corners[4*candidate.place:]), s.centred)) {
				if chosen[len(s.kept)-1] = candidate.place; len(s.kept) == s.most {
					return s.most, nil
				}
			}
		}
		if len(best) < k || k == len(scores) {
			return len(s.kept), nil
		}
	}
}

// keep adds b to the kept boxes, unless it overlaps one of them too much.
//
// Most pairs do not touch at all, and one subtraction shows that. An outline packs four rounded
// coordinates into a word, with a guard bit above each. The guard bits survive the subtraction only
// if each side of b reaches the opposite side of the other box.
func (s *suppressor) keep(b box) bool {
	const guards = 0x8000_8000_8000_8000
	reach := outline(b.right, b.bottom, b.left, b.top) | guards
	for i, other := range s.outlines {
		if (reach-other)&guards == guards && s.kept[i].overlap(&b) > s.overlap {
			return false
		}
	}
	s.kept, s.outlines = append(s.kept, b), append(s.outlines, outline(-b.left, -b.top, -b.right, -b.bottom))
	return true
}

// outline keeps the top 15 bits of each ordinal, which never reverses the order of two numbers.
func outline(a, b, c, d float32) uint64 {
	return ordinal(a)>>17<<48 | ordinal(b)>>17<<32 | ordinal(c)>>17<<16 | ordinal(d)>>17
}

// A box has its left and top negated, so that an intersection is the least of each side.
type box struct{ left, top, right, bottom, area float32 }

// boxOf reads two opposite corners, or a centre and two sides.
func boxOf(v [4]float32, centred bool) box {
	b := box{left: -min(v[0], v[2]), top: -min(v[1], v[3]), right: max(v[0], v[2]), bottom: max(v[1], v[3])}
	if centred {
		b = box{left: v[2]/2 - v[0], top: v[3]/2 - v[1], right: v[0] + v[2]/2, bottom: v[1] + v[3]/2}
	}
	// An area is rounded before any sum, so that machines with a fused multiply-add keep the same boxes.
	b.area = float32(max(b.right+b.left, 0) * max(b.bottom+b.top, 0))
	return b
}

// overlap is the intersection over the union, or 0 if there is no intersection.
func (b *box) overlap(c *box) float32 {
	width, height := min(b.right, c.right)+min(b.left, c.left), min(b.bottom, c.bottom)+min(b.top, c.top)
	if !(width > 0 && height > 0) {
		return 0
	}
	shared := float32(width * height)
	return shared / (b.area + c.area - shared)
}
