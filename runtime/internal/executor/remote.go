package executor

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/device"
	"github.com/smelt/smelt/internal/support/value"
)

// On a device, what kernels write stays in its memory. A value crosses over only when the other
// side reads it: up for a launch, and down for a library call, a size or a condition.

// remote is an executor's state on a device.
type remote struct {
	stream  device.Stream
	stays   []bool         // the program's, and those that Keep adds
	results []*value.Value // the outputs before they are downloaded
	launch  device.Launch
	checked []checked // the launches with lookups since the last finish, by tag
	extents []int64
}

// checked remembers enough of a launch to explain its fault, which comes to light only later.
type checked struct {
	*plan.Launch
	extents int // where those of its sites start
}

// A mirror is memory for a buffer's elements on the side where they did not begin.
type mirror struct {
	host   []byte
	remote value.Remote
}

func (p *Program) loadRemote(lowered *plan.Program) (err error) {
	names := lowered.Graph.OutputNames
	p.stays = make([]bool, len(lowered.Main.Outputs))
	for _, name := range p.settings.KeepOutputs {
		if !slices.Contains(names, name) {
			return fmt.Errorf("the output %q cannot be kept on the GPU: the model gives %q", name, names)
		}
		p.stays[slices.Index(names, name)] = true
	}
	p.device, err = device.LoadCUDA(lowered, p.settings)
	return err
}

func (f *frame) startRemote() {
	f.mirrors = make([]mirror, len(f.buffers)+len(f.segments))
	for _, b := range f.Buffers {
		if r, ok := f.device.Constant(b.Constant); ok {
			f.buffers[b.ID].Where, f.buffers[b.ID].Remote = value.OnBoth, r
		}
	}
}

// Keep leaves an output on the device.
func (x *Executor) Keep(output int) { x.remote.stays[output] = true }

// runRemote is Run on a device.
func (x *Executor) runRemote(in, out []*value.Value) (err error) {
	r := x.remote
	if r.stream == nil {
		if r.stream, err = x.device.NewStream(); err != nil {
			return err
		}
		r.results = blanks(len(out))
		runtime.AddCleanup(x, func(s device.Stream) { _ = s.Close() }, r.stream)
	}
	for i, stays := range r.stays {
		if stays {
			r.results[i] = out[i]
		}
	}
	err = x.frame.run(in, r.results)
	// A bad index comes first, since any other error may follow from it.
	if fault := x.finish(); fault != nil {
		return fault
	}
	for i := 0; i < len(out) && err == nil; i++ {
		if !r.stays[i] {
			err = x.download(out[i], r.results[i])
		}
	}
	return err
}

// mostChecked bounds the memory of checked in a long loop.
const mostChecked = 1 << 14

// finish waits for the device, and explains any bad index that it met.
func (x *Executor) finish() error {
	r := x.remote
	if r == nil {
		return nil
	}
	fault, tag, err := r.stream.Finish()
	if fault.Site != 0 {
		c := r.checked[tag]
		err = outOfRange(c.Sites[fault.Site-1], fault.Index, r.extents[c.extents+int(fault.Site)-1])
	}
	r.checked, r.extents = r.checked[:0], r.extents[:0]
	return err
}

// grow gives r that many bytes, of any contents.
func (x *Executor) grow(r *value.Remote, bytes int64, keep bool) error {
	if had := r.Room(); r.Block == nil || bytes > had {
		if err := x.afford(bytes - had); err != nil {
			return err
		}
		block, err := x.remote.stream.Alloc(x.roomFor(bytes, had), keep)
		if err != nil {
			return err
		}
		if !keep {
			if x.held += block.Size - had; r.Block != nil {
				r.Block.Free()
			}
		}
		*r = value.Remote{Block: block}
	}
	r.Bytes = bytes
	return nil
}

// resizeRemote is resize for a value that the device will write.
func (x *Executor) resizeRemote(v *value.Value, bytes int64) error {
	v.Where, v.Data = value.OnDevice, v.Data[:0]
	keep := false
	for i, stays := range x.remote.stays {
		keep = keep || stays && x.remote.results[i] == v
	}
	return x.grow(&v.Remote, bytes, keep)
}

// placeRemote puts the temporaries of segment i in an arena on the device.
func (f *frame) placeRemote(i int, bytes int64) error {
	arena := &f.mirrors[len(f.buffers)+i].remote
	if err := f.grow(arena, bytes, false); err != nil {
		return err
	}
	for _, buffer := range f.segments[i].temps {
		f.buffers[buffer.ID] = value.Value{
			Where:  value.OnDevice,
			Remote: value.Remote{Block: arena.Block, Offset: f.starts[buffer.Place], Bytes: f.dims[buffer.bytes]},
		}
	}
	return nil
}

// send makes sure that the device has a buffer's elements.
func (f *frame) send(b *plan.Buffer) error {
	v := &f.buffers[b.ID]
	if v.Where != value.OnHost {
		return nil
	}
	to := &f.mirrors[b.ID].remote
	if err := f.grow(to, int64(len(v.Data)), false); err != nil {
		return err
	}
	v.Where, v.Remote = value.OnBoth, *to
	return f.remote.stream.Upload(*to, v.Data)
}

// sendAll spares a loop's body from sending the same operands in each iteration.
func (f *frame) sendAll(operands []operand) error {
	for i := range operands {
		if f.remote != nil && operands[i].Type.IsPlain() {
			if err := f.send(operands[i].Buffer); err != nil {
				return err
			}
		}
	}
	return nil
}

// fetch makes sure that the host has a buffer's elements.
func (f *frame) fetch(b *plan.Buffer) error {
	v := &f.buffers[b.ID]
	if v.Where != value.OnDevice {
		return nil
	}
	if err := f.hostMemory(b, v.Remote.Bytes); err != nil {
		return err
	}
	if err := f.finish(); err != nil {
		return err
	}
	v.Where = value.OnBoth
	return f.remote.stream.Download(v.Data, v.Remote)
}

func (f *frame) fetchAll(operands []operand) error {
	for i := range operands {
		if err := f.fetch(operands[i].Buffer); err != nil {
			return err
		}
	}
	return nil
}

// hostMemory moves a buffer to that many bytes of the host's, of any contents.
func (f *frame) hostMemory(b *plan.Buffer, bytes int64) error {
	m := &f.mirrors[b.ID]
	if err := f.hold(&m.host, bytes); err != nil {
		return err
	}
	f.buffers[b.ID].Where, f.buffers[b.ID].Data = value.OnHost, m.host[:bytes]
	return nil
}

// download is assign into the host's memory. The two may be one value.
func (x *Executor) download(to, from *value.Value) error {
	if from.Where != value.OnDevice {
		return x.assign(to, from)
	}
	if err := x.finish(); err != nil {
		return err
	}
	if err := x.resize(to, from.Remote.Bytes); err != nil {
		return err
	}
	to.Where, to.Kind, to.Elem, to.Items, to.Shape = value.OnHost, from.Kind, from.Elem, nil, append(to.Shape[:0], from.Shape...)
	return x.remote.stream.Download(to.Data, from.Remote)
}

// downloadAll brings values to the host.
func (x *Executor) downloadAll(values []*value.Value) error {
	for _, v := range values {
		if v.Where == value.OnDevice {
			if err := x.download(v, v); err != nil {
				return err
			}
		}
	}
	return nil
}

// assignRemote is the part of assign that copies elements within the device.
func (x *Executor) assignRemote(to, from *value.Value) error {
	if err := x.resizeRemote(to, from.Remote.Bytes); err != nil || to.Remote == from.Remote {
		return err
	}
	return x.remote.stream.Copy(to.Remote, from.Remote)
}

// A product is a plan.Product in slots.
type product struct {
	sizes    []dim.Slot
	matrices [3][]dim.Slot
}

func (b *block) product(p *plan.Product) *product {
	if p == nil {
		return nil
	}
	s := &product{sizes: b.slots([]dim.Expr{p.Batch, p.Rows, p.Depth, p.Columns})}
	for i, m := range p.Matrices {
		s.matrices[i] = b.slots([]dim.Expr{m.Offset, m.Batch, m.Row, m.Column})
	}
	return s
}

func (s *launch) runRemote(f *frame) error {
	r, dims := f.remote, f.dims
	l := &r.launch
	*l = device.Launch{Kernel: s.Kernel, Tag: len(r.checked), Buffers: l.Buffers[:0], Params: l.Params[:0], Tasks: dims[s.tasks], Scratch: dims[s.scratch]}
	for i, buffer := range s.Buffers {
		if i >= len(s.Buffers)-s.Writes {
			f.buffers[buffer.ID].Where = value.OnDevice
		} else if err := f.send(buffer); err != nil {
			return err
		}
		l.Buffers = append(l.Buffers, f.buffers[buffer.ID].Remote.Address())
	}
	for _, slot := range s.params {
		l.Params = append(l.Params, dims[slot])
	}
	if p := s.product; p != nil {
		l.Batch, l.Rows, l.Depth, l.Columns = dims[p.sizes[0]], dims[p.sizes[1]], dims[p.sizes[2]], dims[p.sizes[3]]
		for i, m := range p.matrices {
			l.Matrices[i] = device.Matrices{Offset: dims[m[0]], Batch: dims[m[1]], Row: dims[m[2]], Column: dims[m[3]]}
		}
	}
	if len(s.Sites) > 0 {
		r.checked = append(r.checked, checked{s.Launch, len(r.extents)})
		for _, slot := range s.extents {
			r.extents = append(r.extents, dims[slot])
		}
	}
	err := f.afford(l.Scratch)
	if err == nil {
		err = r.stream.Launch(l)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.Node.Label(), err)
	} else if len(r.checked) == mostChecked {
		return f.finish()
	}
	return nil
}
