package runtime

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/smelt/smelt/codegen"
	"github.com/smelt/smelt/internal/ir/numbered"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/runner"
)

// Model is a compiled model. It is safe for many goroutines, which share its weights and threads.
// One that becomes garbage is closed some time later.
type Model struct{ model *model }

// A model is all of a Model. Nothing in it refers to the Model, so that the collector can tell when
// the program has dropped that.
type model struct {
	inputs, outputs []specialise.Port
	ports           []runner.Port // the inputs again
	results         []runner.Port // and the outputs
	twins           []twin
	target          string
	metadata        specialise.Metadata
	programs        programs
	engine          *runner.Engine
	idle            *runner.Idle[*Session] // those that Run has finished with
	counters        counters

	life   sync.RWMutex // each run holds it for reading, and only close for writing
	closed atomic.Bool

	listing  sync.Mutex
	sessions []weak.Pointer[Session] // those that callers have, from which Close takes the weights
}

// New makes a model of what package smelt or Open has read. Other packages cannot make a source.
func New(source specialise.Source, options ...Option) (*Model, error) {
	s, err := settings.New(options)
	m := &model{programs: programs{source: source, settings: s}}
	m.programs.closed = &m.closed
	if err == nil {
		m.target, err = runningTarget(s)
	}
	if err == nil {
		err = fault.Default(ErrModel, m.programs.start())
	}
	if err != nil {
		return nil, errors.Join(err, source.Close())
	}
	m.inputs, m.outputs = source.Ports()
	m.metadata = specialise.MetadataOf(source)
	for _, port := range m.inputs {
		m.ports = append(m.ports, numbered.Port(port.Name, port.Type))
	}
	m.describeForStreams()
	m.twins, m.engine = twins(m.inputs), runner.NewEngine(s.Config)
	m.programs.engine, m.idle = m.engine, runner.NewIdle(m.engine, (*Session).release)
	handle := &Model{m}
	runtime.AddCleanup(handle, func(m *model) { _ = m.close() }, m)
	return handle, nil
}

func runningTarget(s *settings.Settings) (string, error) {
	if s.Target == settings.Reference || s.Target == settings.CUDA {
		return s.Target, nil
	}
	target, err := codegen.Resolve(s.Target)
	if err != nil || target == codegen.Portable {
		return string(target), err
	}
	if refusal := codegen.Executable(); refusal != nil {
		s.Log().Warn("this system forbids executable memory, so the model runs in plain Go, many times slower", "target", target, "reason", refusal)
		target = codegen.Portable
	}
	return string(target), nil
}

// Inputs describes what a run takes, in the model's order.
func (m *Model) Inputs() []Port { return describe(m.model.inputs) }

// Outputs describes what a run gives, in the model's order.
func (m *Model) Outputs() []Port { return describe(m.model.outputs) }

// Target names the target that really runs the model. It is never "auto", and it is "portable"
// where the system forbids executable memory, whichever CPU target was asked for.
func (m *Model) Target() string { return m.model.target }

// Run computes the outputs, which belong to the caller. It stops soon after ctx is done.
func (m *Model) Run(ctx context.Context, inputs Values) (Values, error) {
	defer runtime.KeepAlive(m)
	s, ok := m.model.idle.Get()
	if !ok {
		s = m.model.newSession()
	}
	defer m.model.idle.Put(s)
	outputs := make(Values, len(m.model.outputs))
	if err := s.run(ctx, inputs, outputs); err != nil {
		return nil, err
	}
	return outputs, nil
}

// NewSession returns a session of m. It needs no closing.
func (m *Model) NewSession() *Session {
	s := m.model.newSession()
	s.owner = m
	m.model.list(s)
	return s
}

func (m *model) list(s *Session) {
	m.listing.Lock()
	defer m.listing.Unlock()
	if len(m.sessions) == cap(m.sessions) {
		m.sessions = slices.DeleteFunc(m.sessions, func(s weak.Pointer[Session]) bool { return s.Value() == nil })
		m.sessions = slices.Grow(m.sessions, len(m.sessions)) // so that these sweeps take linear time in all
	}
	m.sessions = append(m.sessions, weak.Make(s))
}

// Close stops the runs in progress, and then frees the model's weights, code, files and threads, and
// the memory of its sessions. Those runs and all later ones fail with ErrClosed. Results stay valid.
func (m *Model) Close() error { return m.model.close() }

func (m *model) close() error {
	again := m.closed.Swap(true)
	if !again {
		m.engine.Abort()
	}
	m.life.Lock()
	defer m.life.Unlock()
	if again {
		return nil
	}
	m.idle.Close()
	m.listing.Lock()
	defer m.listing.Unlock()
	for _, s := range m.sessions {
		if s := s.Value(); s != nil {
			s.release()
		}
	}
	m.sessions = nil
	m.engine.Close()
	return m.programs.close()
}
