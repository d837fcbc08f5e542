package library

import (
	"cmp"
	"fmt"
	"slices"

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
	numbers, scores, least := value.Elems[float32](args[0]), value.Elems[float32](args[1]), value.Elems[float32](args[4])
	most, overlap, centred := firstOrZero[int64](args[2]), firstOrZero[float32](args[3]), firstOrZero[uint8](args[5]) != 0
	if !(overlap >= 0 && overlap <= 1) {
		return nil, fmt.Errorf("its iou_threshold is %v, but must be from 0 to 1", overlap)
	}
	classes, count := args[1].Shape[1], args[1].Shape[2]
	var rows []int64
	var candidates []int
	var kept []box
	for row := 0; row*count < len(scores); row++ {
		image, score := row/classes, scores[row*count:][:count]
		candidates, kept = candidates[:0], kept[:0]
		for i, s := range score {
			if len(least) == 0 || s > least[0] {
				candidates = append(candidates, i)
			}
		}
		slices.SortFunc(candidates, func(a, b int) int { return cmp.Or(cmp.Compare(score[b], score[a]), a-b) })
		for _, i := range candidates {
			if int64(len(kept)) >= most {
				break
			}
			b := boxOf([4]float32(numbers[(image*count+i)*4:]), centred)
			if !slices.ContainsFunc(kept, func(k box) bool { return k.overlap(b) > overlap }) {
				kept, rows = append(kept, b), append(rows, int64(image), int64(row%classes), int64(i))
			}
		}
	}
	return []*value.Value{value.Of(rows, len(rows)/3, 3)}, nil
}

func firstOrZero[T dtype.Native](v *value.Value) (first T) {
	if elems := value.Elems[T](v); len(elems) > 0 {
		first = elems[0]
	}
	return first
}

type box struct{ left, top, right, bottom float32 }

// boxOf reads two opposite corners, or a centre and two sides.
func boxOf(v [4]float32, centred bool) box {
	if centred {
		return box{v[0] - v[2]/2, v[1] - v[3]/2, v[0] + v[2]/2, v[1] + v[3]/2}
	}
	return box{min(v[0], v[2]), min(v[1], v[3]), max(v[0], v[2]), max(v[1], v[3])}
}

// area is rounded before any sum, so that machines with a fused multiply-add keep the same boxes.
func (b box) area() float32 { return float32(max(b.right-b.left, 0) * max(b.bottom-b.top, 0)) }

// overlap is the intersection over the union. It is NaN for two empty boxes.
func (b box) overlap(c box) float32 {
	shared := box{max(b.left, c.left), max(b.top, c.top), min(b.right, c.right), min(b.bottom, c.bottom)}.area()
	return shared / (b.area() + c.area() - shared)
}
