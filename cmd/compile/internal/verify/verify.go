// Package verify checks a target on one model and one set of inputs.
//
// It compares the outputs with the reference's, or with recorded ones. Where they differ it looks
// for the cause: in a kernel, in a pass, or in rounding errors that grow from kernel to kernel.
package verify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/reference"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/tolerance"
)

// Job is what to check.
type Job struct {
	Plain, Fused *graph.Graph // before and after the passes
	Inputs       []*value.Value
	Recorded     []*value.Value // the outputs to compare with, or nil for the reference's

	// Target runs a graph on Inputs.
	Target func(*graph.Graph) ([]*value.Value, error)
	// Passes runs the passes again, and shows the graph after each. It is nil for an artifact.
	Passes func(after func(pass string, g *graph.Graph)) error

	tolerance.Tolerance
	reference.Options
}

// Run writes a line for each output. If any differs, its error names the cause.
func (j Job) Run(ctx context.Context, w io.Writer) error {
	got, err := j.Target(j.Fused)
	if err != nil {
		return err
	}
	want := j.Recorded
	if want == nil {
		if want, err = reference.Run(ctx, j.Plain, j.Inputs, j.Options); err != nil {
			return fmt.Errorf("the target runs, but the reference fails: %w", err)
		}
	}
	agree := true
	for k, name := range j.Fused.OutputNames {
		if err := j.Compare(got[k], want[k]); err != nil {
			agree = false
			fmt.Fprintf(w, "%s: %v\n", name, err)
		} else {
			fmt.Fprintf(w, "%s: agrees, to within %.2g\n", name, distance(got[k], want[k]))
		}
	}
	if agree {
		return nil
	}
	return j.cause(ctx, want)
}

// cause tries the explanations from the most exact to the least.
func (j Job) cause(ctx context.Context, want []*value.Value) error {
	if step, err := j.firstStep(ctx, true); err != nil {
		return err
	} else if step != "" {
		return fmt.Errorf("the first kernel that differs from the reference, on the same operands, is %s", step)
	}
	differs := func(g *graph.Graph) error {
		got, err := reference.Run(ctx, g, j.Inputs, j.Options)
		if err != nil {
			return err
		}
		return j.CompareAll(got, want)
	}
	if j.Recorded != nil && differs(j.Plain) != nil {
		return errors.Join(ctx.Err(), errors.New("no kernel differs from the reference, which differs from the recorded outputs too: "+
			"an op is read in another way, or the tolerance is too tight for this model"))
	}
	if j.Passes != nil && differs(j.Fused) != nil {
		var first error
		err := j.Passes(func(pass string, g *graph.Graph) {
			if first == nil && differs(g) != nil {
				first = fmt.Errorf("no kernel differs from the reference, but the results change with the pass %q, which --skip switches off", pass)
			}
		})
		if err = errors.Join(ctx.Err(), err, first); err != nil {
			return err
		}
	}
	if step, err := j.firstStep(ctx, false); err != nil {
		return err
	} else if step != "" {
		return fmt.Errorf("no kernel differs on the same operands, but their rounding errors grow, and first pass the tolerance in %s", step)
	}
	return errors.New("the outputs differ, but no kernel does when its results are kept apart: suspect how they share memory")
}

// distance is the largest difference between the finite floats of two values that agree.
func distance(a, b *value.Value) (most float64) {
	for i := range min(len(a.Items), len(b.Items)) {
		most = max(most, distance(a.Items[i], b.Items[i]))
	}
	for i := 0; a.Kind == value.Tensor && b.Kind == value.Tensor && a.Elem.IsFloat() && i < a.Len(); i++ {
		if d := math.Abs(a.Elem.Float(a.Elem.Load(a.Data, i)) - b.Elem.Float(b.Elem.Load(b.Data, i))); d > most {
			most = d
		}
	}
	return most
}

func describe(number int, n *graph.Node, difference error) string {
	names := make([]string, len(n.Origins))
	for i, o := range n.Origins {
		names[i] = o.String()
	}
	return fmt.Sprintf("number %d, from the nodes %s: %v", number, strings.Join(names, ", "), difference)
}
