package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/cmd/compile/internal/bench"
	"github.com/smelt/smelt/cmd/compile/internal/progress"
	"github.com/smelt/smelt/codegen"
	"github.com/smelt/smelt/internal/support/clock"
	"github.com/spf13/cobra"
)

// benchReport is the JSON that bench prints. Its fields are promised.
type benchReport struct {
	MedianMS float64      `json:"median_ms"`
	MinMS    float64      `json:"min_ms"`
	Runs     int          `json:"runs"`
	LoadMS   float64      `json:"load_ms"`
	FirstMS  float64      `json:"first_ms,omitempty"` // the first run, which is not among the others
	Profile  []bench.Line `json:"profile,omitempty"`
	Peak     *bench.Peak  `json:"peak,omitempty"`

	*generationReport
}

func newBenchReport(load, first time.Duration, ascending []time.Duration) *benchReport {
	ms := func(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
	runs := len(ascending)
	return &benchReport{MedianMS: ms(ascending[runs/2]), MinMS: ms(ascending[0]), Runs: runs, LoadMS: ms(load), FirstMS: ms(first)}
}

func benchCommand() *cobra.Command {
	var flags runFlags
	var text generation
	var seconds float64
	var asJSON, profiled bool
	cmd := &cobra.Command{
		Use:   "bench MODEL",
		Short: "Time a model's runs",
		Example: `  compile bench model.onnx --random --size batch=8
  compile bench model.onnx --input pixels=photo.npy --threads 1 --profile
  compile bench model.smelt --data inputs --seconds 5 --json
  compile bench decoder.onnx --last-logits --prompt 64 --generate 48`,
		RunE: verb(func(cmd *cobra.Command, path string) error {
			if !(0 <= seconds && seconds <= 1e6) {
				return misusef("--seconds is %g, but must be from 0 to 1e6", seconds)
			}
			if profiled && flags.target == goTarget {
				return misusef("--profile cannot see into the target %q; use Go's own profiler on an emitted package", goTarget)
			}
			measure := flags.measure
			if cmd.Flags().Changed("prompt") || cmd.Flags().Changed("generate") {
				if err := text.check(&flags); err != nil {
					return err
				}
				measure = text.measure
			}
			report, err := measure(cmd, path, seconds)
			if err != nil {
				return err
			}
			if profiled {
				var profile bench.Profile
				if _, err := measure(cmd, path, seconds, profile.Attach); err != nil {
					return err
				}
				report.Profile = profile.Lines()
				if target, err := codegen.Resolve(flags.target); err == nil {
					peak, err := bench.MeasurePeak(target, cmp.Or(flags.threads, runtime.GOMAXPROCS(0)))
					if err != nil {
						return err
					}
					report.Peak = &peak
				}
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), report)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "median %.4g ms, best %.4g ms, over %d runs; loaded in %.4g ms\n", report.MedianMS, report.MinMS, report.Runs, report.LoadMS)
			if report.generationReport != nil {
				fmt.Fprintln(cmd.OutOrStdout(), report.rates())
			}
			if report.Peak != nil {
				fmt.Fprintf(cmd.OutOrStdout(), "this machine's peaks: %v\n", report.Peak)
			}
			return bench.Print(cmd.OutOrStdout(), report.Profile)
		}),
	}
	flags.add(cmd)
	text.add(cmd)
	cmd.Flags().Float64Var(&seconds, "seconds", 1, "run for `S` seconds, and three times at least")
	cmd.Flags().BoolVar(&profiled, "profile", false, "time each kernel too, in a second set of runs")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (f *runFlags) measure(cmd *cobra.Command, path string, seconds float64, options ...smelt.Option) (*benchReport, error) {
	if f.target == goTarget {
		report, _, err := f.runAsGo(cmd, path, 1+time.Duration(seconds*float64(time.Second)))
		if err != nil {
			return nil, err
		}
		return newBenchReport(report.Load, 0, report.Times), nil
	}
	start := clock.Now()
	model, ports, err := f.open(path, options...)
	if err != nil {
		return nil, err
	}
	defer model.Close()
	load := clock.Now() - start
	values, err := f.inputs.read(cmd, ports)
	if err != nil {
		return nil, err
	}
	progress.Say(cmd.Context(), "timing")
	session, inputs, outputs := model.NewSession(), public(values), smelt.Values{}
	run := func() error { return session.Run(cmd.Context(), inputs, outputs) }
	start = clock.Now()
	if err := run(); err != nil {
		return nil, err
	}
	first := clock.Now() - start
	times, err := bench.Time(seconds, run)
	if err != nil {
		return nil, err
	}
	return newBenchReport(load, first, times), nil
}

func printJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}
