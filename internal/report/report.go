// Package report describes graphs and programs for people and tools: what each step computes, from
// which ONNX nodes it came, and where its results lie.
//
// A graph or a plan goes in, and plain data comes out that prints as text, JSON or DOT. It compiles
// and runs nothing, so the code generators may use it for their comments.
package report

import (
	"cmp"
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
	IR      string   `json:"ir"`

	program *plan.Program
	names   []string
	byName  map[string][]int // places in Kernels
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
	Expression []string `json:"expression"`
	Inputs     []string `json:"inputs"`
	Outputs    []string `json:"outputs"`
	Nodes      []Origin `json:"nodes"`
	Ops        []Op     `json:"ops"`
	Fallback   string   `json:"fallback,omitempty"` // why it runs in plain Go
	RunsOn     string   `json:"runs_on,omitempty"`  // on a GPU: "device", "cuBLAS" or "host"

	Step plan.Step `json:"-"`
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
	r := &Report{Signature: signature(p.Graph), Kernels: []Kernel{}, IR: Text(p.Graph), program: p, byName: map[string][]int{}}
	p.Main.Walk(func(step plan.Step) {
		name, ok := StepName(step)
		if !ok {
			return
		}
		n := step.Source()
		k := Kernel{Name: name, Expression: Expression(n), Inputs: types(n.In), Outputs: types(n.Out), Nodes: origins(n), Step: step}
		for _, inner := range Body(n).Nodes {
			op := Op{Op: graph.Name(inner.Op)}
			if pointwise, ok := inner.Op.(graph.Pointwise); ok {
				op.Pointwise, op.PointOp = true, pointwise.Op.PointOp()
			}
			k.Ops = append(k.Ops, op)
		}
		if launch, ok := step.(*plan.Launch); ok {
			k.Fallback = fallback(launch.Kernel)
		}
		if r.byName[name] == nil {
			r.names = append(r.names, name)
		}
		r.byName[name], r.Kernels = append(r.byName[name], len(r.Kernels)), append(r.Kernels, k)
	})
	return r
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

// Summary is a few words on what a step's node does and gives.
func Summary(n *graph.Node) string { return gist(n) + " -> " + strings.Join(types(n.Out), ", ") }

func gist(n *graph.Node) string {
	var ops []string
	for _, inner := range Body(n).Nodes {
		name := graph.Name(inner.Op)
		if graph.IsContraction(inner.Op) && inner.In[1].Len().Symbols() == nil {
			name += fmt.Sprint(inner.In[1].Shape)
		}
		if !isFree(inner) && !slices.Contains(ops, name) {
			ops = append(ops, name)
		}
	}
	return cmp.Or(strings.Join(ops, " "), "copy")
}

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

// Names lists the distinct kernels and functions, in the order of their first launches.
func (r *Report) Names() []string { return r.names }

// Launches returns the entries of Kernels that have a name.
func (r *Report) Launches(name string) []Kernel {
	var launches []Kernel
	for _, i := range r.byName[name] {
		launches = append(launches, r.Kernels[i])
	}
	return launches
}
