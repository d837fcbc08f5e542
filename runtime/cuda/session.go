package cuda

import (
	"cmp"
	"errors"
	"slices"

	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/model/device"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/runtime/cuda/internal/nvidia"
)

// A session is the GPU as one runner sees it: a device.Queue.
type session struct {
	*launcher
	program *program
	plans   map[problem]*nvidia.Plan // nil where the library has declined
	blocks  []*value.Block           // those that go with it
	close   func() error
}

func (s *session) Alloc(bytes int64, keep bool) (*value.Block, error) {
	block, err := allocate(s.gpu, bytes)
	if errors.Is(err, nvidia.ErrNoMemory) && len(s.retired) > 0 {
		if err = s.wait(); err == nil {
			block, err = allocate(s.gpu, bytes)
		}
	}
	if err == nil && !keep {
		free := block.Free
		block.Free = func() { s.retire(free) }
		s.blocks = append(slices.DeleteFunc(s.blocks, func(b *value.Block) bool { return b.Address == 0 }), block)
	}
	return block, err
}

func (s *session) Upload(to value.Span, from []byte) error {
	return s.upload(to, from)
}

func (s *session) Download(to []byte, from value.Span) error {
	return cmp.Or(s.flush(), s.stream.Download(to, at(from)))
}

func (s *session) Copy(to, from value.Span) error {
	return s.addWith(nil, to.Address(), from.Address(), uint64(from.Bytes))
}

func (s *session) Launch(l *device.Launch) error {
	if l.Tasks == 0 {
		return nil
	} else if call := s.functions[l.Kernel].Kernel.Library; call != nil {
		if done, err := s.callLibrary(call, l); done {
			return err
		}
	}
	return s.launch(l)
}

func (s *session) Finish() (kernel.Fault, int, error) { return s.finish() }

func (s *session) Close() error { return s.close() }

func (s *session) release() error {
	err := s.launcher.close()
	s.closePlans()
	for _, block := range s.blocks {
		block.Free()
	}
	s.program.Lock()
	defer s.program.Unlock()
	delete(s.program.sessions, s)
	return err
}
