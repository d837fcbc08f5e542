package runner

import (
	"fmt"
	"math"

	"github.com/smelt/smelt/internal/support/clock"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/pool"
	"github.com/smelt/smelt/internal/support/sizes"
	"github.com/smelt/smelt/internal/support/value"
)

// Frame is the state of one block in one runner.
type Frame struct {
	*Runner
	Block *Block

	sizes   []int64
	params  []int64       // of the launches, copied from sizes when they are bound
	stale   bool          // a symbol has changed since the last complete run
	buffers []value.Value // in those that kernels write, only the elements are set
	lastRun int64
	owner   owner // of its outputs

	arenas    []arena     // by segment
	spares    []*reserved // by buffer: memory for one that is needed on a side where it has none
	yields    []account   // by output
	exchanges []exchangeState
	starts    []int64     // of the regions of the segment being bound
	header    value.Value // of the output being copied
}

// reserved is a block of the runner's, and what the run has needed of it.
type reserved struct {
	value   value.Value
	account account
}

type arena struct {
	reserved
	bytes, scratch int64 // what its segment needs
}

func (r *Runner) newFrame(b *Block) *Frame {
	f := &Frame{
		Runner: r, Block: b, sizes: make([]int64, len(b.Sizes)), params: make([]int64, b.Params), stale: true,
		buffers: make([]value.Value, b.Buffers),
		arenas:  make([]arena, len(b.Segments)), spares: make([]*reserved, b.Buffers), yields: make([]account, len(b.Outputs)),
		exchanges: make([]exchangeState, b.Exchanges),
	}
	for _, c := range b.Constants {
		v := &f.buffers[c.Buffer]
		if *v = *r.program.Constants[c.Number]; r.engine.host.allocate != nil {
			v.Data = append(r.engine.host.allocate(len(v.Data))[:0], v.Data...)
		}
	}
	return f
}

// Size returns the value of a slot.
func (f *Frame) Size(slot sizes.Slot) int64 { return f.sizes[slot] }

// Params returns the values of a launch's parameters.
func (f *Frame) Params(l *Launch) []int64 { return f.params[l.At:][:len(l.Params)] }

// Buffer returns the value in a buffer.
func (f *Frame) Buffer(b Buffer) *value.Value { return &f.buffers[b] }

func (f *Frame) set(symbol sizes.Slot, n int64) {
	if f.sizes[symbol] != n {
		f.sizes[symbol], f.stale = n, true
	}
}

// shape returns the values of slots, in the memory of into.
func (f *Frame) shape(into []int, slots []sizes.Slot) []int {
	into = into[:0]
	for _, slot := range slots {
		into = append(into, int(f.sizes[slot]))
	}
	return into
}

func (f *Frame) run(in, out []*value.Value) error {
	if f.lastRun != f.ledger.run {
		f.lastRun, f.entered = f.ledger.run, append(f.entered, f)
	}
	b := f.Block
	if err := f.receive(b.Inputs, in); err != nil {
		return err
	}
	for i := range b.Segments {
		if err := f.enterSegment(i, out); err != nil {
			return err
		}
		for _, step := range b.Segments[i].Steps {
			if err := f.do(step); err != nil {
				return err
			}
		}
	}
	for i := range b.Outputs {
		if err := f.assign(out[i], f.view(&b.Outputs[i], &f.header), &f.yields[i], f.owner, f.keeps(i)); err != nil {
			return err
		}
	}
	f.stale = false
	return nil
}

// keeps reports whether an output may stay on the GPU.
func (f *Frame) keeps(output int) bool {
	return f.owner == byRunner || f.Keep == nil || f.Keep[output]
}

func (f *Frame) do(step Step) error {
	if l, ok := step.(*Launch); ok {
		if v := f.variant(l); v != nil {
			return f.doVariant(v)
		}
	}
	if f.Observe == nil {
		return step.run(f)
	}
	start := clock.Now()
	err := step.run(f)
	if err == nil {
		err = f.device.Wait()
	}
	f.Observe(step, clock.Now()-start, f)
	return err
}

func (f *Frame) doVariant(v *Variant) error {
	for _, l := range v.Launches {
		if err := f.do(l); err != nil {
			return err
		}
	}
	return nil
}

// enterSegment gives the buffers of segment i their memory. All of that is charged before any is
// allocated, so that a refusal comes at once and a run knows how much of the budget to wait for.
func (f *Frame) enterSegment(i int, out []*value.Value) error {
	s, a := &f.Block.Segments[i], &f.arenas[i]
	if f.stale {
		if err := f.bind(i); err != nil {
			return err
		}
	}
	if err := f.chargeSegment(s, a); err != nil {
		return err
	}
	if f.stale {
		if err := f.makeRoom(f.working, &a.value, a.bytes, byRunner); err != nil {
			return err
		}
		for _, t := range s.Temporaries {
			f.device.Slice(&f.buffers[t.Buffer], &a.value, f.starts[t.Place], f.sizes[t.Bytes])
		}
	}
	for _, o := range s.Outputs {
		to, by := out[o.Place], f.owner
		if !f.keeps(o.Place) {
			to, by = &f.spareFor(o.Buffer).value, byRunner
		}
		if err := f.resize(f.working, to, f.sizes[o.Bytes], by); err != nil {
			return err
		}
		b := &f.buffers[o.Buffer]
		b.Where, b.Data, b.Device = to.Where, to.Data, to.Device
	}
	return nil
}

func (f *Frame) chargeSegment(s *Segment, a *arena) error {
	err := f.charge(&a.account, a.bytes, byRunner)
	if err == nil {
		err = f.charge(&f.scratch, a.scratch, byRunner)
	}
	for _, o := range s.Outputs {
		if err == nil {
			err = f.charge(&f.yields[o.Place], f.sizes[o.Bytes], f.owner)
		}
		if err == nil && !f.keeps(o.Place) {
			err = f.charge(&f.spareFor(o.Buffer).account, f.sizes[o.Bytes], byRunner)
		}
	}
	if err != nil {
		return err
	}
	return f.cover(0)
}

func (f *Frame) spareFor(b Buffer) *reserved {
	if f.spares[b] == nil {
		f.spares[b] = new(reserved)
	}
	return f.spares[b]
}

// bind computes the sizes of segment i, checks them, and lays its arena out.
func (f *Frame) bind(i int) error {
	s, a, from := &f.Block.Segments[i], &f.arenas[i], 0
	if i > 0 {
		from = f.Block.Segments[i-1].SizesEnd
	}
	if err := sizes.Eval(f.Block.Sizes, f.sizes, from, s.SizesEnd); err != nil {
		return err
	}
	for i := range s.Checks {
		if c := &s.Checks[i]; f.sizes[c.Violation] != 0 {
			return &fault.Error{Kind: fault.ErrInput, Input: c.Input, Err: fmt.Errorf("%s: %w", c.Label, sizes.Explain(c.Message, f.shape(nil, c.Args)))}
		}
	}
	a.bytes, a.scratch, f.starts = 0, 0, f.starts[:0]
	for _, region := range s.Regions {
		if f.sizes[region] > math.MaxInt64-memory.Line-a.bytes {
			return sizes.ErrOverflow
		}
		f.starts, a.bytes = append(f.starts, a.bytes), a.bytes+onLines(f.sizes[region])
	}
	for _, step := range s.Steps {
		if l, ok := step.(*Launch); ok {
			if err := f.bindLaunch(l, a); err != nil {
				return err
			}
		}
	}
	return nil
}

// bindLaunch refuses a launch that is too large to be run, and notes its scratch memory and parameters.
func (f *Frame) bindLaunch(l *Launch, a *arena) error {
	if v := f.variant(l); v != nil {
		for _, l := range v.Launches {
			if err := f.bindLaunch(l, a); err != nil {
				return err
			}
		}
		return nil
	}
	tasks, scratch := f.sizes[l.Tasks], f.sizes[l.Scratch]
	if tasks == 0 {
		return nil
	}
	if err := pool.CheckTask(f.sizes[l.Work], f.engine.limit); err != nil {
		return fmt.Errorf("%s: %w", l.Label, err)
	}
	bytes, fits := sizes.Mul(onLines(scratch), int64(f.device.Workers()))
	if !fits || bytes < scratch || tasks > math.MaxInt {
		return sizes.ErrOverflow
	}
	a.scratch = max(a.scratch, bytes)
	for i, slot := range l.Params {
		f.params[l.At+i] = f.sizes[slot]
	}
	return nil
}

// variant returns the one that runs in place of l at f's sizes, if any does.
func (f *Frame) variant(l *Launch) *Variant {
	for i := range l.Variants {
		if v := &l.Variants[i]; f.sizes[v.When] != 0 {
			return v
		}
	}
	return nil
}

// forget drops what f refers to of the caller's values, and of the results of calls.
func (f *Frame) forget() {
	f.drop(f.Block.Inputs)
	for i := range f.Block.Segments {
		for _, o := range f.Block.Segments[i].Outputs {
			f.buffers[o.Buffer].Data, f.buffers[o.Buffer].Device = nil, value.Span{}
		}
	}
	f.header.Data, f.header.Device = nil, value.Span{}
	for i := range f.exchanges {
		f.exchanges[i].forget(f)
	}
}

func (f *Frame) drop(incoming []Incoming) {
	for i := range incoming {
		v := &f.buffers[incoming[i].Buffer]
		v.Shape, v.Data, v.Strings, v.Items, v.Device.Block = nil, nil, nil, nil, nil
	}
}
