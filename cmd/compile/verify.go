package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/cmd/compile/internal/gotarget"
	"github.com/smelt/smelt/cmd/compile/internal/verify"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/artifact"
	"github.com/smelt/smelt/internal/model/compiler"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/standalone"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/passes"
	"github.com/smelt/smelt/runtime"
	"github.com/spf13/cobra"
)

type verifyFlags struct {
	modelFlags
	inputs inputFlags
	expect string
	job    verify.Job
}

func verifyCommand() *cobra.Command {
	var f verifyFlags
	cmd := &cobra.Command{
		Use:     "verify MODEL",
		Short:   "Compare a target with the reference, or with recorded outputs",
		Long:    "Compare a target with the reference, or with recorded outputs.\nIf they differ, name the pass and the ONNX nodes at fault, and exit with status 1.\nWith --weights or --precision, check the float32 model in that way, and then say how far they move each output.",
		Example: "  compile verify model.onnx --random\n  compile verify model.onnx --data inputs --expect outputs --target portable",
		RunE:    verb(f.verify),
	}
	f.addRunning(cmd)
	f.inputs.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.expect, "expect", "", "compare the Kth output with `DIR`/output_K.pb")
	flags.Float64Var(&f.job.Rtol, "rtol", 1e-3, "let a float differ by this `PART` of itself")
	flags.Float64Var(&f.job.AtolOfMax, "atol-of-max", 1e-4, "and by this `PART` of the largest in its tensor")
	flags.Float64Var(&f.job.Atol, "atol", 1e-7, "and by this `AMOUNT`")
	return cmd
}

func (f *verifyFlags) verify(cmd *cobra.Command, path string) error {
	job := f.job
	if !(min(job.Rtol, job.Atol, job.AtolOfMax) >= 0) {
		return misusef("a tolerance must not be negative")
	}
	// Rounding activations magnifies the least difference, so it is the float32 model that must agree.
	floats := f.modelFlags
	floats.weights, floats.precision = "", precisions[0]
	if _, err := f.options(); err != nil {
		return err
	}
	source, s, err := floats.source(path)
	if err != nil {
		return err
	}
	defer source.Close()
	ports := gotarget.Required(source)
	values, err := f.inputs.read(cmd, ports)
	if err != nil {
		return err
	}
	job.Inputs = values.Ordered(ports)
	var spec specialise.Spec
	if job.Fused, spec, err = gotarget.Pick(source, job.Inputs); err != nil {
		return compiler.Named(path, err)
	}
	if err := addPasses(cmd.Context(), &job, source, spec, s); err != nil {
		return compiler.Named(path, err)
	}
	if f.expect != "" {
		if job.Recorded, err = readRecorded(f.expect, job.Fused); err != nil {
			return err
		}
	}
	job.Target = func(g *graph.Graph) ([]*value.Value, error) { return runGraph(cmd.Context(), g, job.Inputs, s) }
	if err := job.Run(cmd.Context(), cmd.OutOrStdout()); err != nil {
		return compiler.Named(path, err)
	}
	if f.weights == "" && f.precision != "bfloat16" {
		return nil
	}
	return f.reportCost(cmd, path, job)
}

// reportCost says how far --weights and --precision move the outputs of job's float32 model.
func (f *verifyFlags) reportCost(cmd *cobra.Command, path string, job verify.Job) error {
	source, s, err := f.source(path)
	if err != nil {
		return err
	}
	defer source.Close()
	g, _, err := gotarget.Pick(source, job.Inputs)
	if err != nil {
		return compiler.Named(path, err)
	}
	got, err := runGraph(cmd.Context(), g, job.Inputs, s)
	if err != nil {
		return compiler.Named(path, err)
	}
	var changes []string
	if from, ok := source.(*compiler.Source); ok && f.weights != "" {
		changes = append(changes, fmt.Sprintf("%d weights in %s", from.Quantiser.Weights, f.weights))
	}
	if s.Machine().BFloat16 {
		changes = append(changes, "products in bfloat16")
	} else if f.precision == "bfloat16" {
		changes = append(changes, "no product in bfloat16, which this target lacks")
	}
	fmt.Fprintf(cmd.OutOrStdout(), "with %s, beside the float32 model:\n", strings.Join(changes, " and "))
	return compiler.Named(path, job.Cost(cmd.OutOrStdout(), got))
}

// addPasses gives job the graph that its passes started from, and a way to run them again. For an
// artifact those are the target's alone.
func addPasses(ctx context.Context, job *verify.Job, source specialise.Source, spec specialise.Spec, s *settings.Settings) (err error) {
	start, skipped, stages := job.Fused, s.Skip, (*passes.Optimizer).Run
	switch from := source.(type) {
	case *compiler.Source:
		start, err = from.Import(ctx, spec)
		skipped = from.Optimizer.Skip
	case *artifact.Source:
		var stored artifact.Graphs
		stored, err = from.Neutral()
		start, skipped, stages = stored.General, stored.Skip, (*passes.Optimizer).ForTarget
		if spec.Parted && stored.Parted != nil {
			start = stored.Parted
		}
	}
	if err != nil {
		return err
	}
	job.Compile = func(skip []string) (*graph.Graph, error) {
		return stages(&passes.Optimizer{Skip: slices.Concat(skipped, skip), Machine: s.Machine(), Stopped: ctx.Err}, start)
	}
	// Dead code is always removed: an overflow that nothing reads explains nothing.
	all := slices.DeleteFunc(passes.Names(), func(name string) bool { return name == "dead_code" })
	if s.Target != settings.Reference {
		job.Passes = all
	}
	job.Plain, err = job.Compile(all)
	return err
}

func readRecorded(folder string, g *graph.Graph) ([]*value.Value, error) {
	recorded := make([]*value.Value, len(g.Outputs))
	for k, v := range g.Outputs {
		path := filepath.Join(folder, fmt.Sprintf("output_%d.pb", k))
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("output %q: %w", g.OutputNames[k], err)
		}
		if recorded[k], err = onnxpb.ParseValue(data, v.Kind); err != nil {
			return nil, compiler.Named(path, err)
		}
	}
	return recorded, nil
}

// runGraph runs a graph that has been through the passes.
func runGraph(ctx context.Context, g *graph.Graph, given []*value.Value, s *settings.Settings) ([]*value.Value, error) {
	source := specialise.Only(g)
	if s.Target == goTarget {
		report, err := gotarget.Run(ctx, source, standalone.Job{Inputs: given, Threads: s.Threads, MaxBytes: s.MemoryLimit})
		if err != nil {
			return nil, err
		}
		return report.Outputs, nil
	}
	model, err := runtime.New(source, func(to *settings.Settings) { *to = *s })
	if err != nil {
		return nil, err
	}
	defer model.Close()
	inputs := smelt.Values{}
	for k, name := range g.InputNames {
		inputs[name] = (*smelt.Value)(value.Hide(given[k]))
	}
	results, err := model.Run(ctx, inputs)
	if err != nil {
		return nil, err
	}
	outputs := make([]*value.Value, len(g.Outputs))
	for k, name := range g.OutputNames {
		outputs[k] = (*value.Opaque)(results[name]).Reveal()
	}
	return outputs, nil
}
