package runtime

import (
	"context"

	"github.com/smelt/smelt/internal/ir/numbered"
	"github.com/smelt/smelt/internal/model/device"
	"github.com/smelt/smelt/internal/support/runner"
)

// Stream is a session that keeps some outputs, and feeds them to the next run: a decoder's keys
// and values, or the state of a recurrent net. A cache that the model extends or writes
// into is updated where it is, so a step copies what is new and nothing else. On a GPU, what it keeps
// stays on the device.
type Stream struct {
	session *Session
	turns   runner.Turns
}

// NewStream returns a stream of m. links has an output's name for each input that it feeds.
func (m *Model) NewStream(links map[string]string) (*Stream, error) {
	return m.streamOf(m.model.engine.NewStream(m.model.ports, m.model.results, links))
}

// NewDecoder returns a stream of a language model, as Optimum, ONNX Runtime's builder and others export
// them. It links each input "past..." to its output "present...", and keeps the encoder's cache that a
// merged decoder computes in its first step.
//
// A run needs only the new tokens. The stream makes attention_mask, position_ids, cache_position and
// use_cache_branch where they are left out. A mask that is given, as for a batch that is padded on the
// left, is extended in later runs.
func (m *Model) NewDecoder() (*Stream, error) {
	return m.streamOf(m.model.engine.NewDecoder(m.model.ports, m.model.results))
}

func (m *Model) streamOf(stream *runner.Stream, err error) (*Stream, error) {
	if err != nil {
		return nil, err
	}
	s := &Stream{session: m.NewSession()}
	s.session.stream, stream.Download = stream, device.Download
	return s, nil
}

// describeForStreams adds to the ports what the general program, if there is one, says about their dims.
func (m *model) describeForStreams() {
	if len(m.programs.recent) == 0 {
		for _, port := range m.outputs {
			m.results = append(m.results, numbered.Port(port.Name, port.Type))
		}
		return
	}
	inputs, outputs := numbered.Ports(m.programs.recent[0].graph)
	for i := range m.ports {
		if len(inputs) > 0 && inputs[0].Name == m.ports[i].Name { // it lacks those that have a default
			m.ports[i].Ties, inputs = inputs[0].Ties, inputs[1:]
		}
	}
	m.results = outputs
}

// Reset forgets what s keeps. The next caches use the same memory, if they can.
func (s *Stream) Reset() { s.session.stream.Reset() }

// Run is Session.Run, without the linked inputs and outputs. A linked input that is given replaces
// what s keeps. At the first run, one that is not starts as zeros, with the sizes that the model and the
// other inputs call for, and size 0 in a dim that grows. Where a size cannot be told, Run says so.
//
// After an error, s keeps what it was fed, so that the step can be tried again; only a sliding cache
// must then be given anew, or s be reset.
func (s *Stream) Run(ctx context.Context, inputs, outputs Values) error {
	return s.session.Run(ctx, inputs, outputs)
}

// Fork returns a stream that goes on from where s is, with a copy of what s keeps. Several goroutines
// may fork one stream at once, while none runs it.
func (s *Stream) Fork() (fork *Stream, err error) {
	err = s.between(func(stream *runner.Stream) (err error) {
		fork, err = s.session.owner.streamOf(stream.Fork())
		return err
	})
	return fork, err
}

// Position is how many tokens a stream from NewDecoder has taken, padding included. For any other it is 0.
func (s *Stream) Position() int { return s.session.stream.Position() }

// Rewind makes a stream from NewDecoder forget all but its first tokens. It fails, and changes nothing, if
// a cache lacks a row for each token, as a sliding window or a recurrent state does. Fork those instead.
func (s *Stream) Rewind(position int) error {
	return s.between(func(stream *runner.Stream) error { return stream.Rewind(position) })
}

// Caches returns copies of what s keeps, by the names of the inputs that they feed. They can be given to
// the run of any stream of the model. Before the first run there are none.
func (s *Stream) Caches() (Values, error) {
	named := Values{}
	err := s.between(func(stream *runner.Stream) error {
		caches, err := stream.Caches()
		for i, v := range caches {
			if v != nil {
				named[s.session.model.ports[i].Name] = wrap(v)
			}
		}
		return err
	})
	return named, err
}

// between calls f between runs. Close waits for it, since that frees what lies on a GPU.
func (s *Stream) between(f func(*runner.Stream) error) error {
	return s.turns.Between(&s.session.guard, func() error {
		m := s.session.model
		if !m.life.TryRLock() { // as in Session.run
			return ErrClosed
		}
		defer m.life.RUnlock()
		if m.closed.Load() {
			return ErrClosed
		}
		return f(s.session.stream)
	})
}
