// Package lower turns a graph into a program: kernels as scheduled loop nests, and the plan that
// launches them.
//
// It takes any verified graph. A view costs nothing, since it only changes the strides with which
// later kernels read. A Fused node is one launch, and so is each computing node outside one. Where
// the best schedule depends on sizes that only a run knows, the launch has several: see variants.go.
package lower

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
)

// Lower schedules g for a machine. Any caches grow in place.
func Lower(g *graph.Graph, m plan.Machine, caches ...plan.Cache) (_ *plan.Program, err error) {
	defer graph.Catch(&err)
	p := &program{machine: m, blamer: graph.NewBlamer(g), jobs: map[string]*job{}, kernels: map[string]int{}}
	p.Graph, p.Main = g, p.block(g, &dim.Scope{}, caches)
	if m.OwnMemory {
		placeTransfers(p.Main)
	}
	return &p.Program, nil
}

type program struct {
	plan.Program
	blamer  *graph.Blamer
	machine plan.Machine
	jobs    map[string]*job // by all that a schedule depends on, since layers repeat
	kernels map[string]int  // by text
	open    []*job          // not yet run
	waiting []func()        // each completes a launch, once its job has run
}

// block lowers one graph.
type block struct {
	*program
	plan.Block
	bound  *dim.Scope // the symbols that have values so far
	places map[*graph.Value]place
	joins  map[*graph.Value]*graph.Node // the concat into whose slice a value is written
	node   *graph.Node                  // the one being lowered
}

// A place is where a value's elements are.
type place struct {
	buffer *plan.Buffer
	graph.Strided
}

func (p *program) block(g *graph.Graph, bound *dim.Scope, caches []plan.Cache) *plan.Block {
	declared := g
	if caches != nil {
		g = withCaches(g, caches)
	}
	b := &block{program: p, bound: bound, places: map[*graph.Value]place{}, joins: joins(declared)}
	b.Segments = []*plan.Segment{{}}
	b.Inputs = b.incoming(g.Inputs)
	b.bound.Add(graph.BareSymbols(g.Inputs)...)
	b.placeCaches(declared, caches)
	for _, b.node = range g.Nodes {
		if graph.Subgraphs(b.node.Op) != nil {
			b.settle() // or its blocks would, and take the blame for a failure
		}
		if err := b.lower(b.node); err != nil {
			panic(graph.Failure{Err: fmt.Errorf("%s: %w", b.node.Label(), err)})
		}
	}
	for i, v := range g.Outputs {
		b.node = v.Def
		out := b.operand(v)
		if out.Buffer.Home == plan.Temporary && out.Buffer.Type.Len() == v.Len() {
			out.Buffer.Home, out.Buffer.Place = plan.Output, i
		}
		b.Outputs = append(b.Outputs, out)
	}
	b.settle()
	assignRegions(&b.Block)
	return &b.Block
}

func (b *block) lower(n *graph.Node) (err error) {
	defer graph.Catch(&err)
	b.check(n)
	switch op := n.Op.(type) {
	case graph.Require:
	case graph.Let:
		b.segment().Lets = append(b.segment().Lets, op)
		b.bound.Add(op.Symbol)
	case graph.Const:
		buffer := b.buffer(plan.Constant, n.Out[0].Type)
		buffer.Constant = op.Value
		b.places[n.Out[0]] = whole(buffer)
	case graph.Dims:
		b.step(&plan.Fill{From: b.from(), To: b.destination(n.Out[0]).buffer, Values: op.Values})
	case graph.View:
		b.view(op, n.In[0], n.Out[0])
	case graph.Concat:
		b.concat(op, n)
	case graph.Scatter:
		if from, to := b.places[n.In[0]], b.destination(n.Out[0]); from.buffer != to.buffer { // else it is a cache
			b.copy(n.In[0].Type, from, to)
		}
		b.compute(alone(n), n)
	case graph.Fused:
		b.compute(op.Body, n)
	case graph.Splice:
		b.splice(n)
	case graph.BlockMatMul:
		b.defined(n)
	default:
		if step := b.hostStep(n); step != nil {
			b.step(step)
			if b.bound.Add(n.Binds()...) {
				b.Segments = append(b.Segments, &plan.Segment{})
			}
		} else {
			b.compute(alone(n), n)
		}
	}
	return nil
}

// defined lowers the plainer primitives that n stands for.
func (b *block) defined(n *graph.Node) {
	definition, _ := graph.Define(n)
	for i, v := range definition.Inputs {
		b.places[v] = b.places[n.In[i]]
	}
	for _, b.node = range definition.Nodes {
		if err := b.lower(b.node); err != nil {
			panic(graph.Failure{Err: err})
		}
	}
	b.node, b.places[n.Out[0]] = n, b.dense(definition.Outputs[0])
}

func (b *block) check(n *graph.Node) {
	if fused, ok := n.Op.(graph.Fused); ok {
		for _, inner := range fused.Body.Nodes {
			b.check(inner)
		}
		return
	}
	for _, c := range n.Constraints {
		c, input := b.blamer.Blame(c)
		b.segment().Checks = append(b.segment().Checks, plan.Check{Constraint: c, Label: n.Label(), Input: input})
	}
}

func (b *block) segment() *plan.Segment { return b.Segments[len(b.Segments)-1] }
func (b *block) from() plan.From        { return plan.From{Node: b.node} }
func (b *block) step(s plan.Step)       { b.segment().Steps = append(b.segment().Steps, s) }

func (b *block) buffer(home plan.Home, t graph.Type) *plan.Buffer {
	return b.bufferIn(b.segment(), home, t)
}

func (b *block) bufferIn(segment *plan.Segment, home plan.Home, t graph.Type) *plan.Buffer {
	buffer := &plan.Buffer{ID: len(b.Buffers), Home: home, Type: t}
	b.Buffers = append(b.Buffers, buffer)
	if home == plan.Temporary {
		segment.Buffers = append(segment.Buffers, buffer)
	}
	return buffer
}

func whole(buffer *plan.Buffer) place { return place{buffer, graph.Stored(buffer.Type)} }

func (b *block) view(op graph.View, x, out *graph.Value) {
	from := b.places[x]
	strided, ok := from.Through(op, x.Type, out.Rank())
	if !ok {
		from = b.dense(x)
		strided, _ = from.Through(op, x.Type, out.Rank())
	}
	b.places[out] = place{from.buffer, strided}
}

// dense returns a place where v lies row-major, and copies it there if there is none.
func (b *block) dense(v *graph.Value) place {
	from := b.places[v]
	if !v.IsPlain() || from.IsDense(v.Type) {
		return from
	}
	to := whole(b.buffer(plan.Temporary, v.Dense()))
	b.copy(v.Type, from, to)
	return to
}

func (b *block) copy(t graph.Type, from, to place) {
	var body graph.Builder
	if b.node != nil {
		body.Origins = b.node.Origins
	}
	stored := body.Op(graph.Store{Order: to.buffer.Type.Order()}, body.Input(t))
	b.launch(body.Finish(stored), []place{from}, []place{to})
}

// alone returns the body of a kernel that is only n.
func alone(n *graph.Node) *graph.Graph {
	body := graph.Builder{Origins: n.Origins}
	in := make([]*graph.Value, len(n.In))
	for i, v := range n.In {
		in[i] = body.Input(v.Type)
	}
	return body.Finish(body.Copy(n, in)...)
}

func (b *block) compute(body *graph.Graph, n *graph.Node) {
	var places []place
	for _, v := range n.In {
		places = append(places, b.places[v])
	}
	for _, v := range n.Out {
		places = append(places, b.destination(v))
	}
	b.launch(body, slices.Clip(places[:len(n.In)]), places[len(n.In):])
}
