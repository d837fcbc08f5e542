package independence

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

// graph returns the facts of g's outputs, given those of its inputs.
func (p *proof) graph(g *graph.Graph, inputs []fact) []fact {
	facts := map[*graph.Value]fact{}
	learn := func(values []*graph.Value, proven []fact) {
		for i, v := range values {
			p.check(v, proven[i])
			facts[v] = proven[i]
		}
	}
	of := func(values []*graph.Value) (known []fact) {
		for _, v := range values {
			known = append(known, facts[v])
		}
		return known
	}
	learn(g.Inputs, inputs)
	outer := p.where
	for _, n := range g.Nodes {
		if len(n.Origins) > 0 {
			p.where = n.Label()
		}
		learn(n.Out, p.node(n, of(n.In)))
		// A batch must fail just where its rows would, which a multiple of count does.
		for _, c := range n.Constraints {
			if p.varies(c.Violation) {
				p.perRow(c.Violation)
			}
		}
	}
	p.where = outer
	return of(g.Outputs)
}

func (p *proof) node(n *graph.Node, in []fact) []fact {
	if f, ok := coordinate(n, in); ok {
		return []fact{f}
	}
	switch op := n.Op.(type) {
	case graph.Fused:
		return p.graph(op.Body, in)
	case graph.If:
		return p.branches(op, in)
	case graph.Loop:
		return p.loop(op, in)
	case graph.Require:
		return nil
	case graph.Let:
		if p.varies(op.Value) {
			p.renamed[op.Symbol] = p.size(op.Value)
		}
		return nil
	case graph.Store:
		return in
	}
	for _, f := range in {
		if f.coordinates != nil {
			p.plain(f)
		}
	}
	switch op := n.Op.(type) {
	case graph.Iota:
		return []fact{p.iota(op)}
	case graph.Reshape:
		return []fact{p.reshape(op, n.In[0].Shape, in[0])}
	case graph.Broadcast:
		return []fact{p.broadcast(op, n.In[0].Shape, in[0])}
	case graph.Call:
		p.require(!op.Impure, "is random, or an op of the program's own")
		p.require(op.Deferred == nil, "is compiled only when it runs")
	}
	p.fixedAttributes(n.Op)
	if _, isPointwise := n.Op.(graph.Pointwise); !isPointwise && !slices.ContainsFunc(in, func(f fact) bool { return f.split }) {
		out := make([]fact, len(n.Out))
		if len(out) == 1 {
			out[0].bounds = p.constantBounds(n.Op)
		}
		return out
	}
	p.require(len(n.Out) == 1, noRule)
	return []fact{p.onRows(n, in)}
}

const noRule = "is not known to keep rows apart"

// fixedAttributes requires that op does the same whatever the number of rows.
func (p *proof) fixedAttributes(op graph.Op) {
	for _, attribute := range graph.Attributes(op) {
		switch a := attribute.Value.(type) {
		case dim.Expr:
			p.require(!p.varies(a), usesCount)
		case []dim.Expr:
			p.require(!slices.ContainsFunc(a, p.varies), usesCount)
		case *graph.Graph:
			p.require(false, noRule)
		}
	}
}

func (p *proof) onRows(n *graph.Node, in []fact) fact {
	x := in[0]
	switch op := n.Op.(type) {
	case graph.Transpose:
		return x.at(slices.Index(op.Perm, x.axis))
	case graph.Slice:
		p.avoids(x, op.Axis)
		return x
	case graph.Window:
		p.avoids(x, op.Axis)
		return x
	case graph.Pointwise:
		return p.pointwise(op, in)
	case graph.Gather:
		return p.gather(op.From, n.In[0].Shape, n.In[1].Shape, x, in[1:])
	case graph.Scatter:
		return p.scatter(op.From, n.In[0].Shape, n.In[1].Shape, x, in[1], in[2:])
	case graph.Concat:
		return p.concat(op, n.In, in)
	case graph.Call:
		return p.call(op, n.In, in)
	}
	p.plain(in...)
	switch op := n.Op.(type) {
	case graph.Reduce:
		p.avoids(x, op.Axes...)
	case graph.Scan:
		p.avoids(x, op.Axis)
	case graph.Pad:
		p.require(op.Before[x.axis] == dim.Expr{} && op.After[x.axis] == dim.Expr{}, mixes)
		return x.layout()
	case graph.Splice:
		p.avoids(x, op.Axis)
	case graph.Search:
	case graph.MatMul:
		p.shared(in[2:]...)
		return p.matMul(n.In[0].Rank(), n.In[1].Rank(), x, in[1])
	case graph.BlockMatMul:
		p.shared(in[1:]...)
		return p.matMul(n.In[0].Rank(), 2, x, in[1])
	case graph.Conv, graph.Winograd:
		return p.byFirstAxis(in)
	default:
		definition, defined := graph.Define(n)
		p.require(defined, noRule)
		return p.graph(definition, in)[0]
	}
	return p.aligned(in...)
}

// rowByRow lists the library's functions that compute each slice along the first axis of their
// result from the same slice of their first operand.
var rowByRow = []string{
	"TopK", "SumForest", "SumPackedForest", "MaxForest", "CouplePairs", "Determinants", "LogCumSumExp", "Fourier", "ZipMaps",
	"ParseNumbers", "FormatNumbers", "MatchStrings", "FindStrings", "TakeStrings",
}

func (p *proof) call(op graph.Call, operands []*graph.Value, in []fact) fact {
	// Strings are moved by moving their numbers, which then index the flattened source.
	if op.Name == "TakeStrings" && len(in) == 2 && in[1].split {
		p.require(dim.Product(operands[1].Shape[:in[1].axis]...) == dim.One, mixes)
		p.staysInRow(in[0], in[1], operands[1].Len())
		return in[0].layout()
	}
	p.plain(in...)
	p.require(slices.Contains(rowByRow, op.Name), noRule)
	return p.byFirstAxis(in)
}

func (p *proof) byFirstAxis(in []fact) fact {
	p.shared(in[1:]...)
	p.require(in[0].axis == 0, mixes)
	return in[0].layout()
}

func (p *proof) matMul(rankA, rankB int, a, b fact) fact {
	p.avoids(a, rankA-1)
	p.avoids(b, rankB-2)
	switch {
	case !b.split:
		return a.layout()
	case !a.split:
		p.require(b.axis == rankB-1, mixes)
		return b.layout().at(rankA - 1)
	}
	p.require(rankA == rankB && a.axis < rankA-2, mixes)
	return p.aligned(a, b)
}

// reshape follows the rows by the number of elements that lie outside them, which it keeps.
func (p *proof) reshape(op graph.Reshape, from []dim.Expr, x fact) fact {
	if !x.split {
		return x
	}
	to := p.alongBatch(op.Shape)
	p.require(to.split, mixes)
	before, after := p.size(dim.Product(from[:x.axis]...)), p.size(dim.Product(op.Shape[:to.axis]...))
	x.outer = p.quotient(before.Mul(x.outer), after, mixes)
	x.uniform = x.uniform && before == after && p.size(from[x.axis]) == p.size(op.Shape[to.axis])
	return x.at(to.axis)
}

func (p *proof) broadcast(op graph.Broadcast, from []dim.Expr, x fact) fact {
	if x.split {
		p.require(p.size(from[x.axis]) == p.size(op.Shape[x.axis]), usesCount)
		return x
	}
	to := p.alongBatch(op.Shape)
	if to.bounds = x.bounds; to.split {
		p.require(p.size(from[to.axis]) == dim.One, usesCount)
		to.uniform = true
	}
	return to
}

func (p *proof) branches(op graph.If, in []fact) []fact {
	out, others := p.graph(op.Then, in[1:]), p.graph(op.Else, in[1:])
	for i := range out {
		p.plain(out[i], others[i])
		out[i] = p.aligned(out[i], others[i])
	}
	return out
}

// loop is an induction: what is carried must keep the layout with which it starts. The number of
// turns is a scalar, and so is shared.
func (p *proof) loop(op graph.Loop, in []fact) []fact {
	params := append([]fact{{}}, in[2:]...)
	carried := params[1:][:op.Carried]
	p.plain(carried...)
	for i, f := range carried {
		carried[i] = f.layout()
	}
	out := p.graph(op.Body, params)[1:]
	p.plain(out...)
	for i, f := range out {
		if i < op.Carried {
			out[i] = p.aligned(carried[i], f)
		} else {
			out[i] = f.layout().at(f.axis + 1)
		}
	}
	return out
}
