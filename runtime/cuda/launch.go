package cuda

import (
	"cmp"
	"slices"

	"github.com/smelt/smelt/codegen/cudasrc"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/model/device"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/runtime/cuda/internal/nvidia"
)

// A launcher turns tasks into grids, and holds the memory that kernels need beyond their buffers.
type launcher struct {
	*queue
	shapes map[string]cudasrc.Shape // by the bytes of a key
	key    []int64

	spill    reserve        // scratch memory that is not in shared memory, and the libraries' workspace
	arrivals nvidia.Pointer // the counters of tasks that share results

	fault    nvidia.Pointer
	record   [3]int64 // its copy: the site, the index and the launch
	lookedUp bool     // since it was last read
}

// mostShapes bounds what is kept for parameters that may not come again.
const mostShapes = 1 << 14

func newLauncher(k *kernels) (*launcher, error) {
	q, err := newQueue(k)
	if err != nil {
		return nil, err
	}
	l := &launcher{queue: q, shapes: map[string]cudasrc.Shape{}}
	// One block has the record of a fault, and then the counters.
	zeros := make([]byte, len(l.recordBytes())+4*kernel.MostShared)
	if l.fault, err = k.gpu.Alloc(int64(len(zeros))); err == nil {
		l.arrivals, err = l.fault+nvidia.Pointer(len(l.recordBytes())), l.stream.Upload(l.fault, zeros)
	}
	if err != nil {
		return nil, cmp.Or(err, l.close())
	}
	return l, nil
}

func (l *launcher) recordBytes() []byte { return value.Bytes(l.record[:]) }

// launch queues the tasks of a kernel.
func (l *launcher) launch(job *device.Launch) error {
	f, shape := l.functions[job.Kernel], l.shape(job)
	grid := f.Grid(shape, job.Tasks, job.Scratch, l.gpu.Multiprocessors)
	var spill nvidia.Pointer
	if grid.Spill > 0 {
		if err := l.grow(&l.spill, grid.Spill); err != nil {
			return err
		}
		spill = l.spill.at
	}

	first := len(l.args)
	l.args = append(l.args, job.Buffers...)
	for _, p := range job.Params {
		l.args = append(l.args, uint64(p))
	}
	l.args = append(l.args, uint64(job.Tasks))
	if f.UsesScratch {
		l.args = append(l.args, uint64(spill), uint64(grid.Scratch))
	}
	if f.SharesResults {
		l.args = append(l.args, uint64(l.arrivals))
	}
	if f.LooksUp {
		l.args, l.lookedUp = append(l.args, uint64(l.fault), uint64(job.Tag)), true
	}
	aligned := !slices.ContainsFunc(job.Buffers, func(at uint64) bool { return at%cudasrc.Alignment != 0 })
	return l.add(command{
		form: form{function: job.Kernel, ordinary: shape.Ordinary && (aligned || f.Routine == nil)}, spills: spill != 0,
		grid: nvidia.Grid{Blocks: grid.Blocks, X: shape.Lanes, Y: grid.Teams, Shared: grid.Shared}, first: first, end: len(l.args),
	})
}

func (l *launcher) shape(job *device.Launch) cudasrc.Shape {
	l.key = append(append(l.key[:0], int64(job.Kernel), job.Tasks), job.Params...)
	shape, ok := l.shapes[string(value.Bytes(l.key))]
	if !ok {
		if len(l.shapes) == mostShapes {
			clear(l.shapes)
		}
		shape = l.functions[job.Kernel].Shape(job.Params, job.Tasks)
		l.shapes[string(value.Bytes(l.key))] = shape
	}
	return shape
}

// finish waits for all work, and returns the first bad index since it was last called, if there
// was one, with the tag of its launch.
func (l *launcher) finish() (fault kernel.Fault, tag int, err error) {
	if !l.lookedUp {
		return fault, 0, l.wait()
	}
	l.lookedUp = false
	err = cmp.Or(l.flush(), l.stream.Download(l.recordBytes(), l.fault))
	if l.rest(); err != nil || l.record[0] == 0 {
		return fault, 0, err
	}
	fault, tag, l.record = kernel.Fault{Site: l.record[0], Index: l.record[1]}, int(l.record[2]), [3]int64{}
	return fault, tag, l.stream.Upload(l.fault, l.recordBytes())
}

func (l *launcher) close() error {
	err := l.queue.close()
	l.gpu.Free(l.fault)
	l.gpu.Free(l.spill.at)
	return err
}
