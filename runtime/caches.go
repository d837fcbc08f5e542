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
	var links []plan.Link
	if m.target != settings.Reference {
		for _, l := range stream.Links {
			links = append(links, plan.Link{Input: slices.Index(p.takes, l.Input), Output: l.Output})
		}
	}
	g, caches := &growing{limit: m.engine.Limit()}, plan.CachesOf(p.graph, links...)
	var others []*runner.Link
	for _, l := range stream.Links {
		if i := slices.IndexFunc(caches, func(c plan.Cache) bool { return c.Output == l.Output }); i >= 0 {
			g.caches = append(g.caches, cache{caches[i], l, g.sizes.Slot(caches[i].Length), g.sizes.Slot(caches[i].Room)})
		} else {
			others = append(others, l)
		}
	}
	if caches == nil {
		plain, err := m.programs.instance(p)
		if x, ok := plain.(*runner.Runner); ok && err == nil {
			err = keepDense(x, others)
		}
		return plain, err
	}
	code, err := p.withCaches(caches)
	if err != nil {
		return nil, err
	}
	g.prepare(p.graph, plan.Capacities(caches))
	if g.Runner, err = code.NewRunner(m.engine); err == nil {
		err = keepDense(g.Runner, others)
	}
	return g, err
}

// keepDense has x take and give links as ordinary tensors, which on a GPU stay there.
func keepDense(x *runner.Runner, links []*runner.Link) error {
	for _, l := range links {
		if err := x.Lay(l, runner.Spacing{}); err != nil {
			return err
		} else if x.Keep != nil {
			x.Keep[l.Output] = true
		}
	}
	return nil
}

// growing runs a program whose caches grow in place, and gives them the room for that.
type growing struct {
	*runner.Runner
	caches []cache
	limit  int64

	sizes   dim.Table
	values  []int64 // of sizes
	symbols []symbol

	capacities value.Value // the program's last input
	in         []*value.Value
}

type cache struct {
	plan.Cache
	link         *runner.Link
	length, room dim.Slot
}

// A symbol is a size that a dim of an input gives.
type symbol struct {
	input, axis int
	slot        dim.Slot
}

func (g *growing) prepare(of *graph.Graph, capacities int) {
	for i, v := range of.Inputs {
		for axis, d := range v.Shape {
			if d.IsSymbol() && v.Kind == value.Tensor {
				g.symbols = append(g.symbols, symbol{i, axis, g.sizes.Slot(d)})
			}
		}
	}
	g.values, g.capacities = make([]int64, g.sizes.Len()), value.Value{Elem: dtype.Uint8, Shape: make([]int, capacities+1)}
}

// fewestInCache spares a short text all moves.
const fewestInCache = 128

func (g *growing) Run(ctx context.Context, in, out []*value.Value) error {
	for _, s := range g.symbols {
		g.values[s.slot] = int64(in[s.input].Shape[s.axis])
	}
	if err := g.sizes.Eval(g.values, 0, len(g.values)); err != nil {
		return err
	}
	if err := g.chooseCapacities(in); err != nil {
		return err
	}
	for _, c := range g.caches {
		var spacing runner.Spacing
		if out[c.Output].Data, out[c.Output].Device = nil, (value.Span{}); c.Capacity != plan.Dense {
			spacing = runner.Spacing{Axis: c.Axis, Capacity: g.capacities.Shape[c.Capacity]}
		}
		if err := g.Lay(c.link, spacing); err != nil {
			return err
		}
	}
	g.in = append(append(g.in[:0], in...), &g.capacities)
	err := g.Runner.Run(ctx, g.in, out)
	clear(g.in)
	for _, c := range g.caches {
		if c.link.Damaged = err != nil && c.Shifts; err == nil {
			past, present := in[c.Input], out[c.Output]
			present.Elem, present.Shape = past.Elem, append(present.Shape[:0], past.Shape...)
			present.Shape[c.Axis] = int(g.values[c.length])
			if present.Where, present.Device = past.Where, past.Device; past.Where != value.OnDevice {
				present.Data = past.Data[:present.Len()*present.Elem.Size()]
			}
		}
	}
	return err
}

// chooseCapacities leaves room to spare where a cache must grow, as far as the memory limit allows.
func (g *growing) chooseCapacities(in []*value.Value) error {
	capacities := g.capacities.Shape
	for shift := 1; shift <= 64; shift++ { // each try halves what is spare
		clear(capacities)
		for _, c := range g.caches {
			room := max(int(g.values[c.room]), in[c.Input].Shape[c.Axis], 1)
			if had := c.link.Spacing.Capacity; had >= room && shift < 64 {
				room = had
			} else {
				room = max(room+room>>shift, 2*fewestInCache>>shift)
			}
			if c.Capacity != plan.Dense {
				capacities[c.Capacity] = max(capacities[c.Capacity], room)
			}
		}
		var bytes float64
		for _, c := range g.caches {
			size := float64(in[c.Input].Elem.Size())
			for axis, n := range in[c.Input].Shape {
				if axis == c.Axis && c.Capacity != plan.Dense {
					n = capacities[c.Capacity]
				}
				size *= float64(n)
			}
			bytes += size
		}
		if bytes <= float64(g.limit) {
			return nil
		}
	}
	return fault.Errorf(ErrLimit, "caches of length %d are past the memory limit of %d bytes", slices.Max(capacities), g.limit)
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
