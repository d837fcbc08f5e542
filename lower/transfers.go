package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// placeTransfers adds the copies between the host and a GPU to b and to the blocks within it.
//
// What a kernel writes stays on the GPU, and what Go code gives stays on the host, until the other
// side reads it. Where a model's input lies is the caller's choice, and what a subgraph takes and
// gives may lie on either side: such a value gets its transfer too, which then may have nothing to do.
func placeTransfers(b *plan.Block) {
	t := transfers{usual: map[*plan.Buffer]plan.Side{}, certain: map[*plan.Buffer]plan.Side{}}
	t.block(b, nil, nil)
}

type transfers struct {
	usual   map[*plan.Buffer]plan.Side // where a buffer is expected to be made
	certain map[*plan.Buffer]plan.Side // the sides that are sure to have it by now
	steps   []plan.Step                // of the segment so far
}

// block rewrites the steps of b. At the end, the host reads some of its outputs for a node.
func (t transfers) block(b *plan.Block, node *graph.Node, onHost []plan.Operand) {
	for i, segment := range b.Segments {
		t.steps = nil
		for _, step := range segment.Steps {
			t.step(step)
			t.steps = append(t.steps, step)
		}
		if i == len(b.Segments)-1 {
			t.readAll(plan.Host, node, onHost...)
		}
		segment.Steps = t.steps
	}
}

func (t *transfers) step(step plan.Step) {
	node := step.Source()
	switch s := step.(type) {
	case *plan.Launch:
		var written []*plan.Buffer
		for _, l := range s.Forms() {
			reads := len(l.Buffers) - l.Writes
			for _, b := range l.Buffers[:reads] {
				if !slices.Contains(written, b) {
					t.read(plan.Device, node, b)
				}
			}
			written = append(written, l.Buffers[reads:]...)
		}
		t.made(plan.Device, written...)
	case *plan.Fill:
		t.made(plan.Host, s.To)
	case *plan.Bind:
		t.readAll(plan.Host, node, s.Values)
	case *plan.Call:
		t.readAll(plan.Host, node, s.Args...)
		t.made(plan.Host, s.Results...)
	case *plan.If:
		t.readAll(plan.Host, node, s.Args[0])
		t.expect(slices.Concat(s.Then.Inputs, s.Else.Inputs, s.Results))
		t.block(s.Then, nil, nil)
		t.block(s.Else, nil, nil)
	case *plan.Loop:
		t.readAll(plan.Host, node, s.Args[:2]...)
		t.readAll(plan.Device, node, s.Args[2+s.Carried:]...) // once, and not in each iteration
		t.made(plan.Host, s.Body.Inputs[0])
		t.expect(slices.Concat(s.Body.Inputs[1:], s.Results[:s.Carried]))
		t.block(s.Body, node, slices.Concat(s.Body.Outputs[:1], s.Body.Outputs[1+s.Carried:]))
		t.made(plan.Host, s.Results[s.Carried:]...)
	}
}

func (t *transfers) made(side plan.Side, buffers ...*plan.Buffer) {
	for _, b := range buffers {
		t.usual[b], t.certain[b] = side, side
	}
}

// expect notes buffers that mostly lie on the GPU.
func (t *transfers) expect(buffers []*plan.Buffer) {
	for _, b := range buffers {
		t.usual[b] = plan.Device
	}
}

func (t *transfers) readAll(side plan.Side, node *graph.Node, operands ...plan.Operand) {
	for _, o := range operands {
		t.read(side, node, o.Buffer)
	}
}

func (t *transfers) read(side plan.Side, node *graph.Node, b *plan.Buffer) {
	movable := b.Type.IsPlain() || side == plan.Host && b.Type.Kind == value.Tensor && b.Type.Elem != dtype.String
	// Constants are put on the GPU when the model is loaded, and a temporary that nothing writes is empty.
	settled := b.Home == plan.Constant || side == plan.Device && b.Home != plan.Incoming && t.usual[b] == 0
	if movable && !settled && t.certain[b]&side == 0 {
		t.certain[b] |= side
		t.steps = append(t.steps, &plan.Transfer{From: plan.From{Node: node}, Buffer: b, To: side, Usual: t.usual[b]&^side != 0})
	}
}
