package main

import (
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/model/compiler"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/suggest"
	"github.com/smelt/smelt/passes"
	"github.com/smelt/smelt/runtime"
	"github.com/spf13/cobra"
)

var targets = []string{"auto", "avx2", "avx512", "neon", "portable", "reference", goTarget, settings.CUDA}

var precisions = []string{"float32", "bfloat16"}

var weightFormats = []string{"int8", "int4"}

// modelFlags are the flags that say how a model is compiled and run.
type modelFlags struct {
	dims, outputs, skip []string
	target, precision   string
	weights             string
	lastLogits          bool
	threads             int
	tf32, roundFactors  bool
}

func (f *modelFlags) addCompiling(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.dims, "dim", nil, "fix a dim, as `NAME=SIZE`, or rename one, as INPUT:AXIS=NAME")
	flags.StringArrayVar(&f.outputs, "output", nil, "give the value `NAME` in place of the model's outputs")
	flags.StringVar(&f.weights, "weights", "", "quantise the weights of matmuls and embeddings to a `FORMAT`: "+strings.Join(weightFormats, ", "))
	offer(cmd, "weights", weightFormats)
	flags.BoolVar(&f.lastLogits, "last-logits", false, "compute a language model's logits for the last position only")
	flags.StringSliceVar(&f.skip, "skip", nil, "switch off the `PASSES` named: "+strings.Join(passes.Names(), ", "))
	offer(cmd, "skip", passes.Names())
}

func (f *modelFlags) addTarget(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.target, "target", "auto", "the `TARGET` that runs the model: "+strings.Join(targets, ", "))
	offer(cmd, "target", targets)
	cmd.Flags().StringVar(&f.precision, "precision", precisions[0], "let products round their operands to `TYPE`, if the CPU then runs them faster: "+strings.Join(precisions, ", "))
	offer(cmd, "precision", precisions)
}

func (f *modelFlags) addRunning(cmd *cobra.Command) {
	f.addCompiling(cmd)
	f.addTarget(cmd)
	cmd.Flags().IntVar(&f.threads, "threads", 0, "use `N` threads (default: one for each CPU)")
	cmd.Flags().BoolVar(&f.tf32, "tf32", false, "on the target cuda, let large products round their factors to TF32")
	cmd.Flags().BoolVar(&f.roundFactors, "round-factors", false, "on the target cuda, round what is multiplied by weights of 16 bits to their type")
}

var (
	fixedDim   = regexp.MustCompile(`^(.+)=(\d+)$`)
	renamedDim = regexp.MustCompile(`^(.+):(\d+)=([^=]+)$`)
)

// warnings prints what makes a model much slower than it should be.
var warnings = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))

func (f *modelFlags) options() ([]smelt.Option, error) {
	options := []smelt.Option{smelt.Threads(f.threads), smelt.Outputs(f.outputs...), smelt.SkipPasses(f.skip...), smelt.Logger(warnings)}
	if f.target != "" {
		if !slices.Contains(targets, f.target) {
			return nil, misusef("there is no target %q; %s", f.target, suggest.Hint(f.target, targets))
		}
		options = append(options, smelt.Target(f.target))
	}
	if f.precision != "" {
		if !slices.Contains(precisions, f.precision) {
			return nil, misusef("there is no precision %q; %s", f.precision, suggest.Hint(f.precision, precisions))
		}
		options = append(options, smelt.Precision(f.precision))
	}
	if f.tf32 && f.target != settings.CUDA {
		return nil, misusef("--tf32 needs --target cuda")
	} else if f.roundFactors && f.target != settings.CUDA {
		return nil, misusef("--round-factors needs --target cuda")
	}
	options = append(options, func(s *settings.Settings) { s.TF32, s.RoundFactors = f.tf32, f.roundFactors })
	if f.threads < 0 {
		return nil, misusef("--threads is %d, but must not be negative", f.threads)
	}
	if f.weights != "" {
		if !slices.Contains(weightFormats, f.weights) {
			return nil, misusef("--weights is %q, but must be %s", f.weights, strings.Join(weightFormats, " or "))
		}
		options = append(options, smelt.Weights(f.weights))
	}
	if f.lastLogits {
		options = append(options, smelt.LastLogits())
	}
	for _, name := range f.skip {
		if !slices.Contains(passes.Names(), name) {
			return nil, misusef("there is no pass %q to skip; %s", name, suggest.Hint(name, passes.Names()))
		}
	}
	for _, text := range f.dims {
		option, err := dimOption(text)
		if err != nil {
			return nil, misusef("--dim is %q, but must be NAME=SIZE or INPUT:AXIS=NAME", text)
		}
		options = append(options, option)
	}
	return options, nil
}

func dimOption(text string) (smelt.Option, error) {
	if m := fixedDim.FindStringSubmatch(text); m != nil {
		size, err := strconv.Atoi(m[2])
		return smelt.FixDim(m[1], size), err
	}
	if m := renamedDim.FindStringSubmatch(text); m != nil {
		axis, err := strconv.Atoi(m[2])
		return smelt.RenameDim(m[1], axis, m[3]), err
	}
	return nil, strconv.ErrSyntax
}

// open is smelt.Open, but also gives the inputs' types in full.
func (f *modelFlags) open(path string, more ...smelt.Option) (*smelt.Model, []specialise.Port, error) {
	source, s, err := f.load(path, more...)
	if err != nil {
		return nil, nil, err
	}
	inputs, _ := source.Ports()
	model, err := runtime.New(source, func(to *settings.Settings) { *to = *s })
	return model, inputs, compiler.Named(path, err)
}

// source opens a model without making it runnable.
func (f *modelFlags) source(path string) (specialise.Source, *settings.Settings, error) {
	return f.load(path, smelt.CheckWeights())
}

func (f *modelFlags) load(path string, more ...smelt.Option) (specialise.Source, *settings.Settings, error) {
	options, err := f.options()
	if err != nil {
		return nil, nil, err
	}
	s, err := settings.New(settings.NamedAfter(path, append(options, more...)))
	if err != nil {
		return nil, nil, err
	}
	source, err := compiler.Open(path, s)
	return source, s, err
}

func misusef(format string, args ...any) error { return misuse{fmt.Errorf(format, args...)} }
