package lower

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/plan"
)

// A schedule is a kernel, and how to launch it.
type schedule struct {
	kernel               int
	params               []dim.Expr
	tasks, scratch, work dim.Expr
	sites                []site
}

// A site is where a node of the body, given by its position, takes an index from data.
type site struct {
	node   int
	extent dim.Expr
}

// launch adds the step that computes body.
func (b *block) launch(body *graph.Graph, in, out []place) {
	step := &plan.Launch{From: b.from(), Writes: len(out)}
	if _, fused := b.nodeOp().(graph.Fused); !fused {
		step.Node = &graph.Node{Op: graph.Fused{Body: body}, In: body.Inputs, Out: body.Outputs, Origins: body.Origins()}
	}
	// Offsets are parameters, so that one kernel serves all the pieces of a concat or a split.
	var strided []graph.Strided
	offsets := map[dim.Expr]dim.Expr{}
	for i, p := range slices.Concat(in, out) {
		if (p.Offset != dim.Expr{}) {
			symbol := dim.Int("offset " + strconv.Itoa(i))
			offsets[symbol], p.Offset = p.Offset, symbol
		}
		strided, step.Buffers = append(strided, p.Strided), append(step.Buffers, p.buffer)
	}
	s := b.schedule(body, strided)
	step.Kernel, step.Params, step.Tasks, step.Scratch, step.Work = s.kernel, s.params, s.tasks, s.scratch, s.work
	if len(offsets) > 0 {
		step.Params = nil
		for _, p := range s.params {
			step.Params = append(step.Params, p.Substitute(offsets))
		}
	}
	for _, site := range s.sites {
		step.Sites = append(step.Sites, plan.Site{Label: body.Nodes[site.node].Label(), Extent: site.extent})
	}
	b.step(step)
}

func (b *block) nodeOp() graph.Op {
	if b.node == nil {
		return nil
	}
	return b.node.Op
}

// schedule makes the kernel for body, whose inputs and then outputs lie as strided says.
func (p *program) schedule(body *graph.Graph, strided []graph.Strided) *schedule {
	key := identity(body, strided)
	if s := p.scheduled[key]; s != nil {
		return s
	}
	e := newEvaluator(p.machine, body, strided)
	s := &schedule{}
	switch last := lastStructured(body); {
	case last == nil:
		s.tasks, s.work = e.nest()
	case graph.Is[graph.Winograd](last.Out[0]):
		s.tasks, s.work = e.winograd(last.Op.(graph.Winograd), last)
	case graph.IsContraction(last.Op):
		s.tasks, s.work = e.contraction(last)
	case graph.Is[graph.Scan](last.Out[0]):
		s.tasks, s.work = e.scan(last)
	default:
		s.tasks, s.work = e.scatter(last)
	}
	s.params, s.scratch, s.sites = e.params, e.scratch, e.sites

	k := &kernel.Kernel{Buffers: len(strided), Params: len(e.params), Body: e.top.body}
	text := k.String()
	if _, seen := p.kernels[text]; !seen {
		p.kernels[text], p.Kernels = len(p.Kernels), append(p.Kernels, k)
	}
	s.kernel, p.scheduled[key] = p.kernels[text], s
	return s
}

// lastStructured returns the last node of body that dictates the loops around it, if any does.
func lastStructured(body *graph.Graph) *graph.Node {
	for _, n := range slices.Backward(body.Nodes) {
		switch n.Op.(type) {
		case graph.MatMul, graph.Conv, graph.Winograd:
			return n
		case graph.Scan, graph.Scatter:
			if len(body.Nodes) > 1 || !slices.Equal(body.Outputs, n.Out) {
				graph.Failf("a %s must be a kernel of its own", graph.Name(n.Op))
			}
			return n
		}
	}
	return nil
}

// identity is the same for two bodies only if they compute the same on the same strides.
func identity(body *graph.Graph, strided []graph.Strided) string {
	var text strings.Builder
	ids := map[*graph.Value]int{}
	list := func(values []*graph.Value) {
		for _, v := range values {
			if _, seen := ids[v]; !seen {
				ids[v] = len(ids)
			}
			text.WriteString(" " + strconv.Itoa(ids[v]))
		}
		text.WriteByte(';')
	}
	fmt.Fprint(&text, graph.Types(body.Inputs), strided)
	list(body.Inputs)
	for _, n := range body.Nodes {
		text.WriteString(graph.Identity(n.Op))
		list(n.In)
		list(n.Out)
	}
	list(body.Outputs)
	return text.String()
}
