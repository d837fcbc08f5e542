package executor

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/support/library"
	"github.com/smelt/smelt/internal/support/value"
)

type fill struct {
	to     *plan.Buffer
	values []dim.Slot
}

func (s *fill) run(f *frame) error {
	if f.remote != nil {
		if err := f.hostMemory(s.to, 8*int64(len(s.values))); err != nil {
			return err
		}
	}
	for i, slot := range s.values {
		binary.LittleEndian.PutUint64(f.buffers[s.to.ID].Data[8*i:], uint64(f.dims[slot]))
	}
	return nil
}

type bind struct {
	from *plan.Buffer
	to   []dim.Slot
}

func (s *bind) run(f *frame) error {
	if err := f.fetch(s.from); err != nil {
		return err
	}
	for i, slot := range s.to {
		f.set(slot, int64(binary.LittleEndian.Uint64(f.buffers[s.from.ID].Data[8*i:])))
	}
	return nil
}

type call struct {
	function library.Func
	exchange
}

func (p *Program) function(s *plan.Call) library.Func {
	if op, ok := s.Node.Op.(graph.Pointwise); ok {
		return func(_ *library.Env, args []*value.Value) ([]*value.Value, error) {
			result, arrays := value.New(args[0].Elem, slices.Clone(args[0].Shape)...), make([][]byte, len(args))
			for i, arg := range args {
				arrays[i] = arg.Data
			}
			return []*value.Value{result}, op.Op.Func()(result.Elem, result.Data, arrays)
		}
	}
	function, ok := p.settings.Calls(s.Name)
	if !ok {
		graph.Failf("%s calls %s, which is not in the library: give it as a custom op", s.Node.Label(), s.Name)
	}
	return function
}

func (s *call) run(f *frame) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%s failed: %v", s.label, r)
		}
	}()
	if err := f.ctx.Err(); err != nil {
		return err
	}
	if err := f.fetchAll(s.args); err != nil {
		return err
	}
	args := s.begin(f).args
	for _, arg := range args {
		arg.Where, arg.Remote = value.OnHost, value.Remote{} // a result may be an argument, changed
	}
	env := library.Env{Client: f.launcher.client, Stop: f.ctx.Done(), Afford: f.afford}
	results, err := env.Call(s.function, args...)
	if err != nil && f.ctx.Err() != nil {
		return f.ctx.Err()
	}
	if err == nil {
		err = f.charge(&f.states[s.state].tab, args, results)
	}
	return s.end(f, results, err)
}

// A timed step reports to the observer of a profile.
type timed struct {
	source plan.Step
	step
}

func (p *Program) observed(source plan.Step, s step) step {
	if p.settings.Observe == nil {
		return s
	}
	return &timed{source, s}
}

func (s *timed) run(f *frame) error {
	start := time.Now()
	err := cmp.Or(s.step.run(f), f.finish())
	elapsed := time.Since(start)
	symbols := make(map[dim.Expr]int64, len(f.symbols))
	for symbol, slot := range f.symbols {
		symbols[symbol] = f.dims[slot]
	}
	f.settings.Observe(s.source, elapsed, symbols)
	return err
}
