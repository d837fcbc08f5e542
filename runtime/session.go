package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync/atomic"

	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/clock"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/runner"
	"github.com/smelt/smelt/internal/support/value"
)

var errNoOutputs = errors.New("the map for the outputs is nil")

// Session runs a model for one goroutine at a time, on memory that it keeps from run to run. Once
// warm it allocates nothing, unless the model has strings, containers or library calls.
type Session struct {
	owner    *Model // which stays open while s is in use
	model    *model
	guard    runner.Guard
	stream   *runner.Stream // nil unless s serves a Stream
	program  *program
	instance instance

	// These are for the run in progress.
	until       untilClosed
	given, lent []*value.Value // by port, with nil where the caller has nothing
	in, out     []*value.Value // as the program takes them
}

func (m *model) newSession() *Session {
	return &Session{model: m, given: make([]*value.Value, len(m.inputs)), lent: make([]*value.Value, len(m.outputs)), out: value.Blanks(len(m.outputs))}
}

// Run computes the outputs into the map. A tensor that is there already is overwritten, and its
// memory used again if it is of the right type, large enough, and no input's. So passing the same
// map each time saves all allocation. After an error the outputs' elements are undefined.
//
// While one goroutine runs s, another gets ErrInUse.
func (s *Session) Run(ctx context.Context, inputs, outputs Values) error {
	if err := s.guard.Enter(); err != nil {
		return err
	}
	defer s.guard.Leave()
	return s.run(ctx, inputs, outputs)
}

func (s *Session) run(ctx context.Context, inputs, outputs Values) (err error) {
	m, start := s.model, clock.Now()
	if !m.life.TryRLock() { // RLock would wait with Close for the other runs, of which one may be our caller
		m.counters.count(0, ErrClosed)
		return ErrClosed
	}
	defer func() {
		s.forget()
		m.life.RUnlock()
		m.counters.count(clock.Now()-start, err)
	}()
	defer fault.Contain(&err, debug.SetPanicOnFault(true))
	if s.until = (untilClosed{ctx, &m.closed}); s.until.Err() != nil {
		return s.until.Err()
	} else if outputs == nil {
		return errNoOutputs
	}
	if err := s.gather(inputs, outputs); err != nil {
		return err
	}
	clash := slices.IndexFunc(m.twins, func(t twin) bool { return t.differs(s.given) })
	if err := s.compute(&s.until, clash >= 0); err != nil {
		return s.blame(err, clash)
	}
	s.deliver(outputs)
	return nil
}

// blame sorts the error of a run. If the inputs contradict a pair of twins, that is its likely cause.
func (s *Session) blame(err error, clash int) error {
	m := s.model
	if err = fault.Default(ErrInput, err); clash < 0 || !errors.Is(err, ErrInput) {
		return err
	}
	t := m.twins[clash]
	return &Error{Kind: ErrInput, Input: m.inputs[t.second.input].Name, Err: fmt.Errorf("%s: %w", t.explain(m.inputs, s.given), err)}
}

// untilClosed is the context of a run. It lets Close stop one, and costs no allocation or lock.
type untilClosed struct {
	context.Context
	closed *atomic.Bool
}

func (c *untilClosed) Err() error {
	if c.closed.Load() {
		return ErrClosed
	}
	return c.Context.Err()
}

// gather puts the caller's values in the order of the ports, and checks the inputs.
func (s *Session) gather(inputs, outputs Values) error {
	m, found := s.model, 0
	for i := range m.inputs {
		v, named := inputs[m.inputs[i].Name]
		if named {
			found++
		}
		if v != nil {
			s.given[i] = v.inner()
			if err := m.check(i, s.given[i]); err != nil {
				return err
			}
		}
	}
	if found < len(inputs) {
		return unknownInput(m.inputs, inputs)
	}
	for i := range m.outputs {
		if v := outputs[m.outputs[i].Name]; v != nil {
			s.lent[i] = v.inner()
		}
	}
	if s.stream != nil {
		if err := s.stream.Feed(s.given, s.lent); err != nil {
			return err
		}
	}
	for i := range m.inputs {
		if port := &m.inputs[i]; s.given[i] == nil && !port.HasDefault {
			return fault.Input(port.Name, "is missing; it must be %v", port.Type)
		}
	}
	return nil
}

func (m *model) check(input int, v *value.Value) error {
	err := m.ports[input].Check(v)
	if port := &m.inputs[input]; err == nil && v.Where == value.OnDevice && (m.target != settings.CUDA || !port.Type.IsPlain()) {
		return fault.Input(port.Name, "is on the GPU, but must be on the host")
	}
	return err
}

func unknownInput(ports []specialise.Port, inputs Values) error {
	names := namesOf(ports)
	unknown := slices.DeleteFunc(slices.Sorted(maps.Keys(inputs)), func(name string) bool { return slices.Contains(names, name) })
	return &Error{Kind: ErrInput, Input: unknown[0], Err: fmt.Errorf("the model has no input %q; it takes %q", unknown[0], names)}
}

func namesOf(ports []specialise.Port) (names []string) {
	for _, port := range ports {
		names = append(names, port.Name)
	}
	return names
}

func (s *Session) compute(ctx context.Context, parted bool) error {
	if s.program == nil || !s.program.matches(s.model.inputs, s.given, parted) {
		if err := s.switchProgram(ctx, parted); err != nil {
			return err
		}
	}
	s.in = s.in[:0]
	for _, port := range s.program.takes {
		s.in = append(s.in, s.given[port])
	}
	for i, v := range s.lent {
		if v != nil && v.Elem == s.program.graph.Outputs[i].Elem && !v.Overlaps(s.in) && (i == 0 || !v.Overlaps(s.out[:i])) {
			s.out[i].Data, s.out[i].Strings, s.out[i].Device = v.Data, v.Strings, v.Device
		}
	}
	return s.instance.Run(ctx, s.in, s.out)
}

func (s *Session) switchProgram(ctx context.Context, parted bool) error {
	p, err := s.model.programs.find(ctx, s.given, parted)
	if err != nil {
		return err
	}
	if s.release(); s.stream != nil {
		s.instance, err = s.model.streamInstance(p, s.stream)
	} else {
		s.instance, err = s.model.programs.instance(p)
	}
	if err == nil {
		s.program = p
	}
	return err
}

func (s *Session) deliver(outputs Values) {
	if s.stream != nil {
		s.stream.Keep(s.out)
	}
	for i, out := range s.out {
		if s.stream != nil && s.stream.Takes(i) {
			continue
		}
		if s.lent[i] == nil {
			v := new(Value)
			outputs[s.model.outputs[i].Name], s.lent[i] = v, v.inner()
		}
		s.lent[i].Become(out)
	}
}

// forget leaves s with nothing of the caller's.
func (s *Session) forget() {
	for _, values := range [...][]*value.Value{s.given, s.lent, s.in} {
		for i := 0; i < len(values); i++ { // for a few, this is quicker than clear
			values[i] = nil
		}
	}
	for _, out := range s.out {
		out.Data, out.Strings, out.Items, out.Device = nil, nil, nil, value.Span{}
	}
	s.until.Context = nil
}

// release gives back the memory of s, and its hold on a program's weights.
func (s *Session) release() {
	if s.program != nil {
		s.instance.Release()
	}
	s.program, s.instance = nil, nil
}
