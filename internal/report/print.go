package report

import (
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/smelt/smelt/internal/ir/graph"
)

// width is the column past which a list goes on in the next line.
const width = 120

// Print writes r as text. Layers repeat, so each kernel stands once, with the nodes of all its launches.
func (r *Report) Print(w io.Writer) {
	var rest strings.Builder
	r.printKernels(&rest)
	long := NameLongDims(r.program)
	var signature strings.Builder
	r.Signature.Print(&signature)
	fmt.Fprint(w, long.Shorten(signature.String()))
	for _, definition := range long.Definitions {
		fmt.Fprintln(w, "dim   ", definition)
	}
	fmt.Fprint(w, long.Shorten(rest.String()))
}

func (r *Report) printKernels(w io.Writer) {
	fmt.Fprintf(w, "\nkernels: %d, of which %d are distinct\n", len(r.Kernels), r.distinct)
	for _, name := range r.names[:r.distinct] {
		fmt.Fprintln(w)
		PrintLaunches(w, r.Launches(name))
	}
	fmt.Fprint(w, "\nprogram")
	NewPlan(r.program).Main.print(w, "", false)
	if r.Copies != nil {
		fmt.Fprintf(w, "\ncopies, besides inputs and outputs: %d\n", len(r.Copies))
	}
	for _, c := range r.Copies {
		fmt.Fprintf(w, "  %s to the %s, for %s\n", c.Type, c.To, c.For)
	}
	if r.GPURun != nil {
		r.GPURun.print(w)
	}
}

// Print writes a line for each port.
func (s Signature) Print(w io.Writer) {
	for _, p := range s.Inputs {
		fmt.Fprintf(w, "input  %q %s\n", p.Name, p.Type)
	}
	for _, p := range s.Outputs {
		fmt.Fprintf(w, "output %q %s\n", p.Name, p.Type)
	}
}

// PrintLaunches describes the launches of one kernel. Those of the same types and body share a paragraph.
func PrintLaunches(w io.Writer, launches []Kernel) {
	var bodies []string
	alike := map[string][]Kernel{}
	for _, k := range launches {
		body := BodyText(k.Step.Source())
		if alike[body] == nil {
			bodies = append(bodies, body)
		}
		alike[body] = append(alike[body], k)
	}
	for _, body := range bodies {
		k := alike[body][0]
		fmt.Fprintf(w, "%s: %s", k.Name, Summary(k.Step.Source()))
		if n := len(alike[body]); n > 1 {
			fmt.Fprintf(w, ", %d times", n)
		}
		fmt.Fprintf(w, "\n  %s\n", strings.Join(k.Expression, "\n  "))
		for _, k := range alike[body] {
			printOrigins(w, k.Nodes)
		}
		if k.Fallback != "" {
			fmt.Fprintf(w, "  runs on portable: %s\n", k.Fallback)
		}
		if k.RunsOn != "" {
			fmt.Fprintf(w, "  runs on: %s\n", k.RunsOn)
		}
		for _, v := range k.Variants {
			fmt.Fprintf(w, "  %v\n", v)
		}
		for line := range strings.Lines(body) {
			fmt.Fprint(w, "  | ", line)
		}
	}
}

// printOrigins lists nodes. Where they are named for their modules and ops, as PyTorch does it,
// it writes the part that they share once: /layer.0/{dense/MatMul, Add}.
func printOrigins(w io.Writer, nodes []Origin) {
	if len(nodes) == 0 {
		return
	}
	shared := sharedFolder(nodes)
	line, end := "  from ", ""
	if shared != "" {
		line, end = line+shared+"{", "}"
	}
	for i, o := range nodes {
		text := graph.Origin(o).String()
		if shared != "" && strings.HasPrefix(path.Base(o.Name), o.Op) && strconv.Quote(o.Name) == `"`+o.Name+`"` {
			text = o.Name[len(shared):]
		} else if shared != "" {
			text = graph.Origin{Op: o.Op, Name: o.Name[len(shared):]}.String()
		}
		switch {
		case i == 0:
			line += text
		case len(line)+len(text)+3 > width:
			fmt.Fprintln(w, line+",")
			line = "       " + text
		default:
			line += ", " + text
		}
	}
	fmt.Fprintln(w, line+end)
}

// sharedFolder returns the printable start, up to a slash, that the names of several nodes share.
func sharedFolder(nodes []Origin) string {
	folder, _ := path.Split(nodes[0].Name)
	for _, o := range nodes {
		for !strings.HasPrefix(o.Name, folder) {
			folder, _ = path.Split(folder[:len(folder)-1])
		}
	}
	if len(nodes) == 1 || strconv.Quote(folder) != `"`+folder+`"` {
		return ""
	}
	return folder
}
