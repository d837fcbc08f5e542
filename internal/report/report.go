// Package report describes graphs and programs for people and tools: what each step computes, from
// which ONNX nodes it came, and where its results lie.
//
// A graph or a plan goes in, and plain data comes out that prints as text, JSON or DOT. It compiles
// and runs nothing, so the code generators may use it for their comments.
package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/support/value"
)

// Report is the JSON that inspect prints. Its fields are promised, though not their contents.
type Report struct {
	Signature
	Kernels []Kernel `json:"kernels"`
	Copies  []Copy   `json:"copies,omitempty"`
	GPURun  *GPURun  `json:"gpu_run,omitempty"`
	IR      string   `json:"ir"`

	program  *plan.Program
	names    []string
	distinct int // how many of names are not only in variants
	byName   map[string][]Kernel
}

// Signature is what a model takes and gives.
type Signature struct {
	Inputs  []Port `json:"inputs"`
	Outputs []Port `json:"outputs"`
}

// Port is an input or an output.
type Port struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Kernel is one launch or library call.
type Kernel struct {
	Name       string   `json:"name"` // launches of the same code have the same
	Title      string   `json:"title"`
	Expression []string `json:"expression"`
	Inputs     []string `json:"inputs"`
	Outputs    []string `json:"outputs"`
	Nodes      []Origin `json:"nodes"`
	Ops        []Op     `json:"ops"`
	Fallback   string   `json:"fallback,omitempty"` // why it runs in plain Go
	RunsOn     string   `json:"runs_on,omitempty"`  // on a GPU: "device", "cuBLAS", "cuDNN" or "host"

	// Variants take the launch's place for some sizes: the first whose condition holds.
	Variants []Variant `json:"variants,omitempty"`

	Step plan.Step `json:"-"`
}

// Variant is a plan.Variant.
type Variant struct {
	Name    string   `json:"name"`
	When    string   `json:"when"`
	Kernels []string `json:"kernels"`
}

func variants(step plan.Step) []Variant {
	launch, ok := step.(*plan.Launch)
	if !ok || launch.Variants == nil {
		return nil
	}
	return each(launch.Variants, func(v plan.Variant) Variant {
		return Variant{v.Name, v.When.Condition(), each(v.Launches, func(l *plan.Launch) string { return kernelName(l.Kernel) })}
	})
}

func (v Variant) String() string {
	return fmt.Sprintf("variant %q, where %s: %s", v.Name, v.When, strings.Join(v.Kernels, ", "))
}

// Origin is an ONNX node.
type Origin struct {
	Op   string `json:"op"`
	Name string `json:"name"`
}

// Op is a primitive within a kernel.
type Op struct {
	Op        string `json:"op"`
	Pointwise bool   `json:"pointwise,omitempty"`
	PointOp   string `json:"point_op,omitempty"`
}

// New describes p. fallback says why a kernel does not run as machine code.
func New(p *plan.Program, fallback func(kernel int) string) *Report {
	return describe(p, func(k *Kernel) {
		if launch, ok := k.Step.(*plan.Launch); ok {
			k.Fallback = fallback(launch.Kernel)
		}
	})
}

// describe has finish add to each kernel what depends on the target.
func describe(p *plan.Program, finish func(*Kernel)) *Report {
	r := &Report{Signature: signature(p.Graph), Kernels: []Kernel{}, IR: Text(p.Graph), program: p, byName: map[string][]Kernel{}}
	add := func(step plan.Step) Kernel {
		k := newKernel(step)
		if finish(&k); r.byName[k.Name] == nil {
			r.names = append(r.names, k.Name)
		}
		r.byName[k.Name] = append(r.byName[k.Name], k)
		return k
	}
	p.Main.Walk(func(step plan.Step) {
		if _, listed := StepName(step); listed {
			r.Kernels = append(r.Kernels, add(step))
		}
	})
	r.distinct = len(r.names)
	p.Main.Walk(func(step plan.Step) {
		if launch, ok := step.(*plan.Launch); ok {
			for _, variant := range launch.Forms()[1:] {
				if variant.Kernel != launch.Kernel {
					add(variant)
				}
			}
		}
	})
	return r
}

func newKernel(step plan.Step) Kernel {
	n := step.Source()
	k := Kernel{Title: Title(n), Expression: Expression(n), Inputs: types(n.In), Outputs: types(n.Out), Nodes: origins(n), Variants: variants(step), Step: step}
	k.Name, _ = StepName(step)
	for _, inner := range Body(n).Nodes {
		op := Op{Op: graph.Name(inner.Op)}
		if pointwise, ok := inner.Op.(graph.Pointwise); ok {
			op.Pointwise, op.PointOp = true, pointwise.Op.PointOp()
		}
		k.Ops = append(k.Ops, op)
	}
	return k
}

// Text prints g without the bytes of its weights.
func Text(g *graph.Graph) string {
	numbers := map[*value.Value]int{}
	return g.Text(func(v *value.Value) int {
		if _, seen := numbers[v]; !seen {
			numbers[v] = len(numbers)
		}
		return numbers[v]
	})
}

// StepName names the code that a step runs, if it is a launch or a call.
func StepName(step plan.Step) (string, bool) {
	switch step := step.(type) {
	case *plan.Launch:
		return kernelName(step.Kernel), true
	case *plan.Call:
		return step.Name, true
	}
	return "", false
}

func kernelName(i int) string { return fmt.Sprint("k", i) }

// Body returns what a step's node computes, as a graph.
func Body(n *graph.Node) *graph.Graph {
	if fused, ok := n.Op.(graph.Fused); ok {
		return fused.Body
	}
	return &graph.Graph{Inputs: n.In, Nodes: []*graph.Node{n}, Outputs: n.Out}
}

// BodyText prints Body without origins, so that layers that are alike print alike.
func BodyText(n *graph.Node) string {
	body := *Body(n)
	body.Nodes = slices.Clone(body.Nodes)
	for i, inner := range body.Nodes {
		body.Nodes[i] = &graph.Node{Op: inner.Op, In: inner.In, Out: inner.Out}
	}
	return Text(&body)
}

func origins(n *graph.Node) []Origin {
	return each(n.Origins, func(o graph.Origin) Origin { return Origin(o) })
}

func signature(g *graph.Graph) Signature {
	return Signature{ports(g.InputNames, g.Inputs), ports(g.OutputNames, g.Outputs)}
}

func ports(names []string, values []*graph.Value) []Port {
	ports := make([]Port, len(values))
	for i, v := range values {
		ports[i] = Port{names[i], v.Dense().String()}
	}
	return ports
}

func types(values []*graph.Value) []string {
	return each(values, func(v *graph.Value) string { return v.Type.String() })
}

// Names lists the distinct kernels and functions in the order of their first launches, and then those of variants.
func (r *Report) Names() []string { return r.names }

// Launches returns the launches or calls that have a name.
func (r *Report) Launches(name string) []Kernel { return r.byName[name] }
