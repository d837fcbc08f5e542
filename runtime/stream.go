package runtime

import "context"

// Stream is a session that keeps some outputs, and feeds them to the next run: a decoder's keys
// and values, or the state of a recurrent net. On the CPU, a cache that the model extends or writes
// into is updated where it is, so a step copies what is new and nothing else. On a GPU, what it keeps
// stays on the device.
type Stream struct {
	session *Session
}

// NewStream returns a stream of m. links has an output's name for each input that it feeds.
func (m *Model) NewStream(links map[string]string) (*Stream, error) {
	stream, err := m.model.engine.NewStream(m.model.ports, namesOf(m.model.outputs), links)
	if err != nil {
		return nil, err
	}
	s := &Stream{m.NewSession()}
	s.session.stream = stream
	return s, nil
}

// Reset forgets what s keeps.
func (s *Stream) Reset() { s.session.stream.Reset() }

// Run is Session.Run, without the linked inputs and outputs. A linked input that is given replaces
// what s keeps. At the first run, one that is not starts as zeros, with size 0 in each dim that no
// other input has. After an error, s keeps what it was fed, so that the step can be tried again; only
// a sliding cache must then be given anew, or s be reset.
func (s *Stream) Run(ctx context.Context, inputs, outputs Values) error {
	return s.session.Run(ctx, inputs, outputs)
}
