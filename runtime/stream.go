package runtime

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/value"
)

// Stream is a session that keeps some outputs, and feeds them to the next run: a decoder's keys
// and values, or the state of a recurrent net. On the CPU, one that the model only extends with
// Concat grows where it is, so a step copies what is new and nothing else. On a GPU, what it keeps
// stays on the device.
type Stream struct {
	session *Session
	links   []*link
	in, out Values
}

type link struct {
	input, output int // ports
	kept, next    *Value
	empty         bool
	room          room // how kept lies in memory
}

// NewStream returns a stream of m. links has an output's name for each input that it feeds.
func (m *Model) NewStream(links map[string]string) (*Stream, error) {
	s := &Stream{session: m.NewSession(), in: Values{}, out: Values{}}
	for _, input := range slices.Sorted(maps.Keys(links)) {
		l := &link{input: portNamed(m.inputs, input), output: portNamed(m.outputs, links[input]), kept: &Value{}, next: &Value{}, empty: true}
		switch {
		case l.input < 0:
			return nil, fmt.Errorf("the model has no input %q", input)
		case l.output < 0:
			return nil, fmt.Errorf("the model has no output %q", links[input])
		case !m.inputs[l.input].Type.IsPlain():
			return nil, fmt.Errorf("input %q is %v, but a stream keeps only tensors of numbers whose rank is known", input, m.inputs[l.input].Type)
		case slices.ContainsFunc(s.links, func(other *link) bool { return other.output == l.output }):
			return nil, fmt.Errorf("output %q is linked twice", links[input])
		}
		s.links = append(s.links, l)
	}
	s.session.runnerFor = s.runner
	return s, nil
}

func portNamed(ports []specialise.Port, name string) int {
	return slices.IndexFunc(ports, func(p specialise.Port) bool { return p.Name == name })
}

// Reset forgets what s keeps.
func (s *Stream) Reset() {
	for _, l := range s.links {
		l.empty = true
	}
}

// Run is Session.Run, without the linked inputs and outputs. A linked input that is given replaces
// what s keeps. At the first run, one that is not starts as zeros, with size 0 in each dim that no
// other input has. After an error, s keeps what it was fed.
func (s *Stream) Run(ctx context.Context, inputs, outputs Values) error {
	if outputs == nil {
		return errNoOutputs
	}
	m := s.session.model
	clear(s.in)
	clear(s.out)
	maps.Copy(s.in, inputs)
	maps.Copy(s.out, outputs)
	for _, l := range s.links {
		name := m.inputs[l.input].Name
		if given := inputs[name]; given != nil {
			if err := given.inner().Check(); err != nil {
				return fmt.Errorf("input %q %w", name, err)
			} else if given.inner().Where == value.OnDevice {
				return fmt.Errorf("input %q is on the GPU, but a stream starts from a value on the host", name)
			}
			l.kept, l.room, l.empty = wrap(given.inner().Clone()), room{}, false
		}
		s.in[name], s.out[m.outputs[l.output].Name] = l.kept, l.next
	}
	for _, l := range s.links {
		if l.empty {
			if err := s.start(l); err != nil {
				return err
			}
		}
	}
	if err := s.session.Run(ctx, s.in, s.out); err != nil {
		return err
	}
	for _, l := range s.links {
		l.kept, l.next, l.empty = l.next, l.kept, false
		delete(s.out, m.outputs[l.output].Name)
	}
	maps.Copy(outputs, s.out)
	return nil
}

// start makes the zeros with which a link begins.
func (s *Stream) start(l *link) error {
	m := s.session.model
	port, sizes := m.inputs[l.input], map[dim.Expr]int{}
	for i, other := range m.inputs {
		unstarted := slices.ContainsFunc(s.links, func(l *link) bool { return l.input == i && l.empty })
		if v := s.in[other.Name]; v != nil && !unstarted && len(v.inner().Shape) == other.Type.Rank() {
			for axis, d := range other.Type.Shape {
				sizes[d] = v.inner().Shape[axis]
			}
		}
	}
	var shape []int
	for _, d := range port.Type.Shape {
		if n, fixed := d.Const(); fixed {
			sizes[d] = int(n)
		}
		shape = append(shape, sizes[d])
	}
	if n, err := value.Count(shape); err != nil || int64(n*port.Type.Elem.Size()) > m.programs.settings.MemoryLimit {
		return fmt.Errorf("input %q would start with shape %v, which is past the memory limit", port.Name, shape)
	}
	*l.kept.inner(), l.room = *value.New(port.Type.Elem, shape...), room{}
	return nil
}
