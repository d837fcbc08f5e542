package inspect

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/report"
	"github.com/smelt/smelt/internal/suggest"
	"github.com/smelt/smelt/lower"
)

// Fate is what became of an ONNX value.
type Fate struct {
	Value   string         `json:"value"`
	Type    string         `json:"type"`
	Node    *report.Origin `json:"node,omitempty"` // the one that computes it
	Verdict string         `json:"verdict"`        // "stored", "fused", "view", "constant", "removed" or "input"
	Reason  string         `json:"reason"`
	Steps   []string       `json:"steps"`   // those that hold the node
	Readers []string       `json:"readers"` // those that read what these write, if it is stored
}

// Print writes f as text.
func (f *Fate) Print(w io.Writer) {
	fmt.Fprintf(w, "%q %s", f.Value, f.Type)
	if f.Node != nil {
		fmt.Fprint(w, ", from ", graph.Origin(*f.Node))
	}
	fmt.Fprintf(w, "\n%s: %s\n", f.Verdict, f.Reason)
	for _, step := range f.Steps {
		fmt.Fprintln(w, "  in     ", step)
	}
	for _, reader := range f.Readers {
		fmt.Fprintln(w, "  read by", reader)
	}
}

// A definition is what the importer made of an output of a node.
type definition struct {
	name  string
	by    graph.Origin
	value *graph.Value
}

// Why says whether the value of a name, or the first output of the node of that name, goes through
// memory, and why. Passes keep track of nodes, not of values, so all outputs of a node share a fate.
func (s Subject) Why(name string) (View, error) {
	values, nodes := map[string]definition{}, map[string]definition{}
	g, optimizer, err := s.importing(func(name string, by graph.Origin, v *graph.Value) {
		values[name] = definition{name, by, v}
		if first, ok := nodes[by.Name]; !ok || first.name == name { // a body may be imported several times
			nodes[by.Name] = values[name]
		}
	})
	if err != nil {
		return View{}, err
	}
	d := cmp.Or(values[name], nodes[name])
	if i := slices.Index(g.InputNames, name); i >= 0 {
		d = definition{name: name, value: g.Inputs[i]}
	} else if d.value == nil {
		maps.Copy(nodes, values)
		return View{}, fmt.Errorf("no node that the outputs need is called %q, or computes it; %s", name, hint(name, slices.Sorted(maps.Keys(nodes))))
	}

	t := trail{definition: d, node: d.by}
	if def := d.value.Def; def != nil && len(def.Origins) > 0 && !isConstant(def) {
		t.node = def.Origins[0] // past an Identity, or within a function
	}
	optimizer.After, optimizer.Stored = t.afterPass, t.stored
	if g, err = optimizer.Run(g); err != nil {
		return View{}, err
	}
	p, err := lower.Lower(g, s.Settings.Machine())
	if err != nil {
		return View{}, err
	}
	return t.view(g, report.DrawProgram(p)), nil
}

// hint offers the names that hold the wrong one, since those of exported models are long paths.
func hint(wrong string, names []string) string {
	if longer := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.Contains(name, wrong) }); len(longer) > 0 {
		return "there are " + suggest.List(longer)
	}
	return suggest.Hint(wrong, names)
}

// A trail follows one ONNX node through the passes.
type trail struct {
	definition
	node    graph.Origin
	lostIn  string // the pass after which nothing of it was left
	refusal string // why fusion stored the last of its primitives that it did store
}

func isConstant(n *graph.Node) bool {
	switch n.Op.(type) {
	case graph.Const, graph.Dims:
		return true
	}
	return false
}

// owns reports whether n is one of the node's primitives. A constant is named for any node that reads it.
func (t *trail) owns(n *graph.Node) bool {
	return n != nil && slices.Contains(n.Origins, t.node) && !isConstant(n)
}

// gives reports whether v is the result of one of them, perhaps laid out in another order.
func (t *trail) gives(v *graph.Value) bool {
	return t.owns(v.Def) || graph.Is[graph.Store](v) && t.owns(v.Def.In[0].Def)
}

// A primitive is one of the node's, with the body of the kernel that it is in, if any.
type primitive struct {
	*graph.Node
	kernel *graph.Graph
}

// primitives lists those that it has in g, in its kernels and in its subgraphs.
func (t *trail) primitives(g *graph.Graph) (found []primitive) {
	for _, n := range g.Nodes {
		for _, sub := range graph.Subgraphs(n.Op) {
			found = append(found, t.primitives(sub)...)
		}
		fused, _ := n.Op.(graph.Fused)
		for _, inner := range report.Body(n).Nodes {
			if t.owns(inner) {
				found = append(found, primitive{inner, fused.Body})
			}
		}
	}
	return found
}

func (t *trail) afterPass(pass string, g *graph.Graph) {
	if t.lostIn == "" && t.primitives(g) == nil {
		t.lostIn = pass
	}
}

// stored keeps the first refusal, since fusion walks backwards.
func (t *trail) stored(v *graph.Value, why string) {
	if t.refusal == "" && t.gives(v) {
		t.refusal = why
	}
}

// judge gives the verdict on the node in the final graph.
func (t *trail) judge(g *graph.Graph) (verdict, reason string) {
	primitives := t.primitives(g)
	computing := slices.DeleteFunc(slices.Clone(primitives), func(p primitive) bool { _, view := p.Op.(graph.View); return view })
	switch {
	case t.value.Def == nil:
		return "input", "it comes from outside its graph, and nothing computes it"
	case graph.Is[graph.Const](t.value):
		return "constant", "it is known when the model is compiled"
	case graph.Is[graph.Dims](t.value):
		return "constant", "it follows from the dims of the inputs"
	case len(primitives) == 0:
		return "removed", fmt.Sprintf("the pass %s computed it ahead, merged it into other nodes or found it unneeded", cmp.Or(t.lostIn, "dead_code"))
	case len(computing) == 0:
		return "view", "it changes only how its readers index their operand"
	}
	last := computing[len(computing)-1]
	_, concat := last.Op.(graph.Concat)
	isLast := func(v *graph.Value) bool {
		return v.Def == last.Node || graph.Is[graph.Store](v) && v.Def.In[0].Def == last.Node
	}
	switch {
	case concat:
		return "stored", "its parts are written side by side, by their own kernels where those can"
	case graph.Declares(last.Op):
		return "stored", "it comes from a library call, a branch or a loop, which give whole tensors"
	case last.kernel == nil:
		return "stored", "fusion has no rule for it, or is skipped"
	case slices.ContainsFunc(last.kernel.Outputs, isLast):
		return "stored", t.refusal
	case slices.ContainsFunc(computing, func(p primitive) bool { return p.kernel == nil || slices.ContainsFunc(p.kernel.Outputs, t.gives) }):
		return "fused", "it stays within its kernel, though the node stores a value on the way to it"
	}
	return "fused", "it stays within its kernel"
}

func (t *trail) writes(b report.Box) bool {
	return slices.ContainsFunc(report.Body(b.Step.Source()).Outputs, t.gives)
}

func (t *trail) view(g *graph.Graph, diagram report.Diagram) View {
	holds := func(b report.Box) bool {
		if b.Step == nil {
			return b.Kind == "input" && b.Title == t.name
		}
		return slices.Contains(b.Step.Source().Origins, t.node)
	}
	diagram = diagram.Around(holds)
	f := &Fate{Value: t.name, Type: t.value.Dense().String(), Steps: []string{}, Readers: []string{}}
	if t.node != (graph.Origin{}) {
		f.Node = (*report.Origin)(&t.node)
	}
	f.Verdict, f.Reason = t.judge(g)
	for _, b := range diagram {
		reads := slices.ContainsFunc(b.From, func(i int) bool { return diagram[i].Step != nil && t.writes(diagram[i]) })
		if holds(b) && b.Step != nil {
			f.Steps = append(f.Steps, caption(b))
		} else if reads && f.Verdict == "stored" {
			f.Readers = append(f.Readers, caption(b))
		}
	}
	return View{Data: f, Diagram: diagram, Caption: fmt.Sprintf("%s\n%s: %s", f.Value, f.Verdict, f.Reason)}
}

// caption tells a launch from the others of its kernel by the node that gives its result.
func caption(b report.Box) string {
	if b.Step == nil {
		return fmt.Sprintf("%s %q", b.Kind, b.Title)
	}
	text := b.Title
	if b.Gist != "" {
		text += " (" + b.Gist + ")"
	}
	if nodes := b.Step.Source().Origins; len(nodes) > 0 {
		text += " up to " + nodes[len(nodes)-1].String()
	}
	return text
}
