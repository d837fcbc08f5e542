package inspect

import (
	"context"
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/smelt/smelt/cmd/compile/internal/bench"
	"github.com/smelt/smelt/cmd/compile/internal/feed"
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/report"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/runtime"
)

const (
	// measureSeconds gives most steps an undisturbed run, and is short enough to wait for.
	measureSeconds = 0.5
	// patience bounds the runs on made-up inputs, which may keep a loop going for ever.
	patience = 30 * time.Second
)

// A measurement holds the times of a program's launches and calls.
type measurement struct {
	ms      map[plan.Step]float64 // all that a step took in one run, at the least
	symbols map[dim.Expr]int64
}

// compiled is a source whose graph has been made already.
type compiled struct {
	specialise.Source
	graph *graph.Graph
}

func (c compiled) Graph(context.Context, specialise.Spec) (*graph.Graph, error) { return c.graph, nil }
func (c compiled) Close() error                                                 { return nil }

// identity is what a step of p shares with its twin, since the runtime lowers the graph anew. Steps
// that agree even in this are told apart by their order.
func identity(step plan.Step) string {
	name, _ := report.StepName(step)
	return fmt.Sprint(name, step.Source().Origins)
}

func (s Subject) measure(ctx context.Context, p *plan.Program) (measurement, error) {
	ports, _ := s.Source.Ports()
	values := feed.Values{}
	for i, port := range values.Missing(ports)[:len(s.Sample)] {
		values[port.Name] = s.Sample[i]
	}
	if s.Sample == nil {
		if _, err := values.AddRandom(ports, nil); err != nil {
			return measurement{}, err
		}
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	m, err := s.time(ctx, p, values)
	if err != nil && s.Sample == nil {
		err = fmt.Errorf("on made-up inputs, %w; give some with --data or --input", err)
	}
	return m, err
}

func (s Subject) time(ctx context.Context, p *plan.Program, values feed.Values) (measurement, error) {
	m := measurement{map[plan.Step]float64{}, map[dim.Expr]int64{}}
	twins, spent, least := map[string][]plan.Step{}, map[plan.Step]time.Duration{}, map[plan.Step]time.Duration{}
	observe := func(step plan.Step, elapsed time.Duration, symbols map[dim.Expr]int64) {
		if _, seen := least[step]; !seen {
			least[step], twins[identity(step)] = math.MaxInt64, append(twins[identity(step)], step)
			maps.Copy(m.symbols, symbols)
		}
		spent[step] += elapsed
	}
	model, err := runtime.New(compiled{s.Source, p.Graph}, func(to *settings.Settings) { *to = *s.Settings; to.Observe = observe })
	if err != nil {
		return measurement{}, err
	}
	defer model.Close()
	session, inputs, outputs := model.NewSession(), runtime.Values{}, runtime.Values{}
	for name, v := range values {
		inputs[name] = (*runtime.Value)(value.Hide(v))
	}
	_, err = bench.Time(measureSeconds, func() error {
		clear(spent)
		err := session.Run(ctx, inputs, outputs)
		for step, elapsed := range spent {
			least[step] = min(least[step], elapsed)
		}
		return err
	})
	if err != nil {
		return measurement{}, err
	}
	p.Main.Walk(func(step plan.Step) {
		for _, ran := range forSizes(step, m.symbols) {
			id := identity(ran)
			if _, listed := report.StepName(ran); listed && len(twins[id]) > 0 {
				m.ms[step] += least[twins[id][0]].Seconds() * 1e3
				twins[id] = twins[id][1:]
			}
		}
	})
	return m, nil
}

// forSizes returns what runs for a step: the launches of one of its variants, or else itself.
func forSizes(step plan.Step, symbols map[dim.Expr]int64) (steps []plan.Step) {
	if launch, ok := step.(*plan.Launch); ok {
		for _, v := range launch.Variants {
			if chosen, _ := v.When.Eval(symbols); chosen != 0 {
				for _, l := range v.Launches {
					steps = append(steps, l)
				}
				return steps
			}
		}
	}
	return []plan.Step{step}
}
