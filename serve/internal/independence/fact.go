package independence

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/value"
)

// A fact is what is proven of a value. The zero fact says that it is shared: neither its shape nor
// its elements depend on the batch.
//
// A split value has one axis whose dim is outer·count·inner, where count is the number of rows, and
// no other dim uses count. Read as three axes, its slice at r on the middle one is what a run on
// row r alone would compute. A sequence counts as having one axis.
type fact struct {
	split bool
	axis  int
	outer dim.Expr

	// uniform marks a value that is constant along axis, so that any outer would describe it.
	uniform bool

	// stride, if it is not 0, marks an index: its elements in row r are r·stride more than a lone
	// run's. Exporters write such arithmetic to gather from a flattened mask.
	stride dim.Expr
	// bounds, if known, are those of an int64 value's elements in a lone run.
	bounds *interval
	// coordinates, if there are any, are the slices along the last axis, of which some are indices.
	// That is how GatherND takes them.
	coordinates []fact
}

// An interval holds both of its ends.
type interval struct{ low, high dim.Expr }

func exactly(e dim.Expr) *interval { return &interval{e, e} }

func (f fact) isIndex() bool { return f.stride != dim.Expr{} }

// isPlain reports whether a value's rows are just what lone runs compute.
func (f fact) isPlain() bool { return !f.isIndex() && f.coordinates == nil }

// at returns f for a value with the same elements, whose rows lie along another axis.
func (f fact) at(axis int) fact {
	if f.split {
		f.axis = axis
	}
	return f
}

// layout returns f for a value that has its rows where f's are, but other elements.
func (f fact) layout() fact { return fact{split: f.split, axis: f.axis, outer: f.outer} }

// The number of rows is written as extra+1, so that the algebra knows it to be positive.
var (
	extra = dim.Size("rows after the first")
	count = extra.Plus(1)
)

// A proof is an attempt on one set of symbols. It ends by a graph.Failure.
type proof struct {
	renamed map[dim.Expr]dim.Expr // the symbols that depend on the batch, in terms of count
	sizes   map[dim.Expr]dim.Expr // the results of size
	where   string                // what a failure is about
}

func newProof(symbols []dim.Expr) *proof {
	p := &proof{renamed: map[dim.Expr]dim.Expr{}, sizes: map[dim.Expr]dim.Expr{}}
	for _, symbol := range symbols {
		p.renamed[symbol] = count
	}
	return p
}

func (p *proof) require(ok bool, otherwise string) {
	if !ok {
		graph.Failf("%s %s", p.where, otherwise)
	}
}

// These are why most proofs fail.
const (
	mixes     = "mixes the rows"
	usesCount = "depends on the number of rows"
)

// size returns e in terms of count.
func (p *proof) size(e dim.Expr) dim.Expr {
	size, known := p.sizes[e]
	if !known {
		size = e.Substitute(p.renamed)
		p.require(size != dim.Overflow, "has sizes that are too involved to follow")
		p.sizes[e] = size
	}
	return size
}

func (p *proof) varies(e dim.Expr) bool { return p.size(e).Uses(extra) }

// perRow returns d / count, where that is the same for all counts.
func (p *proof) perRow(d dim.Expr) dim.Expr {
	q := p.quotient(p.size(d), count, usesCount)
	p.require(!q.Uses(extra), mixes)
	return q
}

func (p *proof) quotient(a, b dim.Expr, otherwise string) dim.Expr {
	q, exact := a.DivExactly(b)
	p.require(exact, otherwise)
	return q
}

// alongBatch returns a fact that puts the rows, one after the other, on the first axis of shape
// whose dim depends on their number. It is for the caller to know that they are there.
func (p *proof) alongBatch(shape []dim.Expr) fact {
	for axis, d := range shape {
		if p.varies(d) {
			return fact{split: true, axis: axis, outer: dim.One}
		}
	}
	return fact{}
}

// check holds a value's shape to what its fact says of it.
func (p *proof) check(v *graph.Value, f fact) {
	p.require(!f.split || f.axis < v.Rank() || v.Kind == value.Sequence, mixes)
	for axis, d := range v.Shape {
		if f.split && axis == f.axis {
			p.quotient(p.perRow(d), f.outer, mixes)
		} else {
			p.require(!p.varies(d), mixes)
		}
	}
}

func (p *proof) plain(facts ...fact) {
	for _, f := range facts {
		p.require(f.isPlain(), "depends on a row's place in the batch")
	}
}

func (p *proof) shared(facts ...fact) {
	for _, f := range facts {
		p.require(!f.split, mixes)
	}
}

// avoids requires that an op which works along some axes leaves f's rows apart.
func (p *proof) avoids(f fact, axes ...int) {
	for _, axis := range axes {
		p.require(!f.split || f.axis != axis, mixes)
	}
}

// aligned requires that values have their rows in the same places, and returns that layout.
func (p *proof) aligned(facts ...fact) fact {
	joint := facts[0]
	for _, f := range facts[1:] {
		p.require(f.split == joint.split && f.axis == joint.axis && (f.uniform || joint.uniform || f.outer == joint.outer), mixes)
		if joint.uniform {
			joint = f
		}
	}
	return fact{split: joint.split, axis: joint.axis, outer: joint.outer, uniform: joint.uniform}
}
