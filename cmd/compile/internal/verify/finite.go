package verify

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/reference"
	"github.com/smelt/smelt/internal/support/value"
)

// specials is a set of the kinds of floats that are not finite.
type specials uint8

const (
	infinity specials = 1 << iota
	nan
)

func (s specials) String() string {
	return map[specials]string{infinity: "an infinity", nan: "a NaN", infinity | nan: "an infinity and a NaN"}[s]
}

func specialsIn(values ...*value.Value) (found specials) {
	for _, v := range values {
		found |= specialsIn(v.Items...)
		if v.Kind != value.Tensor || !v.Elem.IsFloat() {
			continue
		}
		for i := range v.Len() {
			if x := v.Elem.Float(v.Elem.Load(v.Data, i)); math.IsNaN(x) {
				found |= nan
			} else if math.IsInf(x, 0) {
				found |= infinity
			}
		}
	}
	return found
}

// A tracer follows NaN and infinities through a run of the reference. A node makes one if none of
// its operands has that kind, so the -inf of a mask, which comes from a constant, is no node's doing.
type tracer struct {
	holds   map[*graph.Value]specials
	sources map[*graph.Value][]*graph.Value // of a value that is not looked at: a view, or the input of a subgraph
	watch   map[*graph.Node]func([]*value.Value) error

	made   specials
	makers []string
}

// makers names the first node of g that makes an infinity and the first that makes a NaN, in their
// order, or gives "" if there are none.
func (j Job) makers(ctx context.Context, g *graph.Graph) (string, error) {
	t := &tracer{holds: map[*graph.Value]specials{}, sources: map[*graph.Value][]*graph.Value{}, watch: map[*graph.Node]func([]*value.Value) error{}}
	for k, v := range g.Inputs {
		t.holds[v] = specialsIn(j.Inputs[k])
	}
	t.follow(g)
	options := j.Options
	options.Watch = t.watch
	_, err := reference.Run(ctx, g, j.Inputs, options)
	return strings.Join(t.makers, ", and "), err
}

func (t *tracer) follow(g *graph.Graph) {
	for _, n := range g.Nodes {
		if _, isView := n.Op.(graph.View); isView { // which may be far larger than its operand
			t.sources[n.Out[0]] = n.In
			continue
		}
		for _, body := range bodies(n) {
			// A body's inputs line up with the last operands of its node.
			for i, v := range body.Inputs {
				t.sources[v] = n.In[len(n.In)-len(body.Inputs)+i:][:1]
			}
			t.follow(body)
		}
		t.watch[n] = func(results []*value.Value) error {
			t.see(n, results)
			return nil
		}
	}
}

func bodies(n *graph.Node) []*graph.Graph {
	if op, ok := n.Op.(graph.Fused); ok {
		return []*graph.Graph{op.Body}
	}
	return graph.Subgraphs(n.Op)
}

func (t *tracer) of(values []*graph.Value) (found specials) {
	for _, v := range values {
		found |= t.holds[v] | t.of(t.sources[v])
	}
	return found
}

// see takes the results of n. What has been made once is not reported again, which also spares
// following it from one iteration of a loop to the next.
func (t *tracer) see(n *graph.Node, results []*value.Value) {
	for i, v := range n.Out {
		t.holds[v] = specialsIn(results[i])
	}
	if len(n.In) == 0 || bodies(n) != nil { // a constant, or a group of nodes that answer for themselves
		return
	}
	if fresh := t.of(n.Out) &^ t.of(n.In) &^ t.made; fresh != 0 {
		t.made |= fresh
		t.makers = append(t.makers, fmt.Sprintf("the first to make %v is %s", fresh, n.Label()))
	}
}

// newSpecials is a comparison that minds only NaN and infinities of which want has none.
func newSpecials(got, want []*value.Value) error {
	for k := range want {
		if fresh := specialsIn(got[k]) &^ specialsIn(want[k]); fresh != 0 {
			return fmt.Errorf("it makes %v, and the reference does not", fresh)
		}
	}
	return nil
}
