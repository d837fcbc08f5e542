// Package inspect shows what the compiler did to a model.
//
// An opened model goes in, and a View of one stage, kernel or value comes out, or a web page of the
// whole. It watches the stages that a run would use, and repeats none of their decisions.
package inspect

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/smelt/smelt/cmd/compile/internal/gotarget"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/compiler"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/report"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/lower"
	"github.com/smelt/smelt/passes"
)

// Subject is the model to inspect.
type Subject struct {
	Source   specialise.Source
	Settings *settings.Settings
	Sample   []*value.Value // a value for each required input, or nil; it picks among a model's programs
}

// View is one answer, in the three forms that it can take.
type View struct {
	Data    interface{ Print(io.Writer) } // prints as text, and encodes as JSON
	Diagram report.Diagram
	Caption string // of the diagram
}

// Stages are the points on the way that have a name, each with its view.
var Stages = map[string]func(Subject) (View, error){
	"imported": Subject.imported,
	"fused":    Subject.fused,
	"lowered":  Subject.lowered,
}

func graphView(g *graph.Graph, err error) (View, error) {
	if err != nil {
		return View{}, err
	}
	return View{Data: report.NewGraph(g), Diagram: report.DrawGraph(g)}, nil
}

// imported leaves out what nothing reads, which is mostly arithmetic on shapes that has been done already.
func (s Subject) imported() (View, error) {
	g, _, err := s.importing(nil)
	if err != nil {
		return View{}, err
	}
	sweeper := passes.Optimizer{Skip: slices.DeleteFunc(passes.Names(), func(name string) bool { return name == "dead_code" })}
	return graphView(sweeper.Run(g))
}

// importing returns the graph before any pass, and the optimizer that would take it from there.
func (s Subject) importing(defined func(string, graph.Origin, *graph.Value)) (*graph.Graph, passes.Optimizer, error) {
	source, ok := s.Source.(*compiler.Source)
	if !ok {
		return nil, passes.Optimizer{}, errors.New("an artifact holds no graph from before the passes; to see one, inspect the ONNX model")
	}
	g, _, err := gotarget.Pick(source.Imported(defined), s.Sample)
	return g, passes.Optimizer{Skip: source.Optimizer.Skip, Machine: source.Optimizer.Machine}, err
}

// After shows the graph after a pass: after its last turn, if it has several.
func (s Subject) After(pass string) (View, error) {
	g, optimizer, err := s.importing(nil)
	if err != nil {
		return View{}, err
	}
	var found *graph.Graph
	var ran []string
	optimizer.After = func(name string, g *graph.Graph) {
		if ran = append(ran, name); name == pass {
			found = g
		}
	}
	// A later pass that fails is the very reason to look at an earlier one.
	if _, err := optimizer.Run(g); found == nil && err != nil {
		return View{}, err
	} else if found == nil {
		return View{}, fmt.Errorf("%s did not run as a pass of its own; these did: %s", pass, strings.Join(ran, ", "))
	}
	return graphView(found, nil)
}

func (s Subject) fused() (View, error) {
	g, _, err := gotarget.Pick(s.Source, s.Sample)
	return graphView(g, err)
}

func (s Subject) lowered() (View, error) {
	p, err := s.program()
	if err != nil {
		return View{}, err
	}
	return View{Data: report.NewPlan(p), Diagram: report.DrawProgram(p)}, nil
}

func (s Subject) program() (*plan.Program, error) {
	g, _, err := gotarget.Pick(s.Source, s.Sample)
	if err != nil {
		return nil, err
	}
	return lower.Lower(g, s.Settings.Machine())
}

// Overview shows the signature, the kernels and the order of their launches.
func (s Subject) Overview() (View, error) {
	p, err := s.program()
	if err != nil {
		return View{}, err
	}
	r, err := s.describe(p)
	if s.Settings.Target == settings.CUDA {
		r.GPURun = s.gpuRun(p)
	}
	return View{Data: r, Diagram: report.DrawProgram(p)}, err
}

// Undecided is all that can be said of a model until the inputs that decide its structure are known.
type Undecided struct {
	report.Signature
	Kernels   []report.Kernel `json:"kernels"` // none
	DependsOn struct {
		Contents []string `json:"contents"`
		Shapes   []string `json:"shapes"`
	} `json:"depends_on"`

	needs *specialise.Needs
}

// Undecided gives the ports as the file declares them.
func (s Subject) Undecided(needs *specialise.Needs) View {
	u := &Undecided{Kernels: []report.Kernel{}, needs: needs}
	u.DependsOn.Contents, u.DependsOn.Shapes = append([]string{}, needs.Values...), append([]string{}, needs.ByShape()...)
	for _, port := range gotarget.Required(s.Source) {
		u.Inputs = append(u.Inputs, report.Port{Name: port.Name, Type: port.Type.String()})
	}
	_, outputs := s.Source.Ports()
	for _, port := range outputs {
		u.Outputs = append(u.Outputs, report.Port{Name: port.Name, Type: port.Type.String()})
	}
	return View{Data: u}
}

// Print writes u as text.
func (u *Undecided) Print(w io.Writer) {
	u.Signature.Print(w)
	fmt.Fprintf(w, "\nThere are no kernels yet, since %v.\nGive the inputs with --data or --input to see those that are made for them.\n", u.needs)
}
