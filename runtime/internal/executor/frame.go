package executor

import (
	"fmt"
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
)

// A frame is the state of one block in one executor.
type frame struct {
	*Executor
	*block
	dims    []int64
	stale   bool          // a symbol has changed since the last complete run
	buffers []value.Value // by ID; only Data is set in those that kernels write
	arenas  [][]byte      // by segment
	starts  []int64       // of the regions of the segment being bound
	states  []state
	result  value.Value
	mirrors []mirror // on a device: one for each buffer, and then each arena
}

func (x *Executor) newFrame(b *block) *frame {
	f := &frame{
		Executor: x, block: b, dims: make([]int64, b.table.Len()), stale: true,
		buffers: make([]value.Value, len(b.Buffers)), arenas: make([][]byte, len(b.segments)), states: make([]state, b.states),
	}
	for _, buffer := range b.Buffers {
		if buffer.Home == plan.Constant {
			f.buffers[buffer.ID] = *buffer.Constant
			if data := buffer.Constant.Data; x.settings.Allocate != nil {
				f.buffers[buffer.ID].Data = append(x.settings.Allocate(len(data))[:0], data...)
			}
		}
	}
	if x.remote != nil {
		f.startRemote()
	}
	return f
}

func (f *frame) run(in, out []*value.Value) error {
	if err := f.arrive(f.inputs, in); err != nil {
		return fmt.Errorf("input %w", err)
	}
	for i := range f.segments {
		s := &f.segments[i]
		if f.stale {
			if err := f.bind(i); err != nil {
				return err
			}
		}
		for _, buffer := range s.outputs {
			if err := f.lend(&f.buffers[buffer.ID], out[buffer.Place], f.dims[buffer.bytes]); err != nil {
				return err
			}
		}
		for _, step := range s.steps {
			if err := step.run(f); err != nil {
				return err
			}
		}
	}
	for i := range f.outputs {
		if err := f.assign(out[i], f.view(&f.outputs[i], &f.result)); err != nil {
			return err
		}
	}
	f.stale = false
	return nil
}

// lend has a buffer use the memory of the output that it is.
func (x *Executor) lend(buffer, out *value.Value, bytes int64) (err error) {
	if x.remote != nil {
		err = x.resizeRemote(out, bytes)
	} else {
		err = x.resize(out, bytes)
	}
	buffer.Data, buffer.Where, buffer.Remote = out.Data, out.Where, out.Remote
	return err
}

func (f *frame) set(symbol dim.Slot, n int64) {
	if f.dims[symbol] != n {
		f.dims[symbol], f.stale = n, true
	}
}

// bind computes the dims of segment i, checks them, and places its temporaries.
func (f *frame) bind(i int) error {
	s, from := &f.segments[i], 0
	if i > 0 {
		from = f.segments[i-1].end
	}
	if err := f.table.Eval(f.dims, from, s.end); err != nil {
		return err
	}
	for i := range s.checks {
		if c := &s.checks[i]; f.dims[c.violation] != 0 {
			return fmt.Errorf("%s: %w", c.Label, graph.Explain(c.Message, f.sizes(nil, c.args)))
		}
	}
	var total int64
	f.starts = f.starts[:0]
	for _, region := range s.regions {
		size := f.dims[region]
		if size > math.MaxInt64-memory.Line-total {
			return dim.ErrOverflow
		}
		f.starts, total = append(f.starts, total), total+(size+memory.Line-1)&-memory.Line
	}
	if f.remote != nil {
		return f.placeRemote(i, total)
	}
	if err := f.hold(&f.arenas[i], total); err != nil {
		return err
	}
	for _, buffer := range s.temps {
		f.buffers[buffer.ID].Data = f.arenas[i][f.starts[buffer.Place]:][:f.dims[buffer.bytes]]
		if f.settings.Allocate != nil {
			f.buffers[buffer.ID].Data = f.settings.Allocate(int(f.dims[buffer.bytes]))
		}
	}
	return nil
}

// assign copies a value into memory that to already has, where it can. Containers share their
// items, which nothing changes.
func (x *Executor) assign(to, from *value.Value) error {
	if from.Where == value.OnDevice {
		if err := x.assignRemote(to, from); err != nil {
			return err
		}
	} else if err := x.resize(to, int64(len(from.Data))); err != nil {
		return err
	} else if len(from.Data) > 0 && &to.Data[0] != &from.Data[0] {
		copy(to.Data, from.Data)
	}
	to.Kind, to.Elem, to.Items = from.Kind, from.Elem, from.Items
	to.Shape, to.Strings = append(to.Shape[:0], from.Shape...), append(to.Strings[:0], from.Strings...)
	return nil
}

// sizes returns the values of slots, in the memory of into.
func (f *frame) sizes(into []int, slots []dim.Slot) []int {
	into = into[:0]
	for _, slot := range slots {
		into = append(into, int(f.dims[slot]))
	}
	return into
}
