package runner

import (
	"cmp"

	"github.com/smelt/smelt/internal/support/value"
)

// Lay is l.Space(to) in the memory where r's kernels work. On a GPU the bytes of l.Kept then include the
// room to spare.
func (r *Runner) Lay(l *Link, to Spacing) error {
	if r.Keep == nil {
		l.Space(to)
		return nil
	}
	l.next.Device = value.Span{} // it may be the cache's own memory
	from, v := l.Spacing, l.Kept
	if from == to && v.Where == value.OnDevice {
		return nil
	} else if from.Capacity > 0 && to.Capacity > 0 && from.Axis != to.Axis {
		if err := r.Lay(l, Spacing{}); err != nil {
			return err
		}
		from = l.Spacing
	}
	rows, length, oldStep, step := rowsOf(v, from, to)
	moved := value.Value{Elem: v.Elem, Shape: v.Shape}
	if err := r.device.Alloc(&moved, int64(rows)*int64(step), true); err != nil {
		return err
	}
	r.device.Slice(&moved, &moved, 0, int64(rows)*int64(step))
	var err error
	for row := 0; row < rows && length > 0 && err == nil; row++ {
		var source, target value.Value
		if r.device.Slice(&target, &moved, int64(row*step), int64(length)); v.Where == value.OnDevice {
			r.device.Slice(&source, v, int64(row*oldStep), int64(length))
		} else {
			source.Data = v.Data[row*oldStep : row*oldStep+length]
		}
		err = r.device.Copy(&target, &source)
	}
	if failure := r.device.Wait(); err != nil || failure != nil {
		r.device.Free(&moved)
		return cmp.Or(err, failure)
	}
	if v.Where == value.OnDevice {
		r.device.Free(v)
	}
	*v, l.Spacing = moved, to
	return nil
}

// rowsOf sees v as rows that lie at even steps in two spacings, and gives their lengths and steps in bytes.
func rowsOf(v *value.Value, from, to Spacing) (rows, length, fromStep, toStep int) {
	shape, axis := v.Shape, max(from.Axis, to.Axis)
	if len(shape) == 0 {
		shape = []int{1}
	}
	inner := v.Elem.Size() * (&value.Value{Shape: shape[axis+1:]}).Len()
	rows, length = (&value.Value{Shape: shape[:axis]}).Len(), shape[axis]*inner
	return rows, length, max(from.Capacity*inner, length), max(to.Capacity*inner, length)
}
