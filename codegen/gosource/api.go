package gosource

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"text/template"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// templates holds the code that differs from model to model only in its names and types.
//
//go:embed api.tmpl
var templates string

// A port is an input or output, of the model or of a custom op.
type port struct {
	Field       string
	Comment     string
	Type, Codec string
	IsTensor    bool
}

func ports(kind string, names []string, values []*graph.Value) []port {
	taken, ports := fields{}, make([]port, len(names))
	for i, name := range names {
		ports[i] = portOf(values[i].Dense())
		ports[i].Field = taken.name(name, capitalised(kind))
		ports[i].Comment = comment(" ", fmt.Sprintf("%s is %q: %v", ports[i].Field, name, values[i].Dense()))
	}
	return ports
}

func portOf(t graph.Type) port {
	if t.Kind == value.Tensor {
		return port{Type: "Tensor[" + storage(t.Elem) + "]", Codec: tensorCodec(t.Elem), IsTensor: true}
	}
	switch item := portOf(*t.Item); t.Kind {
	case value.Sequence:
		return port{Type: "[]" + item.Type, Codec: call("sequenceOf", item.Codec)}
	case value.Optional:
		return port{Type: "*" + item.Type, Codec: call("optionalOf", item.Codec)}
	default:
		return port{Type: fmt.Sprintf("Map[%s, %s]", storage(t.Elem), storage(t.Item.Elem)), Codec: call("mapOf", tensorCodec(t.Elem), item.Codec)}
	}
}

func tensorCodec(elem dtype.Type) string { return call("tensorOf["+storage(elem)+"]", elemName(elem)) }

// A customOp is a function that the user supplies: one op on one list of types.
type customOp struct {
	Field, Name   string
	Args, Results []port
}

func (e *emitter) custom(s *plan.Call) *customOp {
	c := &customOp{
		Name:    strconv.Quote(s.Name),
		Args:    each(s.Args, func(o plan.Operand) port { return portOf(o.Type) }),
		Results: each(s.Results, func(b *plan.Buffer) port { return portOf(b.Type) }),
	}
	key := fmt.Sprint(*c)
	if e.customByKey[key] == nil {
		c.Field = e.optionNames.name(s.Name, "Op")
		e.customByKey[key], e.customs = c, append(e.customs, c)
	}
	return e.customByKey[key]
}

// execute runs one of the templates.
func (e *emitter) execute(name string) string {
	var code strings.Builder
	g, functions := e.Graph, e.functions() // which finds the custom ops
	err := template.Must(template.New("").Option("missingkey=error").Parse(templates)).ExecuteTemplate(&code, name, map[string]any{
		"Inputs": ports("input", g.InputNames, g.Inputs), "Outputs": ports("output", g.OutputNames, g.Outputs),
		"Functions": functions, "Customs": e.customs, "Embedded": e.embedded, "Weights": e.weightsName(), "Recording": recordingName, "Header": len(generatedHeader),
	})
	if err != nil {
		panic(err)
	}
	return code.String()
}
