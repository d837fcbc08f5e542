// Package verify checks a target on one model and one set of inputs.
//
// It compares the outputs with the reference's, or with recorded ones. Where they differ it looks
// for the cause: in a pass, in a node that makes a NaN or an infinity, in a kernel, or in rounding
// errors that grow from kernel to kernel.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sort"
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
	// Passes are those that lead from Plain to Fused, in order. Compile runs them again, but for some.
	Passes  []string
	Compile func(skip []string) (*graph.Graph, error)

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
		if want, err = j.reference(ctx); err != nil {
			return err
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
	if !agree {
		return j.explain(ctx, got, want)
	}
	if found := specialsIn(got...); found != 0 {
		makers, err := j.makers(ctx, j.Plain)
		fmt.Fprintf(w, "the outputs hold %v: %s\n", found, cmp.Or(makers, "it comes from an input or a constant"))
		return err
	}
	return nil
}

func (j Job) reference(ctx context.Context) ([]*value.Value, error) {
	outputs, err := reference.Run(ctx, j.Plain, j.Inputs, j.Options)
	if err != nil {
		return nil, fmt.Errorf("the target runs, but the reference fails: %w", err)
	}
	return outputs, nil
}

// explain says why the target gave got, which is not what it should have, in a line for each finding.
func (j Job) explain(ctx context.Context, got, want []*value.Value) error {
	var findings []error
	if j.Recorded != nil {
		var err error
		if want, err = j.reference(ctx); err != nil {
			return err
		}
		if j.CompareAll(want, j.Recorded) != nil {
			makers, err := j.makers(ctx, j.Plain)
			hint := "an op is read in another way, or the tolerance is too tight for this model"
			findings = append(findings, err, fmt.Errorf("the reference differs from the recorded outputs too: %s", cmp.Or(makers, hint)))
		}
		if j.CompareAll(got, want) == nil {
			return cmp.Or(errors.Join(findings...), errors.New("the target and the recorded outputs are each within the tolerance of the reference, but not of each other"))
		}
	}
	if pass := j.guiltyPass(want); pass != "" {
		findings = append(findings, fmt.Errorf("the outputs first differ with the pass %q, which --skip switches off", pass))
	}
	return errors.Join(append(findings, j.place(ctx, want))...)
}

// guiltyPass bisects the passes for the one with which the target stops giving want. It runs the
// target, and not the reference, since a pass may be exact on paper and yet lose digits in float32.
func (j Job) guiltyPass(want []*value.Value) string {
	failed := false
	first := sort.Search(len(j.Passes), func(count int) bool {
		g, err := j.Compile(j.Passes[count:])
		var got []*value.Value
		if err == nil {
			got, err = j.Target(g)
		}
		failed = failed || err != nil // without fusion, a model may need too much memory
		return err != nil || j.CompareAll(got, want) != nil
	})
	if first == 0 || failed {
		return ""
	}
	return j.Passes[first-1]
}

// place says where the target leaves the reference. It tries the gravest explanations first, since a
// harmless rounding may come long before them.
func (j Job) place(ctx context.Context, want []*value.Value) error {
	if step, err := j.firstStep(ctx, true, newSpecials); err != nil || step != "" {
		return cmp.Or(err, fmt.Errorf("the first kernel that makes a NaN or an infinity of its own is %s", step))
	}
	got, err := reference.Run(ctx, j.Fused, j.Inputs, j.Options)
	if err != nil {
		return err
	}
	if j.CompareAll(got, want) != nil {
		after, errAfter := j.makers(ctx, j.Fused)
		before, errBefore := j.makers(ctx, j.Plain)
		if after != "" && after != before {
			return cmp.Or(errAfter, errBefore, fmt.Errorf("after the passes, %s", after))
		}
		return cmp.Or(errAfter, errBefore, errors.New("after the passes, the reference gives other outputs too"))
	}
	if step, err := j.firstStep(ctx, true, j.CompareAll); err != nil || step != "" {
		return cmp.Or(err, fmt.Errorf("the first kernel that differs from the reference, on the same operands, is %s", step))
	}
	if step, err := j.firstStep(ctx, false, j.CompareAll); err != nil || step != "" {
		return cmp.Or(err, fmt.Errorf("no kernel differs on the same operands, but their rounding errors grow, and first pass the tolerance in %s", step))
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
