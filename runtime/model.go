package runtime

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/pool"
)

// Model is a compiled model. It is safe for many goroutines, which share its weights and threads.
type Model struct {
	inputs, outputs []specialise.Port
	twins           []twin
	programs        programs
	threads         *pool.Pool

	life   sync.RWMutex // each run holds it for reading
	closed atomic.Bool

	idle sync.Mutex
	rest []*Session // those that Run has finished with
}

// New makes a model of what package smelt or Open has read. Other packages cannot make a source.
func New(source specialise.Source, options ...Option) (*Model, error) {
	s, err := settings.New(options)
	m := &Model{programs: programs{source: source, settings: s}}
	if err == nil {
		err = fault.Default(ErrModel, m.programs.start())
	}
	if err != nil {
		return nil, errors.Join(err, source.Close())
	}
	m.inputs, m.outputs = source.Ports()
	m.twins, m.threads = twins(m.inputs), pool.New(s.Threads)
	m.programs.threads = m.threads
	return m, nil
}

// Inputs describes what a run takes, in the model's order.
func (m *Model) Inputs() []Port { return describe(m.inputs) }

// Outputs describes what a run gives, in the model's order.
func (m *Model) Outputs() []Port { return describe(m.outputs) }

// Run computes the outputs, which belong to the caller. It stops soon after ctx is done.
func (m *Model) Run(ctx context.Context, inputs Values) (Values, error) {
	s := m.borrow()
	defer m.giveBack(s)
	outputs := make(Values, len(m.outputs))
	if err := s.Run(ctx, inputs, outputs); err != nil {
		return nil, err
	}
	return outputs, nil
}

func (m *Model) borrow() *Session {
	m.idle.Lock()
	defer m.idle.Unlock()
	if len(m.rest) == 0 {
		return m.NewSession()
	}
	s := m.rest[len(m.rest)-1]
	m.rest = m.rest[:len(m.rest)-1]
	return s
}

// giveBack keeps no more arenas than can be busy at once, so a burst of callers leaves none behind.
func (m *Model) giveBack(s *Session) {
	m.idle.Lock()
	defer m.idle.Unlock()
	if len(m.rest) < max(m.threads.Threads(), runtime.GOMAXPROCS(0)) {
		m.rest = append(m.rest, s)
	}
}

// Close stops the runs in progress after their current kernel, and then frees the model's code, files
// and threads. Those runs and all later ones fail with ErrClosed. Results stay valid.
func (m *Model) Close() error {
	again := m.closed.Swap(true)
	m.life.Lock()
	defer m.life.Unlock()
	if again {
		return nil
	}
	m.threads.Close()
	m.idle.Lock()
	m.rest = nil
	m.idle.Unlock()
	return m.programs.close()
}
