package nvidia

import (
	"cmp"
	"unsafe"
)

var (
	cuStreamCreate       = driver.function("cuStreamCreate", "CUstream*, unsigned")
	cuStreamDestroy      = driver.function("cuStreamDestroy_v2", "CUstream")
	cuStreamSynchronize  = driver.function("cuStreamSynchronize", "CUstream")
	cuMemAllocHost       = driver.function("cuMemAllocHost_v2", "void**, size_t")
	cuMemFreeHost        = driver.function("cuMemFreeHost", "void*")
	cuMemcpyHtoDAsync    = driver.function("cuMemcpyHtoDAsync_v2", "unsigned long long, const void*, size_t, CUstream")
	cuMemcpyDtoHAsync    = driver.function("cuMemcpyDtoHAsync_v2", "void*, unsigned long long, size_t, CUstream")
	cuMemcpyDtoDAsync    = driver.function("cuMemcpyDtoDAsync_v2", "unsigned long long, unsigned long long, size_t, CUstream")
	cuStreamBeginCapture = driver.function("cuStreamBeginCapture_v2", "CUstream, CUstreamCaptureMode")
	cuStreamEndCapture   = driver.function("cuStreamEndCapture", "CUstream, CUgraph*")
	cuGraphInstantiate   = driver.function("cuGraphInstantiateWithFlags", "CUgraphExec*, CUgraph, unsigned long long")
	cuGraphDestroy       = driver.function("cuGraphDestroy", "CUgraph")
	cuGraphLaunch        = driver.function("cuGraphLaunch", "CUgraphExec, CUstream")
	cuGraphExecDestroy   = driver.function("cuGraphExecDestroy", "CUgraphExec")

	nonBlocking = driver.constant("CU_STREAM_NON_BLOCKING", 1)
	// The other modes tie a capture to an OS thread.
	relaxedCapture = driver.constant("CU_STREAM_CAPTURE_MODE_RELAXED", 2)
)

// Stream runs work on the GPU in the order that it is given. It is for one goroutine at a time.
type Stream struct {
	gpu    *GPU
	handle uintptr

	blas, dnn uintptr // the libraries' handles, once they have been needed
	staging   []byte  // pinned memory; its length is the part that uploads may still be reading

	// Whatever the driver is given must be on the heap, where it does not move, and stay alive.
	words     []uintptr
	host      []byte
	created   uintptr
	arguments []*uint64
}

// NewStream returns a stream that waits for no other.
func (g *GPU) NewStream() (*Stream, error) {
	s := &Stream{gpu: g}
	if err := g.do(cuStreamCreate, uintptr(unsafe.Pointer(&s.handle)), nonBlocking); err != nil {
		return nil, err
	}
	return s, nil
}

// do is GPU.do with no allocation, for pointers only into what s holds.
func (s *Stream) do(f *function, args ...uintptr) error {
	s.words = append(s.words[:0], args...)
	return s.gpu.do(f, s.words...)
}

// Close waits for the stream's work, and releases it.
func (s *Stream) Close() error {
	err := cmp.Or(s.Wait(), s.gpu.do(cuStreamDestroy, s.handle))
	s.gpu.quiet.Lock()
	defer s.gpu.quiet.Unlock()
	if s.blas != 0 {
		s.gpu.call(cublasLtDestroy, s.blas)
	}
	if s.dnn != 0 {
		s.gpu.call(cudnnDestroy, s.dnn)
	}
	s.unpin()
	return err
}

// Wait returns when all work is done.
func (s *Stream) Wait() error {
	err := s.do(cuStreamSynchronize, s.handle)
	if err == nil {
		s.staging = s.staging[:0]
	}
	return err
}

const (
	// uploadPiece is how much of a long upload the device can fetch while the host stages the next.
	uploadPiece = 1 << 20
	// Pinned memory cannot be paged out, so a stream takes what its uploads need, within these bounds.
	leastStaging, mostStaging = 64 << 10, 16 << 20
)

// Upload copies from the host, which may change its memory at once. CUDA does not promise when it
// reads pageable memory, so the bytes go through pinned memory of the stream's own.
func (s *Stream) Upload(to Pointer, from []byte) error {
	for len(from) > 0 {
		n := min(len(from), uploadPiece)
		if err := s.makeRoom(n, len(from)); err != nil {
			return err
		}
		s.staging = append(s.staging, from[:n]...)
		staged := uintptr(unsafe.Pointer(&s.staging[len(s.staging)-n]))
		if err := s.do(cuMemcpyHtoDAsync, uintptr(to), staged, uintptr(n), s.handle); err != nil {
			return err
		}
		to, from = to+Pointer(n), from[n:]
	}
	return nil
}

// makeRoom makes sure that n more bytes can be staged, of an upload that has so many left.
func (s *Stream) makeRoom(n, left int) error {
	if len(s.staging)+n <= cap(s.staging) {
		return nil
	}
	size := min(max(2*cap(s.staging), left, leastStaging), mostStaging)
	if err := s.Wait(); err != nil || size == cap(s.staging) {
		return err
	}
	s.gpu.quiet.Lock()
	defer s.gpu.quiet.Unlock()
	s.unpin()
	var pinned *byte
	if err := s.gpu.do(cuMemAllocHost, uintptr(unsafe.Pointer(&pinned)), uintptr(size)); err != nil {
		return err
	}
	s.staging = unsafe.Slice(pinned, size)[:0]
	return nil
}

func (s *Stream) unpin() {
	if s.staging != nil {
		s.gpu.call(cuMemFreeHost, uintptr(unsafe.Pointer(unsafe.SliceData(s.staging))))
		s.staging = nil
	}
}

// Download copies to the host, and waits.
func (s *Stream) Download(to []byte, from Pointer) error {
	if len(to) == 0 {
		return nil
	}
	s.host = to
	defer func() { s.host = nil }()
	return cmp.Or(s.do(cuMemcpyDtoHAsync, uintptr(unsafe.Pointer(&to[0])), uintptr(from), uintptr(len(to)), s.handle), s.Wait())
}

// Copy copies within the device.
func (s *Stream) Copy(to, from Pointer, bytes int64) error {
	if bytes == 0 {
		return nil
	}
	return s.do(cuMemcpyDtoDAsync, uintptr(to), uintptr(from), uintptr(bytes), s.handle)
}

// Graph is work that can be given to a stream in one call.
type Graph struct {
	gpu    *GPU
	handle uintptr
}

// Capture returns the work that give gives the stream, which does not run it. give may only launch
// kernels, copy within the device, and run plans that have run before.
func (s *Stream) Capture(give func() error) (*Graph, error) {
	g := s.gpu
	g.quiet.Lock()
	defer g.quiet.Unlock()
	if err := g.do(cuStreamBeginCapture, s.handle, relaxedCapture); err != nil {
		return nil, err
	}
	var recorded uintptr
	err := cmp.Or(give(), g.do(cuStreamEndCapture, s.handle, uintptr(unsafe.Pointer(&recorded))))
	if recorded != 0 {
		defer g.call(cuGraphDestroy, recorded)
	}
	graph := &Graph{gpu: g}
	if err == nil {
		err = g.do(cuGraphInstantiate, uintptr(unsafe.Pointer(&graph.handle)), recorded, 0)
	}
	if err != nil {
		return nil, err
	}
	return graph, nil
}

// Replay gives the stream a graph's work.
func (s *Stream) Replay(graph *Graph) error { return s.do(cuGraphLaunch, graph.handle, s.handle) }

// Close releases the graph, once any replay is done.
func (graph *Graph) Close() { graph.gpu.call(cuGraphExecDestroy, graph.handle) }
