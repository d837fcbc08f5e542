package report

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
)

// Diagram is the flow of data as boxes, each after those that it reads. Constants have none. The
// boxes of a branch or a loop's body come before that of the If or Loop, which reads their results.
type Diagram []Box

// Box is an input, an output, or a node or step between them.
type Box struct {
	Kind  string `json:"kind"`  // a key of colours
	Title string `json:"title"` // a name
	Gist  string `json:"gist"`  // a few words on what it does
	Type  string `json:"type"`  // of what it gives
	From  []int  `json:"from"`  // the boxes that it reads

	Step plan.Step `json:"-"` // in the diagram of a program
}

var colours = map[string]string{
	"input": "#e5e7eb", "output": "#e5e7eb", "product": "#dbeafe", "rows": "#dcfce7", "elements": "#fef3c7", "host": "#f3e8ff", "view": "#ffffff",
}

func kindOf(n *graph.Node) string {
	has := func(is func(graph.Op) bool) bool {
		return slices.ContainsFunc(Body(n).Nodes, func(n *graph.Node) bool { return is(n.Op) })
	}
	switch {
	case has(graph.Declares):
		return "host"
	case has(graph.IsContraction):
		return "product"
	case has(func(op graph.Op) bool { _, reduces := op.(graph.Reduce); return reduces }):
		return "rows"
	case isFree(n):
		return "view"
	}
	return "elements"
}

// A drawing is a diagram in the making. Data is a value or a buffer.
type drawing[Data comparable] struct {
	Diagram
	writers map[Data][]int // a buffer has several if it holds a concat
}

func (d *drawing[Data]) add(b Box, reads, writes []Data) {
	b.From = []int{}
	for _, data := range reads {
		b.From = append(b.From, d.writers[data]...)
	}
	slices.Sort(b.From)
	b.From = slices.Compact(b.From)
	for _, data := range writes {
		d.writers[data] = append(d.writers[data], len(d.Diagram))
	}
	d.Diagram = append(d.Diagram, b)
}

// ports draws the inputs or outputs of g. Those of a kernel's body have no names of their own.
func (d *drawing[Data]) ports(kind string, names []string, values []*graph.Value, data []Data) {
	for i, v := range values {
		b := Box{Kind: kind, Title: fmt.Sprint(kind, " ", i), Type: v.Dense().String()}
		if names != nil {
			b.Title = names[i]
		}
		if kind == "input" {
			d.add(b, nil, data[i:i+1])
		} else {
			d.add(b, data[i:i+1], nil)
		}
	}
}

// pass makes the inputs of a subgraph stand for the last of the operands.
func (d *drawing[Data]) pass(operands, inputs []Data) {
	for i, data := range operands[len(operands)-len(inputs):] {
		d.writers[inputs[i]] = slices.Clip(d.writers[data])
	}
}

// DrawGraph gives each node of g a box.
func DrawGraph(g *graph.Graph) Diagram {
	d := drawing[*graph.Value]{writers: map[*graph.Value][]int{}}
	var draw func(g *graph.Graph)
	draw = func(g *graph.Graph) {
		for _, n := range g.Nodes {
			if _, constant := n.Op.(graph.Const); constant {
				continue
			}
			b, reads := Box{Kind: kindOf(n), Title: graph.Name(n.Op), Type: strings.Join(types(n.Out), ", ")}, slices.Clip(n.In)
			if _, fused := n.Op.(graph.Fused); fused {
				b.Gist = Title(n)
			} else if len(n.Origins) > 0 {
				b.Gist = n.Origins[0].Op + " " + n.Origins[0].Name
			}
			for _, sub := range graph.Subgraphs(n.Op) {
				d.pass(n.In, sub.Inputs)
				draw(sub)
				reads = append(reads, sub.Outputs...)
			}
			d.add(b, reads, n.Out)
		}
	}
	d.ports("input", g.InputNames, g.Inputs, g.Inputs)
	draw(g)
	d.ports("output", g.OutputNames, g.Outputs, g.Outputs)
	return d.Diagram
}

// DrawProgram gives each step of p a box.
func DrawProgram(p *plan.Program) Diagram {
	d := drawing[*plan.Buffer]{writers: map[*plan.Buffer][]int{}}
	var draw func(*plan.Block)
	draw = func(block *plan.Block) {
		for _, segment := range block.Segments {
			for _, step := range segment.Steps {
				a, n := anatomyOf(step), step.Source()
				b, reads := Box{Kind: "host", Title: a.name, Type: strings.Join(types(n.Out), ", "), Step: step}, slices.Clip(a.reads)
				if _, ok := step.(*plan.Launch); ok {
					b.Kind, b.Gist = kindOf(n), Title(n)
				} else if a.sizes != nil {
					b.Gist = fmt.Sprint(a.sizes)
				} else if len(n.Origins) > 0 {
					b.Gist = "of " + n.Origins[0].Op
				}
				for _, inner := range a.blocks {
					d.pass(a.reads, inner.Inputs)
					draw(inner)
					reads = append(reads, buffersOf(inner.Outputs)...)
				}
				d.add(b, reads, a.writes)
			}
		}
	}
	d.ports("input", p.Graph.InputNames, p.Graph.Inputs, p.Main.Inputs)
	draw(p.Main)
	d.ports("output", p.Graph.OutputNames, p.Graph.Outputs, buffersOf(p.Main.Outputs))
	return d.Diagram
}

// Around returns the boxes that match, and those that they read or that read them.
func (d Diagram) Around(match func(Box) bool) Diagram {
	near := make([]bool, len(d))
	for i, b := range d {
		near[i] = near[i] || match(b)
		for _, from := range b.From {
			if match(b) || match(d[from]) {
				near[i], near[from] = true, true
			}
		}
	}
	var part Diagram
	places := map[int]int{}
	for i, b := range d {
		if near[i] {
			b.From = slices.DeleteFunc(slices.Clone(b.From), func(from int) bool { return !near[from] })
			b.From = each(b.From, func(from int) int { return places[from] })
			places[i], part = len(part), append(part, b)
		}
	}
	return part
}

// PrintDOT writes d in Graphviz's language, under a caption that may be empty.
func (d Diagram) PrintDOT(w io.Writer, caption string) {
	fmt.Fprintf(w, "digraph {\n  label=%s labelloc=t fontname=Helvetica\n", dotLabel(strings.Split(caption, "\n")...))
	fmt.Fprintln(w, `  node [shape=box style="rounded,filled" fontname=Helvetica fontsize=11]`)
	for i, b := range d {
		fmt.Fprintf(w, "  n%d [label=%s fillcolor=%q]\n", i, dotLabel(b.Title, b.Gist, b.Type), colours[b.Kind])
		for _, from := range b.From {
			fmt.Fprintf(w, "  n%d -> n%d\n", from, i)
		}
	}
	fmt.Fprintln(w, "}")
}

// longestLabel keeps a line within what Graphviz's scanner takes, and far beyond what one can read.
const longestLabel = 400

// dotLabel quotes lines so that Graphviz shows them as they are: it reads both escapes and entities.
func dotLabel(lines ...string) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")
	return `"` + strings.Join(each(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), func(line string) string {
		return escape.Replace(strings.Map(func(r rune) rune {
			if !strconv.IsPrint(r) {
				return '\uFFFD'
			}
			return r
		}, fmt.Sprintf("%.*s", longestLabel, line)))
	}), `\n`) + `"`
}
