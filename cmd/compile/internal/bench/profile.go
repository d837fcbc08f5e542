package bench

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/report"
)

// Profile collects the times of the steps of runs that all have the same inputs.
type Profile struct {
	order []plan.Step
	steps map[plan.Step]*samples
	runs  int
}

type samples struct {
	times        []time.Duration
	flops, bytes float64
}

// Line is all the launches of one kernel, or all the calls of one function, in one run.
type Line struct {
	Name    string  `json:"name"`
	Summary string  `json:"summary"`
	Count   int     `json:"count"`
	MS      float64 `json:"ms"`
	Share   float64 `json:"share"`
	GFLOPS  float64 `json:"gflop_per_s"`
	GBS     float64 `json:"gb_per_s"`
}

// Attach is the option that makes a model report to p. The model must not run in several goroutines.
func (p *Profile) Attach(s *settings.Settings) {
	p.steps = map[plan.Step]*samples{}
	s.Observe = func(step plan.Step, elapsed time.Duration, symbols map[dim.Expr]int64) {
		if p.steps[step] == nil {
			p.order, p.steps[step] = append(p.order, step), work(step, symbols)
		}
		if step == p.order[0] {
			p.runs++
		}
		p.steps[step].times = append(p.steps[step].times, elapsed)
	}
}

// work counts the multiplications and additions of a launch's contractions, and the bytes of its operands.
func work(step plan.Step, symbols map[dim.Expr]int64) *samples {
	s := &samples{}
	launch, ok := step.(*plan.Launch)
	if !ok {
		return s
	}
	for _, v := range slices.Concat(launch.Node.In, launch.Node.Out) {
		bytes, _ := v.Bytes().Eval(symbols)
		s.bytes += float64(bytes)
	}
	s.flops = report.Flops(launch.Node, symbols)
	return s
}

// Lines sums up the profile, with the costliest first. Each step counts with its median time.
func (p *Profile) Lines() []Line {
	runs := p.runs
	for _, s := range p.steps { // the first step may stand in a loop
		runs = min(runs, len(s.times))
	}
	var lines []Line
	var total float64
	for _, step := range p.order {
		name, ok := report.StepName(step)
		if !ok {
			continue
		}
		i := slices.IndexFunc(lines, func(l Line) bool { return l.Name == name })
		if i < 0 {
			i, lines = len(lines), append(lines, Line{Name: name, Summary: report.Summary(step.Source())})
		}
		s, l := p.steps[step], &lines[i]
		slices.Sort(s.times)
		count := len(s.times) / runs
		ms := float64(count) * s.times[len(s.times)/2].Seconds() * 1e3
		l.Count, l.MS, total = l.Count+count, l.MS+ms, total+ms
		l.GFLOPS, l.GBS = l.GFLOPS+float64(count)*s.flops, l.GBS+float64(count)*s.bytes
	}
	for i := range lines {
		l := &lines[i]
		nanoseconds := max(l.MS*1e6, 1)
		l.Share, l.GFLOPS, l.GBS = l.MS/max(total, 1e-6), l.GFLOPS/nanoseconds, l.GBS/nanoseconds
	}
	slices.SortStableFunc(lines, func(a, b Line) int { return cmp.Compare(b.MS, a.MS) })
	return lines
}

// Print writes lines as a table.
func Print(w io.Writer, lines []Line) error {
	if lines == nil {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "kernel\tcount\tms\tshare\tGFLOP/s\tGB/s\t")
	for _, l := range lines {
		fmt.Fprintf(table, "%s\t%d\t%.3f\t%.1f%%\t%.1f\t%.1f\t  %s\n", l.Name, l.Count, l.MS, 100*l.Share, l.GFLOPS, l.GBS, l.Summary)
	}
	return table.Flush()
}
