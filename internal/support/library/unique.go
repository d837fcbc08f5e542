package library

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func init() { register(table{"Unique": Unique}) }

// Unique takes (matrix, sorted), and groups its equal rows: in ascending order, or else as they
// first appear. It gives the first row of each group, the group of each row, and the size of each group.
func Unique(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(AnyElem, 2), Tensor(dtype.Bool, 0)); err != nil {
		return nil, err
	}
	x := args[0]
	inverse, err := env.Result(dtype.Int64, x.Shape[0])
	if err != nil {
		return nil, err
	}
	var groups [][]int
	switch {
	case x.Elem == dtype.String:
		groups = equalRows(x.Strings, x.Shape[0], x.Shape[1])
	case x.Elem == dtype.Bool || x.Elem.IsNumber():
		groups = equalRows(ordinals(nil, x, 0, x.Len()), x.Shape[0], x.Shape[1])
	default:
		return nil, fmt.Errorf("it cannot order elements of type %v", x.Elem)
	}
	if args[1].Data[0] == 0 {
		slices.SortFunc(groups, func(a, b []int) int { return a[0] - b[0] })
	}
	first, counts := make([]int64, len(groups)), make([]int64, len(groups))
	for g, rows := range groups {
		first[g], counts[g] = int64(rows[0]), int64(len(rows))
		for _, row := range rows {
			value.Elems[int64](inverse)[row] = int64(g)
		}
	}
	return []*value.Value{value.Of(first, len(groups)), inverse, value.Of(counts, len(groups))}, nil
}

// equalRows returns the numbers of the rows that are equal, for each distinct row in ascending order.
func equalRows[T cmp.Ordered](matrix []T, rows, width int) (groups [][]int) {
	compare := func(a, b int) int { return slices.Compare(matrix[a*width:][:width], matrix[b*width:][:width]) }
	order := make([]int, rows)
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(compare(a, b), a-b) })
	for start, end := 0, 1; end <= rows; end++ {
		if end == rows || compare(order[start], order[end]) != 0 {
			groups, start = append(groups, order[start:end]), end
		}
	}
	return groups
}
