package runtime

import (
	"context"
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/runtime/internal/executor"
)

// room says that a tensor has the strides of one with capacity along axis. With no capacity it is dense.
type room struct{ axis, capacity int }

// move lays v out as to says.
func (from *room) move(v *value.Value, to room) {
	if *from == to {
		return
	}
	if from.capacity > 0 && to.capacity > 0 && from.axis != to.axis {
		from.move(v, room{})
	}
	axis := max(from.axis, to.axis)
	inner := v.Elem.Size() * (&value.Value{Shape: v.Shape[axis+1:]}).Len()
	rows, length := (&value.Value{Shape: v.Shape[:axis]}).Len(), v.Shape[axis]*inner
	old, step, oldStep := v.Data[:cap(v.Data)], max(to.capacity*inner, length), max(from.capacity*inner, length)
	moved := memory.Aligned(rows * step)
	for row := range rows {
		copy(moved[row*step:][:length], old[row*oldStep:])
	}
	v.Data, *from = moved[:len(v.Data)], to
}

// runner returns what runs p for s: with the links that are caches in place, if there are any.
func (s *Stream) runner(p *program) (runner, error) {
	m := s.session.model
	var caches []plan.Cache
	var grown []*link
	for _, l := range s.links {
		if c, ok := s.cache(p, l, caches); ok {
			caches, grown = append(caches, c), append(grown, l)
		} else {
			l.room.move(l.kept.inner(), room{})
		}
	}
	if m.programs.settings.Target == settings.CUDA {
		x := p.code.NewExecutor(m.threads)
		for _, l := range s.links {
			x.Keep(l.output)
		}
		return x.Run, nil
	} else if caches == nil {
		return m.programs.runner(p, m.threads), nil
	}
	code, err := m.programs.withCaches(p, caches)
	if err != nil {
		return nil, err
	}
	x, added := code.NewExecutor(m.threads), sizeOf(p.graph, caches[0].Added)
	capacity := &value.Value{Elem: dtype.Uint8, Shape: []int{0, 0}}
	var all []*value.Value
	return func(ctx context.Context, in, out []*value.Value) error {
		length := in[caches[0].Input].Shape[caches[0].Axis] + added(in)
		if capacity.Shape[0] = grown[0].room.capacity; length > capacity.Shape[0] || capacity.Shape[0] == 0 {
			capacity.Shape[0] = max(length+length/2, fewestInCache)
		}
		var bytes float64
		for i, c := range caches {
			past := in[c.Input]
			if to := (room{c.Axis, capacity.Shape[0]}); grown[i].room != to {
				if bytes += dim.Product(dim.Consts(graph.With(past.Shape, c.Axis, to.capacity)...)...).Estimate() * float64(past.Elem.Size()); bytes > float64(m.programs.settings.MemoryLimit) {
					return fmt.Errorf("caches of length %d are past the memory limit of %d bytes", length, m.programs.settings.MemoryLimit)
				}
				grown[i].room.move(past, to)
			}
			out[c.Output].Data = nil
		}
		all = append(append(all[:0], in...), capacity)
		if err := x.Run(ctx, all, out); err != nil {
			return err
		}
		for _, c := range caches {
			past, present := in[c.Input], out[c.Output]
			present.Elem, present.Shape = past.Elem, append(present.Shape[:0], past.Shape...)
			present.Shape[c.Axis] = length
			present.Data = past.Data[:present.Len()*present.Elem.Size()]
		}
		return nil
	}, nil
}

// fewestInCache spares a short text all moves.
const fewestInCache = 128

// cache returns l as a cache of p, if it is one that grows in step with the others.
func (s *Stream) cache(p *program, l *link, others []plan.Cache) (plan.Cache, bool) {
	g, target := p.graph, s.session.model.programs.settings.Target
	c, ok := plan.CacheOf(g, slices.Index(p.takes, l.input), l.output)
	if !ok || target == settings.Reference || target == settings.CUDA || sizeOf(g, c.Added) == nil {
		return c, false
	}
	length := func(c plan.Cache) dim.Expr { return g.Inputs[c.Input].Shape[c.Axis] }
	return c, others == nil || c.Added == others[0].Added && length(c) == length(others[0])
}

// sizeOf returns how to read d from the inputs of g, or nil unless it is a constant or one of their dims.
func sizeOf(g *graph.Graph, d dim.Expr) func(in []*value.Value) int {
	if n, fixed := d.Const(); fixed {
		return func([]*value.Value) int { return int(n) }
	}
	for i, v := range g.Inputs {
		if axis := slices.Index(v.Shape, d); axis >= 0 {
			return func(in []*value.Value) int { return in[i].Shape[axis] }
		}
	}
	return nil
}

// withCaches returns the code of p in which caches grow in place. All streams with those share it.
func (c *programs) withCaches(p *program, caches []plan.Cache) (*executor.Program, error) {
	p.loading.Lock()
	defer p.loading.Unlock()
	key := fmt.Sprint(caches)
	if p.cached[key] == nil {
		code, err := executor.Load(p.graph, p.settings, caches...)
		if err != nil {
			return nil, err
		}
		p.cached[key] = code
		p.own(code)
	}
	return p.cached[key], nil
}
