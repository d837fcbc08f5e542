package independence

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func (p *proof) constantBounds(op graph.Op) *interval {
	switch op := op.(type) {
	case graph.Dims:
		if len(op.Values) == 1 {
			return exactly(p.size(op.Values[0]))
		}
	case graph.Const:
		if op.Value.Elem == dtype.Int64 && op.Value.Len() > 0 {
			elements := value.Elems[int64](op.Value)
			return &interval{dim.Const(slices.Min(elements)), dim.Const(slices.Max(elements))}
		}
	}
	return nil
}

func (p *proof) iota(op graph.Iota) fact {
	f, size := p.alongBatch([]dim.Expr{op.Size}), p.size(op.Size)
	if f.split {
		size = p.perRow(op.Size)
		f.stride = size
	}
	f.bounds = &interval{high: size.Plus(-1)}
	return f
}

// pointwise follows indices through sums, and through products with one non-negative number.
func (p *proof) pointwise(op graph.Pointwise, in []fact) fact {
	out := p.aligned(in...)
	if len(in) == 2 && in[0].bounds != nil && in[1].bounds != nil {
		a, b := in[0], in[1]
		if a.isFactor() {
			a, b = b, a
		}
		switch name := op.Op.Name(); {
		case name == "add":
			out.stride, out.bounds = a.stride.Add(b.stride), &interval{a.bounds.low.Add(b.bounds.low), a.bounds.high.Add(b.bounds.high)}
			return out
		case name == "mul" && b.isFactor():
			by := b.bounds.low
			out.stride, out.bounds = a.stride.Mul(by), &interval{a.bounds.low.Mul(by), a.bounds.high.Mul(by)}
			return out
		}
	}
	p.plain(in...)
	return out
}

func (f fact) isFactor() bool {
	return !f.isIndex() && f.bounds.low == f.bounds.high && f.bounds.low.NonNegative()
}

// gather requires that each row of the indices reads shared data, or its own row of split data.
func (p *proof) gather(from []int, shape, result []dim.Expr, data fact, indices []fact) fact {
	out := p.aligned(indices...).layout()
	out.stride, out.bounds = data.stride, data.bounds
	p.require(out.split, mixes)
	for axis, source := range from {
		onRows := data.split && axis == data.axis
		if source != graph.Indexed {
			p.require(onRows == (source == out.axis), mixes)
			p.require(!onRows || data.outer == out.outer && p.size(shape[axis]) == p.size(result[source]), mixes)
			continue
		}
		if onRows {
			p.staysInRow(indices[0], data, shape[axis])
		} else {
			p.plain(indices[0])
		}
		indices = indices[1:]
	}
	return out
}

// staysInRow requires that each row of an index points into the same row of data, whose split axis has the given dim.
func (p *proof) staysInRow(index, data fact, d dim.Expr) {
	span := p.perRow(d)
	p.require(data.outer == dim.One && index.isIndex() && index.stride == span &&
		index.bounds.low.NonNegative() && index.bounds.high.Plus(1).AtMost(span), "may index into another row")
}

func (p *proof) concat(op graph.Concat, operands []*graph.Value, in []fact) fact {
	out := p.aligned(in...)
	p.avoids(out, op.Axis)
	if slices.ContainsFunc(in, fact.isIndex) {
		for _, v := range operands {
			if op.Axis != v.Rank()-1 || v.Shape[op.Axis] != dim.One {
				p.plain(in...)
			}
		}
		out.coordinates = in
	}
	return out
}

// coordinate returns the fact of a slice that takes one coordinate out of their concat.
func coordinate(n *graph.Node, in []fact) (fact, bool) {
	if op, ok := n.Op.(graph.Slice); ok && op.Axis == n.In[0].Rank()-1 && op.Size == dim.One {
		if i, ok := op.Start.Const(); ok && 0 <= i && i < int64(len(in[0].coordinates)) {
			return in[0].coordinates[i], true
		}
	}
	return fact{}, false
}

func (p *proof) scatter(from []int, shape, updated []dim.Expr, data, updates fact, indices []fact) fact {
	p.require(data.split, mixes)
	p.plain(data, updates)
	p.aligned(updates, p.gather(from, shape, updated, data, indices))
	return data.layout()
}
