package inspect

import (
	"slices"

	"github.com/smelt/smelt/cmd/compile/internal/gotarget"
	"github.com/smelt/smelt/codegen/cudasrc"
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/device"
	"github.com/smelt/smelt/internal/report"
)

// Launches are shown as an H100 would get them.
const architecture, multiprocessors = 90, 132

// assumedSize stands for each size that no input gives.
const assumedSize = 32

// sizes gives symbols their values, and assumes one for any that has none.
type sizes map[dim.Expr]int64

func (s sizes) of(e dim.Expr) int64 {
	for _, symbol := range e.Symbols() {
		if _, known := s[symbol]; !known {
			s[symbol] = assumedSize
		}
	}
	n, _ := e.Eval(s) // 0 if it overflows, and then a run is refused
	return n
}

// gpuRun lists the launches that binding picks for the sample.
func (s Subject) gpuRun(p *plan.Program) *report.GPURun {
	run, at := &report.GPURun{Sizes: map[string]int64{}, Launches: []report.GPULaunch{}}, sizes{}
	for i, port := range gotarget.Required(s.Source)[:len(s.Sample)] {
		if input := slices.Index(p.Graph.InputNames, port.Name); input >= 0 && s.Sample[i] != nil {
			for axis, d := range p.Graph.Inputs[input].Shape[:min(len(s.Sample[i].Shape), p.Graph.Inputs[input].Rank())] {
				at[d] = int64(s.Sample[i].Shape[axis])
			}
		}
	}
	for _, d := range graph.BareSymbols(p.Graph.Inputs) {
		run.Sizes[d.String()] = at.of(d)
	}
	for _, segment := range p.Main.Segments {
		for _, let := range segment.Lets {
			at[let.Symbol] = at.of(let.Value)
		}
	}

	functions, launched := cudasrc.Functions(p), []*cudasrc.Function(nil)
	var spill int64
	p.Main.Walk(func(step plan.Step) {
		l, ok := step.(*plan.Launch)
		if !ok {
			return
		}
		variant := plan.Variant{Launches: []*plan.Launch{l}}
		if i := slices.IndexFunc(l.Variants, func(v plan.Variant) bool { return at.of(v.When) != 0 }); i >= 0 {
			variant = l.Variants[i]
		}
		for _, l := range variant.Launches {
			f, tasks := functions[l.Kernel], at.of(l.Tasks)
			shown := report.GPULaunch{Kernel: f.Name, Title: report.Title(l.Node), Variant: variant.Name, Bytes: bytesMoved(report.Body(l.Node), at)}
			if tasks == 0 {
				continue
			} else if f.Kernel.Library != nil {
				shown.Library = f.Kernel.Library.Name()
			} else {
				var params []int64
				for _, param := range l.Params {
					params = append(params, at.of(param))
				}
				shape := f.Shape(params, tasks)
				grid := f.Grid(shape, tasks, at.of(l.Scratch), multiprocessors)
				shown.Blocks, shown.Threads, shown.Shared, spill = grid.Blocks, grid.Teams*shape.Lanes, grid.Shared, max(spill, grid.Spill)
				if !slices.Contains(launched, f) {
					launched = append(launched, f)
				}
			}
			run.Launches = append(run.Launches, shown)
		}
	})
	run.Memory = int64(report.NewArena(p, report.DrawProgram(p), at).Bytes) + spill

	usages, err := device.Usages(cudasrc.Module(launched), architecture, cudasrc.Options(true))
	if err != nil {
		run.NoRegisters = err.Error()
	}
	for i := range run.Launches {
		l := &run.Launches[i]
		u := usages[l.Kernel]
		l.Registers, l.Spilled, l.Shared = u.Registers, u.Spilled, l.Shared+u.Shared
	}
	return run
}

// bytesMoved is the least that a kernel takes through device memory: each output, and what it uses of each input.
func bytesMoved(body *graph.Graph, at sizes) (bytes int64) {
	used := map[*graph.Value]int64{} // how many elements
	for _, v := range body.Outputs {
		used[v], bytes = at.of(v.Len()), bytes+at.of(v.Bytes())
	}
	for _, n := range slices.Backward(body.Nodes) {
		for i, v := range n.In {
			all := at.of(v.Len())
			if graph.Is[graph.View](n.Out[0]) || graph.Is[graph.Gather](n.Out[0]) && i == 0 {
				used[v] = min(used[v]+used[n.Out[0]], all)
			} else {
				used[v] = all
			}
		}
	}
	for _, v := range body.Inputs {
		bytes += used[v] * int64(v.Elem.Size())
	}
	return bytes
}
