package cuda

import (
	"cmp"
	"math"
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
	blocks  []*value.Block // those that go with it
	close   func() error
}

func (s *session) Alloc(bytes int64, keep bool) (*value.Block, error) {
	if err := s.wait(); err != nil {
		return nil, err
	}
	block, err := allocate(s.gpu, bytes)
	if err == nil && !keep {
		s.blocks = append(slices.DeleteFunc(s.blocks, func(b *value.Block) bool { return b.Address == 0 }), block)
	}
	return block, err
}

func (s *session) Upload(to value.Span, from []byte) error {
	return cmp.Or(s.flush(), s.stream.Upload(at(to), from))
}

func (s *session) Download(to []byte, from value.Span) error {
	return cmp.Or(s.flush(), s.stream.Download(to, at(from)))
}

func (s *session) Copy(to, from value.Span) error {
	return s.add(command{to: at(to), from: at(from), bytes: from.Bytes})
}

func (s *session) Launch(l *device.Launch) error {
	if l.Tasks == 0 {
		return nil
	} else if p, ok := product(l); ok && s.program.blas {
		p.TF32 = s.program.tf32
		return s.add(command{product: p})
	}
	return s.launch(s.program.kernels, l)
}

// product describes a launch to cuBLAS, if it is a bare product within cuBLAS's limits.
func product(l *device.Launch) (nvidia.Product, bool) {
	ok := min(l.Batch, l.Rows, l.Depth, l.Columns) > 0 && max(l.Batch, l.Rows, l.Depth, l.Columns) <= math.MaxInt32
	matrix := func(i int, rows, columns int64) nvidia.Matrix {
		const size = 4
		from := l.Matrices[i]
		m := nvidia.Matrix{At: nvidia.Pointer(int64(l.Buffers[i]) + size*from.Offset), Line: from.Row, Next: from.Batch}
		if columns > 1 && from.Column != 1 {
			m.ByColumns, m.Line, rows, columns = true, from.Column, columns, rows
			ok = ok && (from.Row == 1 || columns == 1)
		}
		if rows == 1 {
			m.Line = columns
		}
		ok = ok && columns <= m.Line && m.Line <= math.MaxInt32 && m.Next >= 0
		return m
	}
	if !ok {
		return nvidia.Product{}, false
	}
	p := nvidia.Product{Batch: l.Batch, Rows: l.Rows, Depth: l.Depth, Columns: l.Columns}
	p.A, p.B, p.C = matrix(0, l.Rows, l.Depth), matrix(1, l.Depth, l.Columns), matrix(2, l.Rows, l.Columns)
	return p, ok
}

func (s *session) Finish() (kernel.Fault, int, error) { return s.finish() }

func (s *session) Close() error { return s.close() }

func (s *session) release() error {
	err := s.launcher.close()
	for _, block := range s.blocks {
		block.Free()
	}
	s.program.Lock()
	defer s.program.Unlock()
	delete(s.program.sessions, s)
	return err
}
