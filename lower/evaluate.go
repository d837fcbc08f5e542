package lower

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

// An evaluator writes the code for one element of a value in a kernel's body, given its index.
// The schedules around it only choose loops, and ask for the outputs' elements within them.
type evaluator struct {
	writer
	machine plan.Machine
	body    *graph.Graph
	strided []graph.Strided // by buffer: the body's inputs, then its outputs
	known   map[element]kernel.Reg
	rows    map[*graph.Value]row
	boxes   map[*graph.Value]box
	lanes   map[dim.Expr]bool    // the variables that count within one panel
	reduced map[*graph.Value]int // the position, from 1, of the last reduction on which a value depends
	sites   []site
	choices choices
	library *kernel.Library
	steps   int

	handover *handover // or nil
}

// An element is a value at an index.
type element struct {
	value *graph.Value
	index string
}

// A row is the elements of a value along one axis, lying in scratch memory.
type row struct {
	index []dim.Expr // of the one at start
	axis  int
	start kernel.Address
	scope *scope
}

func (r row) at(index []dim.Expr) kernel.Address {
	return plus(r.start, index[r.axis].Sub(r.index[r.axis]))
}

// mostSteps bounds the elements that one kernel may name. Fusion stays far below it, but a
// hand-made body can have exponentially many.
const mostSteps = 1 << 16

func newEvaluator(m plan.Machine, body *graph.Graph, strided []graph.Strided) *evaluator {
	reduced := map[*graph.Value]int{}
	for i, n := range body.Nodes {
		for _, v := range n.In {
			reduced[n.Out[0]] = max(reduced[n.Out[0]], reduced[v])
		}
		if graph.Is[graph.Reduce](n.Out[0]) {
			reduced[n.Out[0]] = 1 + i
		}
	}
	return &evaluator{
		writer: newWriter(), machine: m, body: body, strided: strided, reduced: reduced,
		known: map[element]kernel.Reg{}, rows: map[*graph.Value]row{}, boxes: map[*graph.Value]box{}, lanes: map[dim.Expr]bool{},
	}
}

// visit names the element of v at index, and returns that index with 0 on the axes of size 1.
func (e *evaluator) visit(v *graph.Value, index []dim.Expr) (element, []dim.Expr) {
	if e.steps++; e.steps > mostSteps {
		graph.FailPastLimit("the kernel is too large: it is past the limit of %d steps", mostSteps)
	}
	index = slices.Clone(index)
	text := make([]byte, 0, 256)
	for axis := range index {
		if v.Shape[axis] == dim.One {
			index[axis] = dim.Expr{}
		}
		text = append(index[axis].Append(text), ';')
	}
	return element{v, string(text)}, index
}

// at returns the element of v at index.
func (e *evaluator) at(v *graph.Value, index []dim.Expr) kernel.Reg {
	key, index := e.visit(v, index)
	if r, ok := e.known[key]; !ok || e.regs[r.ID].closed {
		e.known[key] = e.evaluate(v, index)
	}
	return e.known[key]
}

func (e *evaluator) evaluate(v *graph.Value, index []dim.Expr) kernel.Reg {
	if r, ok := e.rows[v]; ok && !r.scope.closed && slices.Equal(graph.With(index, r.axis, r.index[r.axis]), r.index) {
		return e.read(r.scope, v.Elem, r.at(index))
	}
	if b, ok := e.boxes[v]; ok {
		return e.read(b.scope, v.Elem, b.at(index))
	}
	if (v.Len() == dim.Expr{}) && v.Elem.Size() <= 8 {
		return e.constant(v.Elem, 0) // only a loop that never runs asks for it
	}
	if address, ok := e.locate(v, index); ok && !e.viewsBox(v) {
		// Through a broadcast, many indices come to one address.
		key := element{index: fmt.Sprint(address)}
		if r, ok := e.known[key]; !ok || e.regs[r.ID].closed {
			e.known[key] = e.read(e.floor, v.Elem, address)
		}
		return e.known[key]
	}
	n := v.Def
	switch op := n.Op.(type) {
	case graph.Const:
		if op.Value.Len() == 1 && v.Elem.Size() <= 8 {
			return e.constant(v.Elem, v.Elem.Load(op.Value.Data, 0))
		}
	case graph.Dims:
		if len(op.Values) == 1 {
			return e.number(op.Values[0])
		}
	case graph.Iota:
		return e.number(index[0])
	case graph.Store:
		return e.at(n.In[0], index)
	case graph.View, graph.Unpack:
		return e.at(n.In[0], e.source(n, index))
	case graph.Pad:
		source, guards := unpad(n.In[0].Shape, index, op.Before, op.After)
		return e.guarded(n.In[0], source, guards, e.at(n.In[1], nil))
	case graph.Pointwise:
		return e.pointwise(op, n, index)
	case graph.Reduce:
		return e.reduce(op, n, index)
	case graph.Gather:
		source, lookups := e.lookups(n, op.From, n.In[0], n.In[1:], index)
		return e.load(e.floor, v.Elem, kernel.Load{From: kernel.Access{Address: e.stored(n.In[0], source), Lookups: lookups}})
	case graph.Search:
		return e.search(op, n, index)
	}
	graph.Failf("a kernel cannot hold %s at this place", graph.Name(n.Op))
	return kernel.Reg{}
}

func (e *evaluator) read(s *scope, elem dtype.Type, from kernel.Address) kernel.Reg {
	return e.load(s, elem, kernel.Load{From: kernel.Access{Address: from}})
}

// guarded reads an element of v where guards hold, and gives fill elsewhere.
func (e *evaluator) guarded(v *graph.Value, index []dim.Expr, guards []kernel.Guard, fill kernel.Reg) kernel.Reg {
	if len(guards) == 0 {
		return e.at(v, index)
	}
	return e.load(e.floor, v.Elem, kernel.Load{From: kernel.Access{Address: e.stored(v, index)}, Guards: guards, Else: fill})
}

func (e *evaluator) pointwise(op graph.Pointwise, n *graph.Node, index []dim.Expr) kernel.Reg {
	expr, err := op.Expr(graph.Types(n.In))
	if err != nil {
		panic(graph.Failure{Err: err})
	}
	// The last reduction goes first, since it may keep what the other operands would compute again.
	e.at(slices.MaxFunc(n.In, func(a, b *graph.Value) int { return e.reduced[a] - e.reduced[b] }), index)
	done := map[*point.Expr]kernel.Reg{}
	var write func(*point.Expr) kernel.Reg
	write = func(x *point.Expr) kernel.Reg {
		if r, ok := done[x]; ok {
			return r
		}
		switch x.Leaf {
		case point.Arg:
			done[x] = e.at(n.In[x.Bits], index)
		case point.Const:
			done[x] = e.constant(x.Type, x.Bits)
		default:
			args := make([]kernel.Reg, len(x.Args))
			for i, arg := range x.Args {
				args[i] = write(arg)
			}
			done[x] = e.apply(x.Leaf, x.Type, args...)
		}
		return done[x]
	}
	return write(expr)
}

// output is the address of an element of the body's ith output.
func (e *evaluator) output(i int, index []dim.Expr) kernel.Address {
	_, index = e.visit(e.body.Outputs[i], index)
	buffer := len(e.body.Inputs) + i
	return kernel.Address{Buffer: buffer, Offset: e.strided[buffer].At(index)}
}
