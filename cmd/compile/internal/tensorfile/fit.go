package tensorfile

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/value"
)

// fit finds the shape of type t that a table stands for. A row is the last few axes, whole; and one
// row or one column may also be all of a tensor with nothing to repeat.
func fit(rows, columns int, t graph.Type) ([]int, error) {
	table := fmt.Sprintf("a table of %d rows by %d columns", rows, columns)
	if t.Kind != value.Tensor {
		return nil, fmt.Errorf("%s cannot be a %v", table, t)
	}
	shape, fixed, open := make([]int, len(t.Shape)), 1, []int(nil)
	for axis, d := range t.Shape {
		if n, ok := d.Const(); ok {
			shape[axis], fixed = int(n), fixed*int(n)
		} else {
			open = append(open, axis)
		}
	}
	switch {
	case t.AnyRank, len(open) == 2 && len(shape) == 2:
		return []int{rows, columns}, nil
	case len(open) > 1:
		return nil, fmt.Errorf("%s could be %v in several ways; fix all its dims but one with --dim", table, t)
	}
	total, repeats := rows*columns, 1
	if len(open) == 1 && fixed > 0 {
		repeats = total / fixed
		shape[open[0]] = repeats
	}
	if fixed*repeats == total {
		if (rows == 1 || columns == 1) && (repeats == 1 || fixed == 1) {
			return shape, nil
		}
		length := 1
		for _, n := range slices.Backward(shape[min(1, len(shape)):]) {
			if length *= n; length == columns {
				return shape, nil
			}
		}
	}
	return nil, fmt.Errorf("%s does not fit %v", table, t)
}
