package onnxpb

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/value"
)

// maxDense is the most elements that a sparse tensor may stand for, since a few bytes of a file
// can claim any shape. It is 512 MiB of float32, and more than GPT-2's embedding table.
const maxDense = 1 << 27

// densify returns the value of a sparse tensor of n elements.
func (t *Tensor) densify(n int, external opener) (*value.Value, error) {
	if n > maxDense {
		return nil, fault.Errorf(fault.ErrLimit, "it is sparse with shape %v, which is over the limit of %d elements", t.Shape, maxDense)
	}
	values, err := t.Sparse.Values.decode(external)
	if err != nil {
		return nil, fmt.Errorf("in its values, %w", err)
	}
	indices, err := t.Sparse.Indices.decode(external)
	if err != nil {
		return nil, fmt.Errorf("in its indices, %w", err)
	}
	extents := t.Shape
	if len(indices.Shape) == 1 {
		extents = []int{n}
	}
	if !indices.Elem.IsSigned() || indices.Len() != values.Len()*len(extents) {
		return nil, fmt.Errorf("indices of %v%v do not place %d values in shape %v", indices.Elem, indices.Shape, values.Len(), t.Shape)
	}
	dense, coordinates := value.New(values.Elem, slices.Clone(t.Shape)...), widen(indices)
	for i := range values.Len() {
		position := 0
		for axis, extent := range extents {
			c := coordinates[i*len(extents)+axis]
			if c < 0 || c >= int64(extent) {
				return nil, fmt.Errorf("its index %d is outside shape %v", c, t.Shape)
			}
			position = position*extent + int(c)
		}
		copyElem(dense, position, values, i)
	}
	return dense, nil
}

func copyElem(dst *value.Value, to int, src *value.Value, from int) {
	if size := src.Elem.Size(); src.Elem == dtype.String {
		dst.Strings[to] = src.Strings[from]
	} else {
		copy(dst.Data[to*size:], src.Data[from*size:][:size])
	}
}

// widen returns the elements of a tensor of integers.
func widen(v *value.Value) []int64 {
	ns, size := make([]int64, v.Len()), v.Elem.Size()
	for i := range ns {
		var word [8]byte
		copy(word[:], v.Data[i*size:][:size])
		ns[i] = int64(binary.LittleEndian.Uint64(word[:]))
		if spare := 64 - 8*size; v.Elem.IsSigned() {
			ns[i] = ns[i] << spare >> spare
		}
	}
	return ns
}
