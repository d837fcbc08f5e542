package device

import (
	"fmt"
	"runtime"

	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/runner"
	"github.com/smelt/smelt/internal/support/value"
)

// gpu is a Queue as a runner.Device.
type gpu struct {
	queue   Queue
	launch  Launch
	checked []checked // the launches with lookups since the last Wait, by tag
	extents []int64
}

// checked remembers enough of a launch to explain its fault, which comes to light only later.
type checked struct {
	sites   []runner.Site
	extents int // where those of its sites start
}

// mostChecked bounds the memory of checked in a long loop.
const mostChecked = 1 << 14

// New returns a device for one runner of p. Its queue is closed with p, or once it is garbage.
func New(p Program) (runner.Device, error) {
	queue, err := p.NewQueue()
	if err != nil {
		return nil, failed(err)
	}
	g := &gpu{queue: queue}
	runtime.AddCleanup(g, func(q Queue) { _ = q.Close() }, queue)
	return g, nil
}

// failed sorts an error of the driver's, which no input should be able to cause.
func failed(err error) error { return fault.Default(fault.ErrInternal, err) }

func (g *gpu) Workers() int { return 1 }

func (g *gpu) Room(v *value.Value) int64 {
	if v.Device.Block == nil {
		return -1
	}
	return v.Device.Block.Size - v.Device.Offset
}

func (g *gpu) Alloc(v *value.Value, bytes int64, forCaller bool) error {
	block, err := g.queue.Alloc(bytes, forCaller)
	if err == nil {
		v.Device = value.Span{Block: block}
	}
	return fault.Default(fault.ErrLimit, err)
}

func (g *gpu) Free(v *value.Value) {
	if v.Device.Block != nil {
		v.Device.Block.Free()
	}
	v.Device = value.Span{}
}

func (g *gpu) Slice(to, from *value.Value, offset, bytes int64) {
	to.Where, to.Data = value.OnDevice, to.Data[:0]
	to.Device = value.Span{Block: from.Device.Block, Offset: from.Device.Offset + offset, Bytes: bytes}
}

func (g *gpu) Copy(to, from *value.Value) error {
	switch {
	case to.Where == value.OnHost && from.Where == value.OnDevice:
		if err := g.Wait(); err != nil {
			return err
		}
		return failed(g.queue.Download(to.Data, from.Device))
	case to.Where == value.OnHost:
		copy(to.Data, from.Data)
	case from.Where == value.OnHost:
		return failed(g.queue.Upload(to.Device, from.Data))
	case to.Device != from.Device:
		return failed(g.queue.Copy(to.Device, from.Device))
	}
	return nil
}

func (g *gpu) Launch(f *runner.Frame, from *runner.Launch) error {
	if err := f.Err(); err != nil {
		return err
	}
	l := &g.launch
	*l = Launch{Kernel: from.Kernel, Tag: len(g.checked), Buffers: l.Buffers[:0], Params: f.Params(from), Tasks: f.Size(from.Tasks), Scratch: f.Size(from.Scratch)}
	for _, b := range from.Reads {
		l.Buffers = append(l.Buffers, f.Buffer(b).Device.Address())
	}
	for _, b := range from.Writes {
		v := f.Buffer(b)
		v.Where, l.Buffers = value.OnDevice, append(l.Buffers, v.Device.Address())
	}
	if len(from.Sites) > 0 {
		g.checked = append(g.checked, checked{from.Sites, len(g.extents)})
		for _, site := range from.Sites {
			g.extents = append(g.extents, f.Size(site.Extent))
		}
	}
	if err := g.queue.Launch(l); err != nil {
		return fmt.Errorf("%s: %w", from.Label, failed(err))
	} else if len(g.checked) == mostChecked {
		return g.Wait()
	}
	return nil
}

// Wait also explains any bad index that a kernel has met.
func (g *gpu) Wait() error {
	bad, tag, err := g.queue.Finish()
	if err = failed(err); bad.Site != 0 {
		c := g.checked[tag]
		err = c.sites[bad.Site-1].OutOfRange(bad.Index, g.extents[c.extents+int(bad.Site)-1])
	}
	g.checked, g.extents = g.checked[:0], g.extents[:0]
	return err
}
