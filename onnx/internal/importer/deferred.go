package importer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// mostVariants bounds the memory of a deferred node whose structure keeps changing.
const mostVariants = 64

// A deferred is a node that is imported during a run, once for each structure. It is a graph.Deferred.
type deferred struct {
	model   *Model
	options specialise.Options
	plans   map[any]*plan
	origins []graph.Origin
	node    Node // with no operands
	build   Build

	// The call takes the node's inputs, then the values that its subgraphs read, then the counts of
	// the loops around it. It leaves out those that are constant or absent.
	operands []lateOperand
	inputs   int
	captures []capture

	mutex    sync.Mutex
	variants []variant // the one used last comes first
}

type lateOperand struct {
	graph.Type
	absent   bool
	constant *value.Value
}

// A capture is a name that the subgraph in an attribute reads from around it.
type capture struct{ attribute, name string }

// A variant is the graph for one structure.
type variant struct {
	graph *graph.Graph   // the types of its inputs have the ranks and sizes that it is for
	fixed []*value.Value // by input, the contents that it is for, or nil
}

// deferred adds a call that compiles the op of n when a run reaches it. s has the types that it can give.
func (n *Node) deferred(build Build, s *search) []*graph.Value {
	im := n.im
	d := &deferred{
		model: im.model, options: im.options, plans: im.plans, origins: n.Origins, build: build, inputs: len(n.inputs),
		node: Node{Name: n.Name, Opset: n.Opset, attrs: map[string]attribute{}, outputs: n.outputs},
	}
	d.options.Defined = nil
	all := slices.Clone(n.inputs)
	for _, name := range slices.Sorted(maps.Keys(n.attrs)) {
		a := n.attrs[name]
		if d.node.attrs[name] = (attribute{Attr: a.Attr}); a.Graph != nil {
			d.node.attrs[name] = attribute{a.Attr, &scope{opsets: a.scope.opsets, attrs: a.scope.attrs, prefix: a.scope.prefix}}
			for _, free := range im.subgraphPlan(a.Graph).free {
				all, d.captures = append(all, im.lookup(a.scope, free)), append(d.captures, capture{name, free})
			}
		}
	}
	var passed []*graph.Value
	for _, v := range append(all, im.counts...) {
		if v == nil {
			d.operands = append(d.operands, lateOperand{absent: true})
		} else if constant, ok := n.Known(v); ok && v.Kind == value.Tensor {
			d.operands = append(d.operands, lateOperand{constant: constant})
		} else {
			if d.operands = append(d.operands, lateOperand{Type: v.Dense()}); n.isComputed(v) {
				v = n.unrounded(v)
			}
			passed = append(passed, v)
		}
	}

	call := graph.Call{Name: im.names.unique("Deferred"), Impure: true, Deferred: d}
	possible := make([][]graph.Type, len(s.outcomes[0]))
	named := make([]dtype.Type, len(possible))
	for i := range possible {
		var t graph.Type
		t, possible[i] = s.resultType(i)
		call.Results, named[i] = append(call.Results, unroundedType(im.visible(t))), t.Elem
	}
	results := n.CallAll(call, passed...)
	for i, v := range results {
		results[i] = n.Cast(v, named[i])
		n.OneOf(results[i], possible[i])
	}
	return results
}

// resultType returns the type that admits result i whatever the answers are, and its possibleTypes.
func (s *search) resultType(i int) (joined graph.Type, possible []graph.Type) {
	known := true
	for j, results := range s.outcomes {
		if j == 0 {
			joined = results[i].Type
		}
		joined = Join(joined, results[i].Type)
		possible, known = append(possible, results[i].possible...), known && results[i].possible != nil
	}
	if !s.complete {
		joined, possible = loosened(joined, s.ranksKnown), convert(possible, func(t graph.Type) graph.Type { return loosened(t, true) })
	}
	if !known || !s.ranksKnown {
		possible = nil
	}
	return joined, possible
}

// loosened returns t with no sizes, and with no rank unless it is to keep that.
func loosened(t graph.Type, keepRank bool) graph.Type {
	switch {
	case t.Item != nil:
		t.Item = new(loosened(*t.Item, keepRank))
	case keepRank:
		t.Shape = slices.Repeat([]dim.Expr{graph.AnySize}, t.Rank())
	default:
		t.Shape, t.AnyRank = nil, true
	}
	return t
}

func (d *deferred) String() string { return fmt.Sprintf("%q", d.node.Name) }

// Graph returns the graph for the structure of args, and imports it if that is new.
func (d *deferred) Graph(ctx context.Context, args []*value.Value) (*graph.Graph, error) {
	if g := d.find(args); g != nil {
		return g, nil
	}
	var settled []question
	for {
		v, q, err := d.attempt(ctx, args, settled)
		if err != nil {
			return nil, err
		}
		if v.graph != nil {
			d.mutex.Lock()
			defer d.mutex.Unlock()
			d.variants = slices.Insert(d.variants[:min(len(d.variants), mostVariants-1)], 0, v)
			return v.graph, nil
		}
		settled = append(settled, q)
	}
}

func (d *deferred) find(args []*value.Value) *graph.Graph {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for i, v := range d.variants {
		if v.serves(args) {
			d.variants = slices.Insert(slices.Delete(d.variants, i, i+1), 0, v)
			return v.graph
		}
	}
	return nil
}

func (v variant) serves(args []*value.Value) bool {
	for i, arg := range args {
		if v.graph.Inputs[i].Admits(arg) != nil || v.fixed[i] != nil && !value.Same(arg, v.fixed[i]) {
			return false
		}
	}
	return true
}

// attempt imports the node with the ranks of args, and with their answers to the settled questions.
// If that is not enough, it returns the next question.
func (d *deferred) attempt(ctx context.Context, args []*value.Value, settled []question) (v variant, next question, err error) {
	defer graph.Catch(&err)
	im := d.model.newImporter(ctx, d.options)
	im.plans, im.names, im.frame.Origins = d.plans, symbolNames{}, d.origins
	n := d.node
	n.Builder, n.im, n.attrs = &im.frame.Builder, im, maps.Clone(n.attrs)
	all := make([]*graph.Value, len(d.operands))
	for i, o := range d.operands {
		if o.constant != nil {
			all[i] = im.frame.constant(o.constant)
		} else if !o.absent {
			var fixed *value.Value
			all[i], fixed = im.lateInput(o.Type, args[len(v.fixed)], slices.DeleteFunc(slices.Clone(settled), func(q question) bool { return q.operand != i }))
			all[i], v.fixed = n.Cast(all[i], o.Elem), append(v.fixed, fixed)
		}
	}
	im.counts = all[d.inputs+len(d.captures):]
	for i, c := range d.captures {
		around := *n.attrs[c.attribute].scope
		around.parent, around.values = n.attrs[c.attribute].scope, map[string]binding{c.name: {value: all[d.inputs+i]}}
		n.attrs[c.attribute] = attribute{n.attrs[c.attribute].Attr, &around}
	}
	results, err := n.run(d.build, all[:d.inputs])
	if q, asks := im.pending(err, all[:d.inputs]); asks && !slices.Contains(settled, q) {
		return variant{}, q, nil
	}
	v.graph = im.frame.Finish(convert(results, n.unrounded)...)
	return v, question{}, err
}

// lateInput adds an input of the declared type for arg. It returns the operand that the op sees, and
// the contents that this is fixed to, if any.
func (im *importer) lateInput(declared graph.Type, arg *value.Value, settled []question) (*graph.Value, *value.Value) {
	if declared.Kind != value.Tensor {
		return im.frame.Input(declared), nil
	}
	t := graph.Tensor(arg.Elem, dim.Consts(arg.Shape...)...)
	for axis := range t.Shape {
		isOpen := declared.AnyRank || declared.Shape[axis].Terms() != nil
		if isOpen && !slices.ContainsFunc(settled, func(q question) bool { return q.about == oneSize && q.axis == axis }) {
			t.Shape[axis] = graph.AnySize
		}
	}
	input := im.frame.Input(im.declare(t, nil))
	if slices.ContainsFunc(settled, func(q question) bool { return q.about != oneSize }) {
		fixed := arg.Clone()
		return im.frame.Const(fixed), fixed
	}
	return input, nil
}
