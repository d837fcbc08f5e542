package cuda

import (
	"cmp"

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

	spill      nvidia.Pointer // scratch memory that does not fit in shared memory
	spillBytes int64

	fault    nvidia.Pointer
	record   [3]int64 // its copy: the site, the index and the launch
	lookedUp bool     // since it was last read
}

const (
	// teamsBlock is the size of a block that holds several tasks. It is the least with which the 16 to
	// 32 blocks that a multiprocessor holds fill it.
	teamsBlock = 128
	// blocksEach is how many blocks a grid has at most for each multiprocessor: enough for the last
	// round of tasks to matter little.
	blocksEach = 128
	// spillLimit bounds the scratch memory of a launch, unless one task needs more.
	spillLimit = 256 << 20
	// mostShapes bounds what is kept for parameters that may not come again.
	mostShapes = 1 << 14
)

func newLauncher(gpu *nvidia.GPU) (*launcher, error) {
	q, err := newQueue(gpu)
	if err != nil {
		return nil, err
	}
	l := &launcher{queue: q, shapes: map[string]cudasrc.Shape{}}
	if l.fault, err = gpu.Alloc(int64(len(l.recordBytes()))); err == nil {
		err = l.stream.Upload(l.fault, l.recordBytes())
	}
	if err != nil {
		return nil, cmp.Or(err, l.close())
	}
	return l, nil
}

func (l *launcher) recordBytes() []byte { return value.Bytes(l.record[:]) }

// launch queues the tasks of one of k.
func (l *launcher) launch(k *kernels, job *device.Launch) error {
	i, params, tasks, scratch := job.Kernel, job.Params, job.Tasks, job.Scratch
	f, shape := k.functions[i], l.shape(k, i, params, tasks)
	handle, err := k.handle(i, shape.Narrow)
	if err != nil {
		return err
	}
	scratch = (scratch + 63) &^ 63
	perBlock, blocks := int64(1), int64(blocksEach*l.gpu.Multiprocessors)
	if shape.Lanes <= 32 {
		perBlock = max(min(int64(teamsBlock/shape.Lanes), tasks, sharedLimit/max(scratch, 1)), 1)
	}
	blocks = min(blocks, (tasks+perBlock-1)/perBlock)
	shared, spill := perBlock*scratch, nvidia.Pointer(0)
	if shared > sharedLimit {
		blocks = max(min(blocks, spillLimit/scratch), 1)
		if err := l.reserveSpill(blocks * scratch); err != nil {
			return err
		}
		shared, spill = 0, l.spill
	}

	first := len(l.args)
	l.args = append(l.args, job.Buffers...)
	for _, p := range params {
		l.args = append(l.args, uint64(p))
	}
	l.args = append(l.args, uint64(tasks))
	if f.UsesScratch {
		l.args = append(l.args, uint64(spill), uint64(scratch))
	} else {
		shared = 0
	}
	if f.LooksUp {
		l.args, l.lookedUp = append(l.args, uint64(l.fault), uint64(job.Tag)), true
	}
	grid := nvidia.Grid{Blocks: int(blocks), X: shape.Lanes, Y: int(perBlock), Shared: int(shared)}
	return l.add(command{serial: k.serial, kernel: handle, grid: grid, first: first, end: len(l.args)})
}

func (l *launcher) shape(k *kernels, i int, params []int64, tasks int64) cudasrc.Shape {
	l.key = append(append(l.key[:0], int64(k.serial), int64(i), tasks), params...)
	shape, ok := l.shapes[string(value.Bytes(l.key))]
	if !ok {
		if len(l.shapes) == mostShapes {
			clear(l.shapes)
		}
		shape = k.functions[i].Shape(params, tasks)
		l.shapes[string(value.Bytes(l.key))] = shape
	}
	return shape
}

func (l *launcher) reserveSpill(bytes int64) (err error) {
	if bytes <= l.spillBytes {
		return nil
	}
	if err := l.wait(); err != nil {
		return err
	}
	l.gpu.Free(l.spill)
	l.spillBytes = 0
	if l.spill, err = l.gpu.Alloc(bytes); err == nil {
		l.spillBytes = bytes
	}
	return err
}

// finish waits for all work, and returns the first bad index since it was last called, if there
// was one, with the tag of its launch.
func (l *launcher) finish() (fault kernel.Fault, tag int, err error) {
	if !l.lookedUp {
		return fault, 0, l.wait()
	}
	l.lookedUp = false
	if err := cmp.Or(l.flush(), l.stream.Download(l.recordBytes(), l.fault)); err != nil || l.record[0] == 0 {
		return fault, 0, err
	}
	fault, tag, l.record = kernel.Fault{Site: l.record[0], Index: l.record[1]}, int(l.record[2]), [3]int64{}
	return fault, tag, l.stream.Upload(l.fault, l.recordBytes())
}

func (l *launcher) close() error {
	err := l.queue.close()
	l.gpu.Free(l.fault)
	l.gpu.Free(l.spill)
	return err
}
