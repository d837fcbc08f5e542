package graph

import (
	"encoding/base64"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// spelledOut is the most elements of a constant that are printed as numbers.
const spelledOut = 16

// String prints all of g, in the form that Parse reads.
func (g *Graph) String() string { return g.Text(nil) }

// Text prints g. If weight is not nil, the bytes of each larger constant are left out, and the
// number that weight gives it stands in their place.
func (g *Graph) Text(weight func(*value.Value) int) string {
	p := printer{ids: map[*Value]int{}, weight: weight}
	p.graph(g, "")
	return p.String() + "\n"
}

// Stored is Text without what follows from the rest: the types of results, and the attributes of
// the table's pointwise ops. A later release is then free to refine those.
func (g *Graph) Stored(weight func(*value.Value) int) string {
	p := printer{ids: map[*Value]int{}, weight: weight, terse: true}
	p.graph(g, "")
	return p.String() + "\n"
}

// Signature prints op with its attributes. Ops that print the same mean the same.
func Signature(op Op) string {
	p := printer{ids: map[*Value]int{}}
	p.WriteString(Name(op))
	p.attributes(op, "")
	return p.String()
}

type printer struct {
	strings.Builder
	ids    map[*Value]int
	weight func(*value.Value) int
	terse  bool
}

func (p *printer) name(v *Value) string {
	if _, ok := p.ids[v]; !ok {
		p.ids[v] = len(p.ids)
	}
	return "%" + strconv.Itoa(p.ids[v])
}

// values prints a list of values, each with its name if it has one, and its type if asked.
func (p *printer) values(values []*Value, names []string, typed bool) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = p.name(v)
		if names != nil {
			texts[i] += " " + strconv.Quote(names[i])
		}
		if typed {
			texts[i] += ": " + v.Type.String()
		}
	}
	return join(texts)
}

func (p *printer) graph(g *Graph, indent string) {
	fmt.Fprintf(p, "graph(%s) {\n", p.values(g.Inputs, g.InputNames, true))
	for _, n := range g.Nodes {
		p.node(n, indent+"  ")
	}
	fmt.Fprintf(p, "%s  return(%s)\n%[1]s}", indent, p.values(g.Outputs, g.OutputNames, false))
}

func (p *printer) node(n *Node, indent string) {
	p.WriteString(indent)
	if len(n.Out) > 0 {
		p.WriteString(p.values(n.Out, nil, !p.terse) + " = ")
	}
	name := Name(n.Op)
	if op, ok := n.Op.(Pointwise); ok && !op.isRow() {
		name = strconv.Quote(name)
	}
	fmt.Fprintf(p, "%s(%s)", name, p.values(n.In, nil, false))
	p.attributes(n.Op, indent)
	if len(n.Origins) > 0 {
		origins := make([]string, len(n.Origins))
		for i, o := range n.Origins {
			origins[i] = fmt.Sprintf("%q %q", o.Op, o.Name)
		}
		fmt.Fprintf(p, " from(%s)", join(origins))
	}
	p.WriteByte('\n')
}

func (p *printer) attributes(op Op, indent string) {
	attrs := Attributes(op)
	if pointwise, ok := op.(Pointwise); ok && p.terse && pointwise.isRow() {
		attrs = attrs[2:]
	}
	if len(attrs) == 0 {
		return
	}
	for i, attr := range attrs {
		p.WriteString([]string{" {", ", "}[min(i, 1)] + attr.Name + ": ")
		p.attribute(attr.Value, indent)
	}
	p.WriteByte('}')
}

func (p *printer) attribute(a any, indent string) {
	switch a := a.(type) {
	case *Graph:
		p.graph(a, indent)
	case *value.Value:
		p.tensor(a)
	case []int:
		p.WriteString("[" + join(a) + "]")
	case []dim.Expr:
		p.WriteString("[" + join(a) + "]")
	case []Type:
		p.WriteString("[" + join(a) + "]")
	default:
		if reflect.TypeOf(a).Kind() == reflect.String {
			fmt.Fprintf(p, "%q", a)
		} else {
			fmt.Fprint(p, a)
		}
	}
}

func (p *printer) tensor(v *value.Value) {
	fmt.Fprintf(p, "%v[%s] ", v.Elem, join(v.Shape))
	var texts []string
	switch {
	case v.Elem == dtype.String:
		for _, s := range v.Strings {
			texts = append(texts, strconv.Quote(s))
		}
	case v.Len() <= spelledOut && v.Elem.Size() <= 8 && v.Elem != dtype.Complex64 && !hasOddNaN(v):
		for i := range v.Len() {
			texts = append(texts, v.Elem.Format(v.Elem.Load(v.Data, i)))
		}
	case p.weight != nil:
		fmt.Fprintf(p, "weight %d", p.weight(v))
		return
	default:
		fmt.Fprintf(p, "base64 %q", base64.StdEncoding.EncodeToString(v.Data))
		return
	}
	p.WriteString("(" + join(texts) + ")")
}

// hasOddNaN reports whether v holds a NaN whose sign or payload its text would lose.
func hasOddNaN(v *value.Value) bool {
	for i := 0; v.Elem.IsFloat() && i < v.Len(); i++ {
		if bits := v.Elem.Load(v.Data, i); math.IsNaN(v.Elem.Float(bits)) {
			if read, _ := v.Elem.Parse(v.Elem.Format(bits)); read != bits {
				return true
			}
		}
	}
	return false
}
