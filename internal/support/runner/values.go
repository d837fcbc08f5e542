package runner

import (
	"fmt"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/sizes"
	"github.com/smelt/smelt/internal/support/value"
)

// receive puts values in their buffers, and gives new symbols the sizes of their dims.
func (f *Frame) receive(incoming []Incoming, values []*value.Value) error {
	for i := range incoming {
		in, v := &incoming[i], values[i]
		if in.Type != nil {
			if err := in.Type.Admits(v); err != nil {
				return fmt.Errorf("%s %w", in.Label, err)
			}
		}
		for _, b := range in.Binds {
			if int64(v.Shape[b.Axis]) > sizes.Largest {
				return fault.Errorf(fault.ErrLimit, "%s has shape %v, which is too large", in.Label, v.Shape)
			}
			f.set(b.Symbol, int64(v.Shape[b.Axis]))
		}
		f.buffers[in.Buffer] = *v
	}
	return nil
}

// view returns o as a value, which it may make in header.
func (f *Frame) view(o *Operand, header *value.Value) *value.Value {
	buffer := &f.buffers[o.Buffer]
	if o.Elem == dtype.Invalid {
		return buffer
	}
	header.Elem, header.Shape, header.Data = o.Elem, f.shape(header.Shape, o.Shape), nil
	header.Where, header.Device = buffer.Where, buffer.Device
	if header.Device.Bytes = f.sizes[o.Bytes]; buffer.Where != value.OnDevice {
		header.Data = buffer.Data[:f.sizes[o.Bytes]]
	}
	return header
}

// storedBytes is the size of v's elements, on whichever side they are.
func storedBytes(v *value.Value) int64 {
	if v.Where == value.OnDevice {
		return v.Device.Bytes
	}
	return int64(len(v.Data))
}

// assign copies a value into memory that to already has, where it can. Elements on the GPU stay
// there if they may. Containers share their items, which nothing changes.
func (r *Runner) assign(to, from *value.Value, a *account, by owner, mayStay bool) error {
	inPlace := from.Where == value.OnHost && to.Where == value.OnHost && len(from.Data) > 0 && len(from.Data) == len(to.Data) && &from.Data[0] == &to.Data[0]
	if !inPlace {
		if err := r.copyElements(to, from, a, by, mayStay); err != nil {
			return err
		}
	}
	to.Kind, to.Elem, to.Items = from.Kind, from.Elem, from.Items
	to.Shape, to.Strings = append(to.Shape[:0], from.Shape...), append(to.Strings[:0], from.Strings...)
	return nil
}

func (r *Runner) copyElements(to, from *value.Value, a *account, by owner, mayStay bool) error {
	side, bytes := r.host, storedBytes(from)
	if from.Where == value.OnDevice && mayStay {
		side = r.device
	}
	if err := r.charge(a, bytes+int64(len(from.Strings))*stringHeader, by); err != nil {
		return err
	}
	if err := r.resize(side, to, bytes, by); err != nil {
		return err
	}
	err := r.device.Copy(to, from)
	if from.Where == value.OnBoth && to.Device == from.Device && by == byRunner {
		to.Where = value.OnBoth // a loop that carries what it also stacks need not upload that again
	}
	return err
}
