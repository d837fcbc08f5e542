package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/cmd/compile/internal/bench"
	"github.com/smelt/smelt/cmd/compile/internal/feed"
	"github.com/smelt/smelt/cmd/compile/internal/progress"
	"github.com/smelt/smelt/internal/ir/numbered"
	"github.com/smelt/smelt/internal/model/compiler"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/runner"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/spf13/cobra"
)

// generation is bench's flags for timing a language model: a run is then a prompt and the tokens after it.
type generation struct {
	*runFlags
	prompt, generate int
}

// generationReport is what those add to the JSON. Its fields are promised.
type generationReport struct {
	Prompt       int     `json:"prompt_tokens"`
	PromptRate   float64 `json:"prompt_tokens_per_s"`
	Generated    int     `json:"generated_tokens"`
	GenerateRate float64 `json:"generated_tokens_per_s"`
}

func (r *generationReport) rates() string {
	return fmt.Sprintf("a prompt of %d tokens at %.1f a second, then %d more at %.1f a second", r.Prompt, r.PromptRate, r.Generated, r.GenerateRate)
}

func (g *generation) add(cmd *cobra.Command) {
	cmd.Flags().IntVar(&g.prompt, "prompt", 64, "time a language model, in a stream, on a prompt of `N` tokens")
	cmd.Flags().IntVar(&g.generate, "generate", 48, "and on `M` single tokens after the prompt")
}

// mostTokens is past any model's context.
const mostTokens = 1 << 24

func (g *generation) check(flags *runFlags) error {
	switch g.runFlags = flags; {
	case g.prompt < 1 || g.generate < 0 || max(g.prompt, g.generate) > mostTokens:
		return misusef("--prompt must be from 1 to %d, and --generate from 0 to that", mostTokens)
	case g.target == goTarget:
		return misusef("--prompt and --generate cannot time the target %q", goTarget)
	case g.inputs.data != "" || g.inputs.random || len(g.inputs.sizes) > 0:
		return misusef("--prompt and --generate make up the tokens; give any other input with --input")
	}
	return nil
}

func (g *generation) measure(cmd *cobra.Command, path string, seconds float64, options ...smelt.Option) (*benchReport, error) {
	start := time.Now()
	model, ports, err := g.open(path, options...)
	if err != nil {
		return nil, err
	}
	defer model.Close()
	load := time.Since(start)
	stream, err := model.NewDecoder()
	if err != nil {
		return nil, compiler.Named(path, err)
	}
	prompt, err := g.feed(cmd, ports, g.prompt)
	if err != nil {
		return nil, err
	}
	token, err := g.feed(cmd, ports, 1)
	if err != nil {
		return nil, err
	}

	progress.Say(cmd.Context(), "timing")
	var reading, writing []time.Duration
	outputs := smelt.Values{}
	times, err := bench.Time(seconds, func() error {
		stream.Reset()
		start := time.Now()
		err := stream.Run(cmd.Context(), prompt, outputs)
		read := time.Since(start)
		for i := 0; i < g.generate && err == nil; i++ {
			err = stream.Run(cmd.Context(), token, outputs)
		}
		reading, writing = append(reading, read), append(writing, time.Since(start)-read)
		return err
	})
	if err != nil {
		return nil, err
	}
	rate := func(tokens int, all []time.Duration) float64 {
		warm := slices.Sorted(slices.Values(all[len(all)-len(times):]))
		return float64(tokens) / max(warm[len(warm)/2], 1).Seconds()
	}
	report := newBenchReport(load, reading[0]+writing[0], times)
	report.generationReport = &generationReport{g.prompt, rate(g.prompt, reading), g.generate, rate(g.generate, writing)}
	return report, nil
}

// feed returns so many tokens, and what --input gives. The ids are small, since a model does not say
// how large its vocabulary is.
func (g *generation) feed(cmd *cobra.Command, ports []specialise.Port, count int) (smelt.Values, error) {
	described, values := make([]runner.Port, len(ports)), feed.Values{}
	for i, port := range ports {
		described[i] = numbered.Port(port.Name, port.Type)
	}
	for _, argument := range g.inputs.given {
		if err := values.Add(argument, ports, func(note string) { fmt.Fprintln(cmd.ErrOrStderr(), "compile:", note) }); err != nil {
			return nil, err
		}
	}
	port := ports[runner.TokensOf(described)]
	if port.Type.Rank() != 2 || port.Type.Elem.IsFloat() || !port.Type.Elem.IsNumber() {
		return nil, fmt.Errorf("input %q is %v, but --prompt needs a model that takes the ids of tokens", port.Name, port.Type)
	}
	tokens := value.New(port.Type.Elem, 1, count)
	for i := range count {
		tokens.Elem.Store(tokens.Data, i, uint64(3+i%13))
	}
	values[port.Name] = tokens
	return public(values), nil
}
