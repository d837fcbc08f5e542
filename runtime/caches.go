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
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/runner"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/runtime/internal/executor"
)

// streamInstance returns what runs p for a stream: with the links that are caches in place, if there are any.
func (m *model) streamInstance(p *program, stream *runner.Stream) (instance, error) {
	g := &growing{limit: m.engine.Limit(), capacity: value.Value{Elem: dtype.Uint8, Shape: []int{0, 0}}}
	for _, l := range stream.Links {
		if c, ok := m.cache(p, l, g.caches); ok {
			g.caches, g.links = append(g.caches, c), append(g.links, l)
		} else {
			l.Space(runner.Spacing{})
		}
	}
	if g.caches == nil {
		plain, err := m.programs.instance(p)
		if x, ok := plain.(*runner.Runner); ok && x.Keep != nil {
			for _, l := range stream.Links {
				x.Keep[l.Output] = true
			}
		}
		return plain, err
	}
	code, err := p.withCaches(g.caches)
	if err != nil {
		return nil, err
	}
	g.added = sizeOf(p.graph, g.caches[0].Added)
	g.Runner, err = code.NewRunner(m.engine)
	return g, err
}

// growing runs a program whose caches grow in place, and gives them the room for that.
type growing struct {
	*runner.Runner
	caches []plan.Cache
	links  []*runner.Link // of each cache
	added  func(in []*value.Value) int
	limit  int64

	capacity value.Value // the program's last input
	in       []*value.Value
}

// fewestInCache spares a short text all moves.
const fewestInCache = 128

func (g *growing) Run(ctx context.Context, in, out []*value.Value) error {
	length := in[g.caches[0].Input].Shape[g.caches[0].Axis] + g.added(in)
	capacity, err := g.capacityFor(length, in)
	if err != nil {
		return err
	}
	for i, c := range g.caches {
		g.links[i].Space(runner.Spacing{Axis: c.Axis, Capacity: capacity})
		out[c.Output].Data = nil
	}
	g.capacity.Shape[0], g.in = capacity, append(append(g.in[:0], in...), &g.capacity)
	err = g.Runner.Run(ctx, g.in, out)
	if clear(g.in); err != nil {
		return err
	}
	for _, c := range g.caches {
		past, present := in[c.Input], out[c.Output]
		present.Elem, present.Shape = past.Elem, append(present.Shape[:0], past.Shape...)
		present.Shape[c.Axis] = length
		present.Data = past.Data[:present.Len()*present.Elem.Size()]
	}
	return nil
}

// capacityFor leaves room to spare where it must grow, as far as the memory limit allows.
func (g *growing) capacityFor(length int, in []*value.Value) (int, error) {
	var bytes float64 // for each position
	for _, c := range g.caches {
		past := in[c.Input]
		position := float64(past.Elem.Size())
		for axis, size := range past.Shape {
			if axis != c.Axis {
				position *= float64(size)
			}
		}
		bytes += position
	}
	most := int(float64(g.limit) / max(bytes, 1))
	if max(length, 1) > most {
		return 0, fault.Errorf(ErrLimit, "caches of length %d are past the memory limit of %d bytes", length, g.limit)
	}
	if had := g.links[0].Spacing.Capacity; had >= max(length, 1) {
		return min(had, most), nil
	}
	return min(max(length+length/2, fewestInCache), most), nil
}

// cache returns l as a cache of p, if it is one that grows in step with the others.
func (m *model) cache(p *program, l *runner.Link, others []plan.Cache) (plan.Cache, bool) {
	g := p.graph
	c, ok := plan.CacheOf(g, slices.Index(p.takes, l.Input), l.Output)
	if !ok || m.target == settings.Reference || m.target == settings.CUDA || sizeOf(g, c.Added) == nil {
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
func (p *program) withCaches(caches []plan.Cache) (*executor.Program, error) {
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
