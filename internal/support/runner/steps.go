package runner

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/support/sizes"
	"github.com/smelt/smelt/internal/support/value"
)

func (l *Launch) run(f *Frame) error {
	if f.sizes[l.Tasks] == 0 {
		return nil
	}
	return f.device.Launch(f, l)
}

// spareOn returns that many bytes on one side, of any contents, for the elements of a buffer.
func (f *Frame) spareOn(side Memory, b Buffer, bytes int64) (*value.Value, error) {
	spare := f.spareFor(b)
	if err := f.charge(&spare.account, bytes, byRunner); err != nil {
		return nil, err
	}
	return &spare.value, f.resize(side, &spare.value, bytes, byRunner)
}

func (s *Fill) run(f *Frame) error {
	to, err := f.spareOn(f.host, s.To, 8*int64(len(s.Values)))
	if err != nil {
		return err
	}
	for i, slot := range s.Values {
		binary.LittleEndian.PutUint64(to.Data[8*i:], uint64(f.sizes[slot]))
	}
	f.buffers[s.To].Where, f.buffers[s.To].Data = value.OnHost, to.Data
	return nil
}

func (s *Bind) run(f *Frame) error {
	for i, symbol := range s.Symbols {
		f.set(symbol, int64(binary.LittleEndian.Uint64(f.buffers[s.From].Data[8*i:])))
	}
	return nil
}

func (s *CheckShape) run(f *Frame) error {
	shape := f.buffers[s.Buffer].Shape
	if slices.EqualFunc(shape, s.Shape, func(size int, slot sizes.Slot) bool { return int64(size) == f.sizes[slot] }) {
		return nil
	}
	return fmt.Errorf("%s has shape %v, but must be %s, here %v", s.Label, shape, s.Type, f.shape(nil, s.Shape))
}

func (s *Upload) run(f *Frame) error {
	v := &f.buffers[s.Buffer]
	if v.Where != value.OnHost {
		return nil
	}
	to, err := f.mirror(f.device, s.Buffer)
	if err == nil {
		v.Where, v.Device = value.OnBoth, to.Device
	}
	return err
}

func (s *Download) run(f *Frame) error {
	v := &f.buffers[s.Buffer]
	if v.Where != value.OnDevice {
		return nil
	}
	to, err := f.mirror(f.host, s.Buffer)
	if err == nil {
		v.Where, v.Data = value.OnBoth, to.Data
	}
	return err
}

// mirror returns a copy of a buffer's elements on the other side.
func (f *Frame) mirror(side Memory, b Buffer) (*value.Value, error) {
	to, err := f.spareOn(side, b, storedBytes(&f.buffers[b]))
	if err != nil {
		return nil, err
	}
	return to, f.device.Copy(to, &f.buffers[b])
}
