package runner

import (
	"maps"
	"slices"
	"sync/atomic"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
)

// Stream keeps some outputs of a run, and feeds them to the next. Its session calls Feed before a
// run and Keep after one that has succeeded, with values by port.
type Stream struct {
	Links []*Link

	ports []Port
	limit int64
	reset atomic.Bool
}

// Link leads an output to an input.
type Link struct {
	Input, Output int // ports
	Kept          *value.Value
	Spacing       Spacing // how Kept lies in memory
	Damaged       bool    // a run failed that may have moved some of its rows

	next  *value.Value // memory for the output
	empty bool
}

// Spacing says that a tensor has the strides of one with Capacity along Axis. With no capacity it is dense.
type Spacing struct{ Axis, Capacity int }

// NewStream returns a stream of a model. links has an output's name for each input that it feeds.
func (e *Engine) NewStream(inputs []Port, outputs []string, links map[string]string) (*Stream, error) {
	s := &Stream{ports: inputs, limit: e.limit}
	for _, name := range slices.Sorted(maps.Keys(links)) {
		input, output := slices.IndexFunc(inputs, func(p Port) bool { return p.Name == name }), slices.Index(outputs, links[name])
		switch {
		case input < 0:
			return nil, fault.Errorf(fault.ErrInput, "the model has no input %q", name)
		case output < 0:
			return nil, fault.Errorf(fault.ErrInput, "the model has no output %q", links[name])
		case s.Takes(output):
			return nil, fault.Errorf(fault.ErrInput, "output %q is linked twice", links[name])
		}
		if t := &inputs[input].Type; t.Kind != value.Tensor || t.AnyRank || t.Elem == dtype.String {
			return nil, fault.Input(name, "is %s, but a stream keeps only tensors of numbers whose rank is known", t.Text)
		}
		s.Links = append(s.Links, &Link{Input: input, Output: output, Kept: new(value.Value), next: new(value.Value), empty: true})
	}
	return s, nil
}

// Takes reports whether an output is linked.
func (s *Stream) Takes(output int) bool {
	return slices.ContainsFunc(s.Links, func(l *Link) bool { return l.Output == output })
}

// Reset makes the next run start afresh. Any goroutine may call it.
func (s *Stream) Reset() { s.reset.Store(true) }

// Feed fills in the linked inputs, and the memory that the linked outputs may use. A linked input
// that is given, and so not nil, replaces what s keeps.
func (s *Stream) Feed(inputs, lent []*value.Value) error {
	reset := s.reset.Swap(false)
	for _, l := range s.Links {
		l.empty = l.empty || reset
	}
	for _, l := range s.Links {
		if given, port := inputs[l.Input], &s.ports[l.Input]; given != nil {
			if err := port.Check(given); err != nil {
				return err
			} else if given.Where == value.OnDevice {
				return fault.Input(port.Name, "is on the GPU, but a stream starts from a value on the host")
			}
			l.Kept, l.Spacing, l.empty = given.Clone(), Spacing{}, false
		} else if l.Damaged && !l.empty {
			return fault.Input(port.Name, "is a sliding cache that a failed run left half updated: give it again, or reset the stream")
		}
		l.Damaged = false
		if lent[l.Output] = l.next; !l.empty {
			inputs[l.Input] = l.Kept
		}
	}
	for _, l := range s.Links {
		if l.empty {
			if err := s.start(l, inputs); err != nil {
				return err
			}
		}
	}
	for _, l := range s.Links {
		inputs[l.Input] = l.Kept
	}
	return nil
}

// start makes the zeros with which a link begins: size 0 in each dim that no other input has.
func (s *Stream) start(l *Link, inputs []*value.Value) error {
	known := map[string]int{}
	for i, v := range inputs {
		if v != nil && len(v.Shape) == len(s.ports[i].Dims) {
			for axis, d := range s.ports[i].Dims {
				known[d] = v.Shape[axis]
			}
		}
	}
	port := &s.ports[l.Input]
	shape := make([]int, len(port.Dims))
	for axis, d := range port.Dims {
		if shape[axis] = known[d]; port.Type.Shape[axis] >= 0 {
			shape[axis] = int(port.Type.Shape[axis])
		}
	}
	n, err := value.Count(shape)
	if err != nil || int64(n*port.Type.Elem.Size()) > s.limit {
		return fault.Errorf(fault.ErrLimit, "input %q would start with shape %v, which is past the memory limit", port.Name, shape)
	}
	l.Kept, l.Spacing = value.New(port.Type.Elem, shape...), Spacing{}
	return nil
}

// Keep takes the linked outputs of a run.
func (s *Stream) Keep(outputs []*value.Value) {
	for _, l := range s.Links {
		l.next.Become(outputs[l.Output])
		l.Kept, l.next, l.empty = l.next, l.Kept, false
	}
}

// Space lays out what l keeps as to says.
func (l *Link) Space(to Spacing) {
	from, v := l.Spacing, l.Kept
	if from == to {
		return
	}
	if from.Capacity > 0 && to.Capacity > 0 && from.Axis != to.Axis {
		l.Space(Spacing{})
		from = l.Spacing
	}
	axis := max(from.Axis, to.Axis)
	inner := v.Elem.Size() * (&value.Value{Shape: v.Shape[axis+1:]}).Len()
	rows, length := (&value.Value{Shape: v.Shape[:axis]}).Len(), v.Shape[axis]*inner
	old, step, oldStep := v.Data[:cap(v.Data)], max(to.Capacity*inner, length), max(from.Capacity*inner, length)
	moved := memory.Aligned(rows * step)
	for row := range rows {
		copy(moved[row*step:][:length], old[row*oldStep:])
	}
	v.Data, l.Spacing = moved[:len(v.Data)], to
}
