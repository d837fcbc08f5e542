// Package settings holds what the options of packages smelt and runtime set.
package settings

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/cpu"
	"github.com/smelt/smelt/internal/support/runner"
)

// The targets that are not the CPU's code generators.
const (
	Reference = "reference" // evaluates the graph op by op
	CUDA      = "cuda"
)

// Settings are all the choices about one model.
type Settings struct {
	specialise.Options
	Skip []string // passes that do not run

	// Until, if set, stops the compiling that is done when a model is opened or built.
	Until context.Context

	Target   string
	BFloat16 bool // products may round their operands to it, where that is quicker
	runner.Config

	Name   string       // of the model, in logs and profiles
	Logger *slog.Logger // or nil

	// These are for the target CUDA.
	TF32         bool
	RoundFactors bool
	NoLibraries  bool // no product is left to cuBLAS or cuDNN
	KeepOutputs  []string

	CheckWeights bool // of an artifact, against their checksum
	CopyWeights  bool // files are read into memory, and not mapped

	// Observe, if set, is told how long each step of a run took, and the values of the symbols.
	Observe func(step plan.Step, elapsed time.Duration, symbols map[dim.Expr]int64)

	// Err is the first mistake in an option.
	Err error
}

// Context is that of opening or building a model.
func (s *Settings) Context() context.Context { return cmp.Or(s.Until, context.Background()) }

// GPULibraries are those that a GPU may use. Package runtime/cuda replaces them by the ones installed.
var GPULibraries = plan.GPU.Libraries

// Machine is what the target's programs are lowered for.
func (s *Settings) Machine() plan.Machine {
	if s.Target != CUDA {
		m := plan.CPU
		m.BFloat16 = s.BFloat16 && (cpu.HasAVX512BF16() && (s.Target == "auto" || s.Target == "avx512") || cpu.HasBFDOT() && (s.Target == "auto" || s.Target == "neon"))
		return m
	}
	m := plan.GPU
	if m.Libraries, m.RoundFactors = GPULibraries, s.RoundFactors; s.NoLibraries {
		m.Libraries = nil
	}
	return m
}

// Log returns where to say what a service would want to know of the model.
func (s *Settings) Log() *slog.Logger {
	if s.Logger == nil {
		return slog.New(slog.DiscardHandler)
	}
	return s.Logger.With("model", s.Name)
}

// NamedAfter returns options in which a model has the name of its file, unless they give it another.
func NamedAfter[Option ~func(*Settings)](path string, options []Option) []Option {
	return append([]Option{func(s *Settings) { s.Name = filepath.Base(path) }}, options...)
}

// New applies options to the defaults.
func New[Option ~func(*Settings)](options []Option) (*Settings, error) {
	s := &Settings{Target: "auto", Name: "model"}
	s.MemoryLimit = runner.DefaultMemoryLimit
	for _, apply := range options {
		if apply(s); s.Err != nil {
			return nil, s.Err
		}
	}
	return s, nil
}

// Define adds a custom op.
func (s *Settings) Define(name specialise.OpName, op specialise.Custom) {
	if s.Custom == nil {
		s.Custom = map[specialise.OpName]specialise.Custom{}
	}
	if name.Domain == "ai.onnx" {
		name.Domain = ""
	}
	s.Custom[name] = op
}
