package gosource

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
)

// A planPrinter writes a plan as one function, in which each block of the plan is a Go block.
type planPrinter struct {
	function
	*emitter
	sizes   map[dim.Expr]*variable
	known   []dim.Expr                    // the keys of sizes, oldest first
	checked map[dim.Expr]bool             // the violations that are known to be 0
	passed  []dim.Expr                    // and those, oldest first
	homes   map[*plan.Buffer]fmt.Stringer // an arena, an output's memory, or a value that has arrived

	arenas, values, loops int // how many of the runner's are in use
}

// text is a Go expression that mentions no variable that could go unused.
type text string

func (t text) String() string { return string(t) }

func (e *emitter) planFile() string {
	p := &planPrinter{
		function: newFunction(), emitter: e,
		sizes: map[dim.Expr]*variable{}, checked: map[dim.Expr]bool{}, homes: map[*plan.Buffer]fmt.Stringer{},
	}
	g, in := e.Graph, indexed("in", len(e.Graph.Inputs))
	labels := each(g.InputNames, func(name string) string { return fmt.Sprintf("input %q", name) })
	for i, name := range g.InputNames {
		if fixed := e.Fixed[name]; fixed != nil {
			p.printf("expectEqual(%v, %s, %s)", in[i], quote(labels[i]), e.constant(fixed))
		}
	}
	p.graph(e.Main, labels, in, indexed("out", len(g.Outputs)))
	body := p.close()
	if len(e.weights) > 0 {
		body = fmt.Sprintf("w := (*[%d][]byte)(r.Weights)\n", len(e.weights)) + body
	}
	return "// run does the steps of the model, in order.\nfunc (m *Model) run(r *runner, in, out []*valueValue) {\n" + body + "}\n"
}

func indexed(slice string, n int) []fmt.Stringer {
	return each(graph.Axes(n), func(i int) fmt.Stringer { return text(fmt.Sprintf("%s[%d]", slice, i)) })
}

// block is function.block, for a body whose sizes are its own.
func (p *planPrinter) block(head string, body func()) { p.printf("%s {\n%s}", head, p.nested(body)) }

func (p *planPrinter) nested(body func()) string {
	known, passed := len(p.known), len(p.passed)
	code := p.function.nested(body)
	for _, e := range p.known[known:] {
		delete(p.sizes, e)
	}
	for _, e := range p.passed[passed:] {
		delete(p.checked, e)
	}
	p.known, p.passed = p.known[:known], p.passed[:passed]
	return code
}

// graph writes a block that takes the values in, and fills the values out.
func (p *planPrinter) graph(b *plan.Block, labels []string, in, out []fmt.Stringer) {
	p.arrive(b.Inputs, labels, in)
	for _, segment := range b.Segments {
		p.segment(segment, out)
	}
	p.printf("")
	for i, o := range b.Outputs {
		if o.Buffer.Home == plan.Output && o.Buffer.Place == i {
			p.printf("%s", p.tensor(out[i].String(), o))
		} else {
			p.printf("r.Assign(%v, %v)", out[i], p.operand(o))
		}
	}
}

func (p *planPrinter) subgraph(b *plan.Block, n *graph.Node, in, out []fmt.Stringer) {
	p.graph(b, numberedLabels(n.Label()+": value %d of its subgraph", len(in)), in, out)
}

func numberedLabels(pattern string, n int) []string {
	at := strings.LastIndex(pattern, "%d")
	return each(graph.Axes(n), func(i int) string { return pattern[:at] + strconv.Itoa(i) + pattern[at+2:] })
}

// arrive binds the new symbols among the dims of values, and then checks their shapes.
func (p *planPrinter) arrive(buffers []*plan.Buffer, labels []string, values []fmt.Stringer) {
	for i, b := range buffers {
		p.homes[b] = values[i]
		for axis, d := range b.Type.Shape {
			if d.IsSymbol() && d.Atom().Op == dim.OpSize && p.sizes[d] == nil {
				p.bind(d, fmt.Sprintf("sizeOf(%v, %d)", values[i], axis))
			}
		}
	}
	for i, b := range buffers {
		if b.Type.IsRanked() {
			p.printf("expect(%v, %s)", values[i], list(append(quoted(labels[i], b.Type.String()), p.sizeList(b.Type.Shape...)...)))
		}
	}
}

func (p *planPrinter) segment(s *plan.Segment, out []fmt.Stringer) {
	for _, let := range s.Lets {
		value := p.size(let.Value)
		if _, ok := let.Value.Const(); ok {
			value = call("int64", value)
		}
		p.bind(let.Symbol, value)
	}
	for _, c := range s.Checks {
		p.check(c)
	}
	var arena *variable
	if len(s.Regions) > 0 {
		regions := list(p.sizeList(s.Regions...))
		arena = p.define("a", fmt.Sprintf("(*[%d][]byte)(r.Arena(%d, %s))", len(s.Regions), next(&p.arenas), regions))
	}
	for _, b := range s.Buffers {
		if p.homes[b] = arena; b.Home == plan.Output {
			p.homes[b] = p.define("y", fmt.Sprintf("r.Allocate(%v, %s)", out[b.Place], p.size(b.Type.Bytes())))
		}
	}
	for _, step := range s.Steps {
		p.printf("\n%s", strings.TrimSpace(comment(" ", origins(step.Source(), 3))))
		p.step(step)
	}
}

func next(counter *int) int {
	*counter++
	return *counter - 1
}

// memory writes the bytes of a buffer.
func (p *planPrinter) memory(b *plan.Buffer) string {
	switch b.Home {
	case plan.Temporary:
		return fmt.Sprintf("%v[%d]", p.homes[b], b.Place)
	case plan.Constant:
		return fmt.Sprintf("w[%d]", p.weight(b.Constant))
	case plan.Arrival:
		return p.homes[b].String() + ".Data"
	}
	return p.homes[b].String()
}

func (p *planPrinter) tensor(into string, o plan.Operand) string {
	return call("asTensor", append([]string{into, p.memory(o.Buffer), elemName(o.Type.Elem)}, p.sizeList(o.Type.Shape...)...)...)
}

func (p *planPrinter) operand(o plan.Operand) fmt.Stringer {
	switch b := o.Buffer; {
	case b.Home == plan.Arrival && (!o.Type.IsPlain() || o.Type.Equal(b.Type)):
		return p.homes[b]
	case !o.Type.IsPlain():
		return text(p.constant(b.Constant))
	}
	return p.define("t", p.tensor(p.newValue(), o))
}

func (p *planPrinter) newValue() string { return fmt.Sprintf("r.Value(%d)", next(&p.values)) }

func (p *planPrinter) step(step plan.Step) {
	switch s := step.(type) {
	case *plan.Launch:
		p.choose(s, s.Variants)
	case *plan.Fill:
		p.printf("%s", call("fill", append([]string{p.memory(s.To)}, p.sizeList(s.Values...)...)...))
	case *plan.Bind:
		for i, symbol := range s.Symbols {
			p.bind(symbol, fmt.Sprintf("view[int64](%s)[%d]", p.memory(s.Values.Buffer), i))
		}
	case *plan.Call:
		p.results(s.Exchange, s.Node, p.call(s))
	case *plan.If:
		p.results(s.Exchange, s.Node, p.branch(s))
	case *plan.Loop:
		p.results(s.Exchange, s.Node, p.loop(s))
	}
}

func (p *planPrinter) results(x plan.Exchange, n *graph.Node, values []fmt.Stringer) {
	p.arrive(x.Results, numberedLabels(n.Label()+": result %d", len(values)), values)
}

// variables gives a name to each of values.
func (p *planPrinter) variables(values []fmt.Stringer) []fmt.Stringer {
	return each(values, func(v fmt.Stringer) fmt.Stringer { return p.define("t", v.String()) })
}

func (p *planPrinter) call(s *plan.Call) []fmt.Stringer {
	var function string
	if _, pointwise := s.Node.Op.(graph.Pointwise); !pointwise {
		function, _ = p.support.libraryFunction(s.Name)
	}
	if function == "" {
		function = "libraryAdapt(m.call" + p.custom(s).Field + ")"
	}
	args := append([]fmt.Stringer{text(quote(s.Node.Label())), text(function)}, each(s.Args, p.operand)...)
	results := p.define("results", call("r.Call", args...))
	results.used = len(s.Results) > 0
	return p.variables(indexed(results.name, len(s.Results)))
}

func (p *planPrinter) branch(s *plan.If) []fmt.Stringer {
	args := each(s.Args, p.operand)
	out := each(s.Results, func(*plan.Buffer) fmt.Stringer { return p.define("t", p.newValue()) })
	then := p.nested(func() { p.subgraph(s.Then, s.Node, args[1:], out) })
	otherwise := p.nested(func() { p.subgraph(s.Else, s.Node, args[1:], out) })
	p.printf("if holds(%v) {\n%s} else {\n%s}", args[0], then, otherwise)
	return out
}

func (p *planPrinter) loop(s *plan.Loop) []fmt.Stringer {
	args, stacks := each(s.Args, p.operand), s.Results[s.Carried:]
	start := fmt.Sprintf("r.Loop(%d, %s, %d, %s)", next(&p.loops), quote(s.Node.Label()), len(stacks), list(args[:2+s.Carried]))
	loop := p.define("loop", start).String()
	for i, stack := range stacks {
		shape := slices.Clone(stack.Type.Shape)
		for axis, d := range shape {
			if axis == 0 || slices.ContainsFunc(d.Symbols(), func(symbol dim.Expr) bool { return p.sizes[symbol] == nil }) {
				shape[axis] = dim.Expr{} // Only the body could tell.
			}
		}
		p.printf("%s.Empty(%d, %s, %s)", loop, i, elemName(stack.Type.Elem), list(p.sizeList(shape...)))
	}
	carried := indexed(loop+".Carried", s.Carried)
	p.block("for "+loop+".Next()", func() {
		in := slices.Concat([]fmt.Stringer{text(loop + ".Count")}, carried, args[2+s.Carried:])
		p.subgraph(s.Body, s.Node, in, indexed(loop+".Yields", len(s.Body.Outputs)))
	})
	return p.variables(append(carried, indexed(loop+".Stacks", len(stacks))...))
}

// choose writes the first of variants whose condition holds, or else general.
func (p *planPrinter) choose(general *plan.Launch, variants []plan.Variant) {
	if len(variants) == 0 {
		p.launch(general)
		return
	}
	v := variants[0]
	when := p.size(v.When)
	then := p.nested(func() {
		for _, l := range v.Launches {
			p.launch(l)
		}
	})
	p.printf("if %s != 0 { // %s\n%s} else {\n%s}", when, v.Name, then, p.nested(func() { p.choose(general, variants[1:]) }))
}

func (p *planPrinter) launch(s *plan.Launch) {
	sizes := p.sizeList(append([]dim.Expr{s.Tasks, s.Work, s.Scratch}, s.Params...)...)
	p.printf("r.On(%s).Launch(kernels[%d], %s)", list(each(s.Buffers, p.memory)), s.Kernel, list(sizes))
	for i, site := range s.Sites {
		p.printf("r.CheckLookups(%d, %s, %s)", i+1, quote(site.Label), p.size(site.Extent))
	}
}
