package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"unsafe"

	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/value"
)

var errNoOutputs = errors.New("the map for the outputs is nil")

// Session runs a model for one goroutine at a time, on memory that it keeps from run to run. Once
// warm it allocates nothing, unless the model has strings, containers or library calls.
type Session struct {
	model     *Model
	program   *program
	run       runner
	runnerFor func(*program) (runner, error)
	until     untilClosed
	given     []*value.Value // by port
	in, out   []*value.Value // as the program takes them
}

// NewSession returns a session of m. It needs no closing.
func (m *Model) NewSession() *Session {
	s := &Session{model: m, given: make([]*value.Value, len(m.inputs))}
	s.runnerFor = func(p *program) (runner, error) { return m.programs.runner(p, m.threads), nil }
	for range m.outputs {
		s.out = append(s.out, &value.Value{})
	}
	return s
}

// Run computes the outputs into the map. A tensor that is there already is overwritten, and its
// memory used again if it is of the right type, large enough, and no input's. So passing the same
// map each time saves all allocation. After an error the outputs' elements are undefined.
func (s *Session) Run(ctx context.Context, inputs, outputs Values) error {
	m := s.model
	m.life.RLock()
	defer m.life.RUnlock()
	switch {
	case m.closed.Load():
		return ErrClosed
	case outputs == nil:
		return errNoOutputs
	case ctx.Err() != nil:
		return ctx.Err()
	}
	if err := s.gather(inputs); err != nil {
		return fault.Default(ErrInput, err)
	}
	clash := slices.IndexFunc(m.twins, func(t twin) bool { return t.differs(s.given) })
	s.until = untilClosed{ctx, m}
	err := fault.Default(ErrInput, s.compute(&s.until, outputs, clash >= 0))
	if err != nil && clash >= 0 && s.until.Err() == nil {
		return fmt.Errorf("%s: %w", m.twins[clash].explain(m.inputs, s.given), err)
	}
	return err
}

// untilClosed is the context of a run. It lets Close stop one, and costs no allocation or lock.
type untilClosed struct {
	context.Context
	model *Model
}

func (c *untilClosed) Err() error {
	if c.model.closed.Load() {
		return ErrClosed
	}
	return c.Context.Err()
}

// gather checks the inputs, and puts them in the order of the ports.
func (s *Session) gather(inputs Values) error {
	ports, found := s.model.inputs, 0
	var missing error
	for i := range ports {
		port := &ports[i]
		v, named := inputs[port.Name]
		if s.given[i] = nil; named {
			found++
		}
		if v == nil {
			if !port.HasDefault && missing == nil {
				missing = fmt.Errorf("input %q is missing; it must be %v", port.Name, port.Type)
			}
			continue
		}
		s.given[i] = v.inner()
		err := s.given[i].Check()
		if err == nil {
			err = port.Type.Admits(s.given[i])
		}
		if err == nil && s.given[i].Where == value.OnDevice && (s.model.programs.settings.Target != settings.CUDA || !port.Type.IsPlain()) {
			err = errors.New("is on the GPU, but must be on the host")
		}
		if err != nil {
			return fmt.Errorf("input %q %w", port.Name, err)
		}
	}
	if found < len(inputs) {
		return unknownInput(ports, inputs)
	}
	return missing
}

func unknownInput(ports []specialise.Port, inputs Values) error {
	var names []string
	for _, port := range ports {
		names = append(names, port.Name)
	}
	unknown := slices.DeleteFunc(slices.Sorted(maps.Keys(inputs)), func(name string) bool { return slices.Contains(names, name) })
	return fmt.Errorf("the model has no input %q; it takes %q", unknown[0], names)
}

func (s *Session) compute(ctx context.Context, outputs Values, parted bool) (err error) {
	defer fault.Contain(&err, debug.SetPanicOnFault(true))
	m := s.model
	if s.program == nil || !s.program.matches(m.inputs, s.given, parted) {
		p, err := m.programs.find(ctx, s.given, parted)
		if err != nil {
			return err
		}
		run, err := s.runnerFor(p)
		if err != nil {
			return err
		}
		s.program, s.run = p, run
	}
	s.in = s.in[:0]
	for _, port := range s.program.takes {
		s.in = append(s.in, s.given[port])
	}
	for i, out := range s.out {
		out.Data, out.Strings, out.Remote = nil, nil, value.Remote{}
		if lent := outputs[m.outputs[i].Name]; lent != nil && lent.inner().Elem == s.program.graph.Outputs[i].Elem {
			if v := lent.inner(); !overlaps(v, s.in) && !overlaps(v, s.out[:i]) {
				out.Data, out.Strings, out.Remote = v.Data, v.Strings, v.Remote
			}
		}
	}
	err = s.run(ctx, s.in, s.out)
	runtime.KeepAlive(s.program)
	if err != nil {
		return err
	}
	for i, out := range s.out {
		name := m.outputs[i].Name
		if outputs[name] == nil {
			outputs[name] = &Value{}
		}
		v := outputs[name].inner()
		shape := append(v.Shape[:0], out.Shape...)
		*v = *out
		v.Shape = shape
	}
	return nil
}

// overlaps reports whether all the memory that v has room in meets that of any of others.
func overlaps(v *value.Value, others []*value.Value) bool {
	return slices.ContainsFunc(others, func(other *value.Value) bool {
		return v.Remote.Block != nil && v.Remote.Block == other.Remote.Block || meet(v.Data, other.Data) || meet(v.Strings, other.Strings) || overlaps(v, other.Items)
	})
}

func meet[T any](a, b []T) bool {
	size := unsafe.Sizeof(*new(T))
	x, y := uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	return x < y+uintptr(cap(b))*size && y < x+uintptr(cap(a))*size
}
