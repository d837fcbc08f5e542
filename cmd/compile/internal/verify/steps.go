package verify

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/reference"
	"github.com/smelt/smelt/internal/support/value"
)

// batch is how many steps have their results in memory at once. The target runs once for each batch.
const batch = 64

// firstStep runs the fused graph on the reference, and describes the first step whose results on the
// target differ. If adopt is set the reference goes on from the target's results, so that each step
// answers only for itself. An If or a Loop is one step.
func (j Job) firstStep(ctx context.Context, adopt bool, compare func(got, want []*value.Value) error) (found string, err error) {
	steps := slices.DeleteFunc(slices.Clone(j.Fused.Nodes), func(n *graph.Node) bool {
		return len(n.Out) == 0 || graph.Is[graph.View](n.Out[0]) || graph.Is[graph.Const](n.Out[0]) || graph.Is[graph.Unpack](n.Out[0])
	})
	var pending []*value.Value
	options := j.Options
	options.Watch = map[*graph.Node]func([]*value.Value) error{}
	for i, n := range steps {
		options.Watch[n] = func(want []*value.Value) (err error) {
			if i%batch == 0 {
				if pending, err = j.Target(exposing(j.Fused, steps[i:min(i+batch, len(steps))])); err != nil {
					return err
				}
			}
			got := pending[:len(want)]
			pending = pending[len(want):]
			if difference := compare(got, want); difference != nil {
				found = describe(i+1, n, difference)
				return errFound
			}
			if adopt {
				copy(want, got)
			}
			return nil
		}
	}
	if _, err = reference.Run(ctx, j.Fused, j.Inputs, options); errors.Is(err, errFound) {
		return found, nil
	}
	return "", err
}

var errFound = errors.New("a step differs")

// exposing returns g up to the last of steps, with their results as its outputs.
func exposing(g *graph.Graph, steps []*graph.Node) *graph.Graph {
	part := &graph.Graph{Inputs: g.Inputs, InputNames: g.InputNames, Nodes: g.Nodes[:slices.Index(g.Nodes, steps[len(steps)-1])+1]}
	for _, n := range steps {
		for _, v := range n.Out {
			part.Outputs, part.OutputNames = append(part.Outputs, v), append(part.OutputNames, "result"+strconv.Itoa(len(part.Outputs)))
		}
	}
	return part
}
