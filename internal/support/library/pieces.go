package library

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func init() {
	register(table{"SplitToSequence": SplitToSequence, "ConcatFromSequence": ConcatFromSequence})
}

// SplitToSequence takes (tensor, axis, lengths, drop), and gives the pieces of those lengths along
// the axis. With drop they lose that axis, on which each must have length 1.
func SplitToSequence(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(AnyElem, AnyRank), Tensor(dtype.Int64, 0), Tensor(dtype.Int64, 1), Tensor(dtype.Bool, 0)); err != nil {
		return nil, err
	}
	x, lengths, drop := args[0], value.Elems[int64](args[2]), args[3].Data[0] != 0
	axis, err := axisOf(Integer(args[1]), len(x.Shape))
	if err != nil {
		return nil, err
	}
	var total int64
	for _, length := range lengths {
		if length < 0 || length > int64(x.Shape[axis]) || drop && length != 1 {
			return nil, fmt.Errorf("a piece cannot have length %d on an axis of size %d", length, x.Shape[axis])
		}
		total += length
	}
	if total != int64(x.Shape[axis]) {
		return nil, fmt.Errorf("the pieces add up to %d, but the axis has size %d", total, x.Shape[axis])
	}
	if err := cmp.Or(env.Reserve(len(lengths), valueBytes), env.Reserve(x.Len(), elemBytes(x.Elem))); err != nil {
		return nil, err
	}
	pieces := make([]*value.Value, len(lengths))
	for i, length := range lengths {
		pieces[i] = value.New(x.Elem, slices.Concat(x.Shape[:axis], []int{int(length)}, x.Shape[axis+1:])...)
		if drop {
			pieces[i].Shape = slices.Delete(pieces[i].Shape, axis, axis+1)
		}
	}
	return []*value.Value{{Kind: value.Sequence, Elem: x.Elem, Items: pieces}}, interleave(env, x, pieces, axis, false)
}

// ConcatFromSequence takes (sequence, axis, stack), and joins the tensors along the axis. With
// stack, that is a new axis.
func ConcatFromSequence(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Operand{Kind: value.Sequence}, Tensor(dtype.Int64, 0), Tensor(dtype.Bool, 0)); err != nil {
		return nil, err
	}
	pieces, added := args[0].Items, int(min(args[2].Data[0], 1))
	if len(pieces) == 0 {
		return nil, errors.New("the sequence is empty")
	}
	first := pieces[0]
	axis, err := axisOf(Integer(args[1]), len(first.Shape)+added)
	if err != nil {
		return nil, err
	}
	// As in Concat, a piece that adds nothing may have any other dims.
	addsNothing := func(piece *value.Value) bool {
		return added == 0 && len(piece.Shape) == len(first.Shape) && piece.Shape[axis] == 0
	}
	first = pieces[max(slices.IndexFunc(pieces, func(piece *value.Value) bool { return !addsNothing(piece) }), 0)]
	before, after, total := first.Shape[:axis], first.Shape[axis+1-added:], added*len(pieces)
	for i, piece := range pieces {
		if addsNothing(piece) {
			continue
		}
		if piece.Kind != value.Tensor || piece.Elem != first.Elem || len(piece.Shape) != len(first.Shape) ||
			!slices.Equal(piece.Shape[:axis], before) || !slices.Equal(piece.Shape[axis+1-added:], after) {
			return nil, fmt.Errorf("item %d is %v%v, which cannot join %v%v on axis %d", i, piece.Elem, piece.Shape, first.Elem, first.Shape, axis)
		}
		if added == 0 {
			total += piece.Shape[axis]
		}
	}
	out, err := env.Result(first.Elem, slices.Concat(before, []int{total}, after)...)
	if err != nil {
		return nil, err
	}
	return []*value.Value{out}, interleave(env, out, pieces, axis, true)
}

func axisOf(axis, rank int) (int, error) {
	if axis < -rank || axis >= rank {
		return 0, fmt.Errorf("axis %d is out of range for rank %d", axis, rank)
	}
	return (axis + rank) % rank, nil
}

// interleave copies between a tensor and the pieces that make it up along axis: into it with join.
func interleave(env *Env, whole *value.Value, pieces []*value.Value, axis int, join bool) error {
	rows := (&value.Value{Shape: whole.Shape[:axis]}).Len()
	var bytesAt, stringsAt int
	for _, piece := range pieces {
		if err := env.Stopped(); err != nil {
			return err
		}
		bytesAt += copyColumns(whole.Data, piece.Data, rows, bytesAt, join)
		stringsAt += copyColumns(whole.Strings, piece.Strings, rows, stringsAt, join)
	}
	return nil
}

// copyColumns copies between a piece and the columns of whole from start on, and returns its width.
func copyColumns[T any](whole, piece []T, rows, start int, join bool) int {
	if len(piece) == 0 {
		return 0
	}
	width, pitch := len(piece)/rows, len(whole)/rows
	for row := range rows {
		to, from := piece[row*width:][:width], whole[row*pitch+start:][:width]
		if join {
			to, from = from, to
		}
		copy(to, from)
	}
	return width
}
