package runtime

import (
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
)

// Convert returns a copy of a tensor of real numbers or bools with elements of another such type,
// as ONNX's Cast makes them. It is how to make and read the types that Go lacks:
//
//	half, err := Convert(Tensor([]float32{1, 2}, 2), "float16")
//	single, err := Convert(outputs["y"], "float32")
func Convert(v *Value, elem string) (*Value, error) {
	if v == nil {
		return nil, fault.Errorf(ErrInput, "there is no value to convert: it is nil")
	}
	from := v.inner()
	to, _ := dtype.Named(elem)
	isReal := func(t dtype.Type) bool { return t.IsFloat() || t.IsInt() || t == dtype.Bool }
	if err := from.Check(); err != nil {
		return nil, fault.Errorf(ErrInput, "the value %w", err)
	} else if from.Kind != value.Tensor || !isReal(from.Elem) || !isReal(to) {
		return nil, fault.Errorf(ErrInput, "a %v cannot be converted to %q", v, elem)
	} else if from.Where == value.OnDevice {
		return nil, fault.Errorf(ErrInput, "a %v must be downloaded from the GPU to be converted", v)
	} else if err := memory.Obtainable(int64(from.Len()) * int64(to.Size())); err != nil {
		return nil, err
	}
	result := value.New(to, slices.Clone(from.Shape)...)
	for i := range from.Len() {
		to.Store(result.Data, i, to.Cast(from.Elem, from.Elem.Load(from.Data, i)))
	}
	return wrap(result), nil
}
