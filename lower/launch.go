package lower

import (
	"slices"
	"strconv"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/support/dtype"
)

// A schedule is a kernel, and how to launch it.
type schedule struct {
	code                 *kernel.Kernel
	text                 string // of the code
	kernel               int    // its number, once the job is done
	params               []dim.Expr
	tasks, scratch, work dim.Expr
	sites                []site

	then      *schedule // a second kernel, or nil
	workspace dim.Expr  // how many floats the two share
}

// A site is where a node of the body, given by its position, takes an index from data.
type site struct {
	node   int
	extent dim.Expr
}

// A scheduler writes the kernel for an evaluator's body. Its name tells it from the others.
type scheduler struct {
	name   string
	write  func(*evaluator) (tasks, work dim.Expr)
	varies bool // whether it may ask about sizes
}

var usual = scheduler{write: (*evaluator).byStructure, varies: true}

// launch adds the step that computes body.
func (b *block) launch(body *graph.Graph, in, out []place) {
	b.step(b.withStages(b.scheduledBy(usual, body, in, out), body, in, out))
}

// scheduledBy returns the launch for body. On a CPU it is empty until the next settle.
func (b *block) scheduledBy(how scheduler, body *graph.Graph, in, out []place) *plan.Launch {
	common := plan.Launch{From: b.from(), Writes: len(out)}
	if fused, _ := b.nodeOp().(graph.Fused); fused.Body != body {
		common.Node = &graph.Node{Op: graph.Fused{Body: body}, In: body.Inputs, Out: body.Outputs, Origins: body.Origins()}
	}
	// Offsets are parameters, so that one kernel serves all the pieces of a concat or a split.
	var strided []graph.Strided
	offsets := map[dim.Expr]dim.Expr{}
	for i, p := range slices.Concat(in, out) {
		if (p.Offset != dim.Expr{}) {
			symbol := dim.Int("offset " + strconv.Itoa(i))
			offsets[symbol], p.Offset = p.Offset, symbol
		}
		strided, common.Buffers = append(strided, p.Strided), append(common.Buffers, p.buffer)
	}
	scheduled := func(s *schedule) *plan.Launch {
		l := common
		l.Kernel, l.Params, l.Tasks, l.Scratch, l.Work = s.kernel, s.params, s.tasks, s.scratch, s.work
		if len(offsets) > 0 {
			l.Params = nil
			for _, p := range s.params {
				l.Params = append(l.Params, p.Substitute(offsets))
			}
		}
		for _, site := range s.sites {
			l.Sites = append(l.Sites, plan.Site{Label: body.Nodes[site.node].Label(), Extent: site.extent})
		}
		return &l
	}
	step, segment := new(plan.Launch), b.segment()
	launches := func(v variant) []*plan.Launch {
		if v.then == nil {
			return []*plan.Launch{scheduled(v.schedule)}
		}
		both := []*plan.Launch{scheduled(v.schedule), scheduled(v.then)}
		workspace := b.bufferIn(segment, plan.Temporary, graph.Tensor(dtype.Float32, v.workspace.Mul(v.when)))
		for _, l := range both {
			l.Buffers, l.Writes = append(slices.Clone(l.Buffers), workspace), l.Writes+1
		}
		return both
	}
	b.order(how, body, strided, func(all []variant) {
		general := launches(all[len(all)-1])
		*step = *general[0]
		for _, v := range all[:len(all)-1] {
			step.Variants = append(step.Variants, plan.Variant{Name: v.name, When: v.when, Launches: launches(v)})
		}
		if len(general) > 1 { // only a variant can have several launches
			step.Variants = append(step.Variants, plan.Variant{Name: "two steps", When: dim.One, Launches: launches(all[len(all)-1])})
		}
	})
	if b.machine.Routines { // withStages builds on the launch
		b.settle()
	}
	return step
}

func (b *block) nodeOp() graph.Op {
	if b.node == nil {
		return nil
	}
	return b.node.Op
}

// byStructure leaves e's body to the schedule for the nodes that dictate its loops.
func (e *evaluator) byStructure() (tasks, work dim.Expr) {
	switch nodes := structured(e.body); {
	case len(nodes) == 0:
		if w := e.asSliding(); w != nil {
			return e.windows(w)
		}
		return e.nest()
	case graph.Is[graph.PackedMatMul](nodes[0].Out[0]) && areSiblings(nodes):
		return e.blockGEMM(nodes...)
	case len(nodes) > 1 && areSiblings(nodes):
		return e.gemm(nodes...)
	case len(nodes) > 1 && e.machine.Routines:
		return e.gpuAttention(nodes)
	case len(nodes) > 1:
		return e.attention(nodes)
	case graph.Is[graph.Winograd](nodes[0].Out[0]):
		return e.winograd(nodes[0].Op.(graph.Winograd), nodes[0])
	case graph.IsContraction(nodes[0].Op) && e.machine.Routines:
		return e.gpuGEMM(nodes[0])
	case graph.Is[graph.Conv](nodes[0].Out[0]):
		return e.convolution(nodes[0].Op.(graph.Conv), nodes[0])
	case graph.IsContraction(nodes[0].Op):
		return e.gemm(nodes[0])
	case graph.Is[graph.Splice](nodes[0].Out[0]):
		return e.splice(nodes[0].Op.(graph.Splice), nodes[0])
	case graph.Is[graph.Scan](nodes[0].Out[0]):
		return e.scan(nodes[0])
	case e.machine.Routines:
		return e.gpuScatter(nodes[0])
	default:
		return e.scatter(nodes[0])
	}
}

// schedule makes the kernel for e's body.
func (j *job) schedule(e *evaluator) *schedule {
	s := &schedule{}
	s.tasks, s.work = j.how.write(e)
	if j.record(e, s); e.handover != nil {
		s.then, s.workspace = j.second(e), e.handover.floats
	}
	return s
}

// record completes s with the kernel that e has written.
func (j *job) record(e *evaluator, s *schedule) *schedule {
	s.params, s.scratch, s.sites = e.params, e.scratch, e.sites
	s.code = &kernel.Kernel{Buffers: len(e.strided), Params: len(e.params), Body: e.top.body, Library: e.library}
	if e.handover != nil {
		s.code.Buffers++
	}
	s.text, j.written = s.code.String(), append(j.written, s)
	return s
}

// structured returns the nodes of body that dictate the loops around them.
func structured(body *graph.Graph) (nodes []*graph.Node) {
	for _, n := range body.Nodes {
		switch n.Op.(type) {
		case graph.MatMul, graph.Conv, graph.Winograd, graph.PackedMatMul:
			nodes = append(nodes, n)
		case graph.Scan, graph.Scatter, graph.Splice:
			if len(body.Nodes) > 1 || !slices.Equal(body.Outputs, n.Out) {
				graph.Failf("a %s must be a kernel of its own", graph.Name(n.Op))
			}
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// identity is the same for two bodies only if they compute the same on the same strides.
func identity(body *graph.Graph, strided []graph.Strided) string {
	text := make([]byte, 0, 2048)
	ids := make(map[*graph.Value]int, len(body.Inputs)+len(body.Nodes))
	list := func(values []*graph.Value) {
		for _, v := range values {
			if _, seen := ids[v]; !seen {
				ids[v] = len(ids)
			}
			text = strconv.AppendInt(append(text, ' '), int64(ids[v]), 10)
		}
		text = append(text, ';')
	}
	dims := func(es ...dim.Expr) {
		for _, e := range es {
			text = append(e.Append(text), ',')
		}
		text = append(text, ';')
	}
	for _, v := range body.Inputs {
		text = append(append(text, v.Elem.String()...), v.Layout.String()...)
		dims(v.Shape...)
	}
	for _, s := range strided {
		dims(s.Offset)
		dims(s.Strides...)
	}
	list(body.Inputs)
	for _, n := range body.Nodes {
		text = append(text, graph.Identity(n.Op)...)
		list(n.In)
		list(n.Out)
	}
	list(body.Outputs)
	return string(text)
}
