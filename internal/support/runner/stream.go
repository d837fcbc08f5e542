package runner

import (
	"maps"
	"runtime/debug"
	"slices"
	"sync"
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
	// Download must be set where a run leaves the linked outputs on a GPU.
	Download func(*value.Value) (*value.Value, error)

	inputs, outputs []Port
	decoder         *decoder // or nil
	limit           int64
	reset           atomic.Bool
}

// Turns lets several goroutines look into one stream between its runs, as when all fork a shared prompt.
type Turns struct{ mutex sync.Mutex }

// Between calls f, unless a run holds guard.
func (t *Turns) Between(guard *Guard, f func() error) (err error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if err := guard.Enter(); err != nil {
		return err
	}
	defer guard.Leave()
	defer fault.Contain(&err, debug.SetPanicOnFault(true))
	return f()
}

// Link leads an output to an input.
type Link struct {
	Input, Output int // ports
	Kept          *value.Value
	Spacing       Spacing // how Kept lies in memory
	Damaged       bool    // a run failed that may have moved some of its rows

	next  *value.Value // memory for the output
	empty bool

	// These are for a decoder.
	ofEncoder bool
	timeAxes  uint64 // a bit for each axis that has grown by one row for every token
}

// Spacing says that a tensor has the strides of one with Capacity along Axis. With no capacity it is dense.
type Spacing struct{ Axis, Capacity int }

// NewStream returns a stream of a model. links has an output's name for each input that it feeds.
func (e *Engine) NewStream(inputs, outputs []Port, links map[string]string) (*Stream, error) {
	s := &Stream{inputs: inputs, outputs: outputs, limit: e.limit}
	for _, name := range slices.Sorted(maps.Keys(links)) {
		input, output := portNamed(inputs, name), portNamed(outputs, links[name])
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

// settle carries out a Reset.
func (s *Stream) settle() {
	if !s.reset.Swap(false) {
		return
	}
	for _, l := range s.Links {
		l.empty, l.Damaged = true, false
	}
	if s.decoder != nil {
		s.decoder.position = 0
	}
}

// Feed fills in the linked inputs, and the memory that the linked outputs may use. A linked input
// that is given, and so not nil, replaces what s keeps.
func (s *Stream) Feed(inputs, lent []*value.Value) error {
	s.settle()
	for _, l := range s.Links {
		if given, port := inputs[l.Input], &s.inputs[l.Input]; given != nil {
			if err := port.Check(given); err != nil {
				return err
			} else if given.Where == value.OnDevice {
				return fault.Input(port.Name, "is on the GPU, but a stream starts from a value on the host")
			}
			l.begin(given.Clone())
			l.empty = false
			if s.decoder != nil {
				s.decoder.resume(l, port)
			}
		} else if l.Damaged && !l.empty {
			return s.damage(l)
		}
		l.Damaged = false
		if lent[l.Output] = l.next; !l.empty {
			inputs[l.Input] = l.Kept
		}
	}
	if s.decoder != nil {
		if err := s.decoder.feed(s, inputs); err != nil {
			return err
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

// start makes the zeros with which a link begins.
func (s *Stream) start(l *Link, inputs []*value.Value) error {
	named, tied := map[string]int{}, map[int]int{}
	for i, v := range inputs {
		if port := &s.inputs[i]; v != nil && len(v.Shape) == len(port.Dims) {
			for axis, d := range port.Dims {
				named[d] = v.Shape[axis]
			}
			for axis, tie := range port.Ties {
				tied[tie.Group] = max(tied[tie.Group], v.Shape[axis]) // the others may be 1, and broadcast
			}
		}
	}
	port, next := &s.inputs[l.Input], s.outputs[l.Output].Dims
	shape := make([]int, len(port.Dims))
	for axis, d := range port.Dims {
		var tie Tie
		if port.Ties != nil {
			tie = port.Ties[axis]
		}
		if port.Type.Shape[axis] >= 0 {
			shape[axis] = int(port.Type.Shape[axis])
		} else if size, ok := named[d]; ok {
			shape[axis] = size
		} else if size, ok := tied[tie.Group]; ok && tie.Group != 0 {
			shape[axis] = size
		} else if shape[axis] = tie.Size; tie.Size == 0 && port.Ties != nil && axis < len(next) && next[axis] == d {
			return fault.Input(port.Name, "is %s, and the model neither says how large %s is nor lets it grow: give this input at the first run", port.Type.Text, d)
		}
	}
	n, err := value.Count(shape)
	if err != nil || int64(n*port.Type.Elem.Size()) > s.limit {
		return fault.Errorf(fault.ErrLimit, "input %q would start with shape %v, which is past the memory limit", port.Name, shape)
	}
	l.begin(value.New(port.Type.Elem, shape...))
	return nil
}

// begin makes l keep v. If that is an empty cache, it takes the room that the last one had.
func (l *Link) begin(v *value.Value) {
	old, axis := l.Kept, l.Spacing.Axis
	if l.Spacing.Capacity > 0 && old.Where == value.OnHost && old.Elem == v.Elem && len(old.Shape) == len(v.Shape) {
		if old.Shape[axis] = 0; slices.Equal(old.Shape, v.Shape) {
			old.Data = old.Data[:0]
			return
		}
	}
	l.Kept, l.Spacing = v, Spacing{}
}

// Keep takes the linked outputs of a run.
func (s *Stream) Keep(outputs []*value.Value) {
	if s.decoder != nil {
		s.decoder.advance(s.Links, outputs)
	}
	for _, l := range s.Links {
		// A merged decoder computes the encoder's keys and values once, and later gives empty tensors for them.
		if l.next.Become(outputs[l.Output]); !l.ofEncoder || l.empty || l.next.Len() > 0 {
			l.Kept, l.next, l.empty = l.next, l.Kept, false
		}
	}
}

// Fork returns a stream that has a copy of all that s keeps.
func (s *Stream) Fork() (*Stream, error) {
	s.settle()
	fork := &Stream{Download: s.Download, inputs: s.inputs, outputs: s.outputs, limit: s.limit}
	if s.decoder != nil {
		fork.decoder = s.decoder.fork()
	}
	for _, l := range s.Links {
		copied := *l
		copied.Kept, copied.next = new(value.Value), new(value.Value)
		if fork.Links = append(fork.Links, &copied); l.empty {
			copied.Spacing = Spacing{}
			continue
		}
		kept, err := s.onHost(l)
		if err != nil {
			return nil, err
		}
		copied.Kept = respaced(kept, l.Spacing, l.Spacing)
	}
	return fork, nil
}

// Caches returns a dense copy of each value that s keeps, by the port of its input.
func (s *Stream) Caches() ([]*value.Value, error) {
	s.settle()
	caches := make([]*value.Value, len(s.inputs))
	for _, l := range s.Links {
		if !l.empty {
			kept, err := s.onHost(l)
			if err != nil {
				return nil, err
			}
			caches[l.Input] = respaced(kept, l.Spacing, Spacing{})
		}
	}
	return caches, nil
}

// onHost returns what l keeps, or a copy if that is on a GPU.
func (s *Stream) onHost(l *Link) (*value.Value, error) {
	if l.Damaged {
		return nil, s.damage(l)
	} else if l.Kept.Where == value.OnDevice {
		return s.Download(l.Kept)
	}
	return l.Kept, nil
}

func (s *Stream) damage(l *Link) error {
	return fault.Input(s.inputs[l.Input].Name, "is a sliding cache that a failed run left half updated: give it again, or reset the stream")
}

// Space lays out what l keeps as to says.
func (l *Link) Space(to Spacing) {
	if from := l.Spacing; from.Capacity > 0 && to.Capacity > 0 && from.Axis != to.Axis {
		l.Space(Spacing{})
	}
	if l.Spacing != to {
		l.Kept.Data, l.Spacing = respaced(l.Kept, l.Spacing, to).Data, to
	}
}

// respaced copies v from one spacing to another. If both have a capacity, it is along the same axis.
func respaced(v *value.Value, from, to Spacing) *value.Value {
	old := v.Data[:cap(v.Data)]
	rows, length, oldStep, step := rowsOf(v, from, to)
	memory.Insist(int64(rows) * int64(step))
	moved := memory.Aligned(rows * step)
	for row := range rows {
		copy(moved[row*step:][:length], old[row*oldStep:])
	}
	return &value.Value{Elem: v.Elem, Shape: slices.Clone(v.Shape), Data: moved[:rows*length]}
}
