package importer

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// longDim is the length of text past which a dim gets a symbol of its own. Without that, each
// slice of a slice could double it.
const longDim = 160

// mostSymbols is how many symbols a dim may have before it gets one of its own. Without that, the work
// on a sum of many inputs would grow with the square of their number, or faster.
const mostSymbols = 8

// maxBound is the most sizes that one tensor may give: the pieces of a very fine Split.
const maxBound = 1 << 16

// frame is a graph that is being built. It can use the values and symbols of those around it.
type frame struct {
	graph.Builder
	outer     *frame
	constants map[*value.Value]*graph.Value
	bound     map[*graph.Value][]dim.Expr
	named     map[dim.Expr]dim.Expr
	unrounded map[*graph.Value]*graph.Value
}

func newFrame(outer *frame) *frame {
	return &frame{
		outer: outer, constants: map[*value.Value]*graph.Value{}, bound: map[*graph.Value][]dim.Expr{}, named: map[dim.Expr]dim.Expr{},
		unrounded: map[*graph.Value]*graph.Value{},
	}
}

// constant puts a weight in each graph that uses it, where passes can see it.
func (f *frame) constant(v *value.Value) *graph.Value {
	if f.constants[v] == nil {
		f.constants[v] = f.Const(v)
	}
	return f.constants[v]
}

// sees reports whether d has a value in the graph that is being built.
func (im *importer) sees(d dim.Expr) bool {
	return !slices.ContainsFunc(d.Symbols(), func(symbol dim.Expr) bool {
		for f := im.frame; f != nil; f = f.outer {
			if f == im.sources[symbol].frame {
				return false
			}
		}
		return true
	})
}

func (im *importer) fresh(kind func(name string) dim.Expr, from source) dim.Expr {
	symbol := kind(im.names.unique("n"))
	from.frame = im.frame
	im.sources[symbol] = from
	return symbol
}

// Fresh returns a symbol for a size that only a run can tell. It must stand in the results of a Call.
func (n *Node) Fresh() dim.Expr {
	return n.im.fresh(dim.Size, source{values: slices.DeleteFunc(slices.Clone(n.inputs), func(v *graph.Value) bool { return v == nil })})
}

// declare returns t, row-major, with a fresh symbol for each AnySize.
func (im *importer) declare(t graph.Type, deciding []*graph.Value) graph.Type {
	t.Shape = slices.Clone(t.Shape)
	for i, d := range t.Shape {
		if d == graph.AnySize {
			t.Shape[i] = im.fresh(dim.Size, source{values: deciding})
		}
	}
	return t.Dense()
}

func (im *importer) declareAll(types []graph.Type, deciding []*graph.Value) []graph.Type {
	declared := make([]graph.Type, len(types))
	for i, t := range types {
		declared[i] = im.declare(t, deciding)
	}
	return declared
}

// Sizes returns the elements of a tensor of integers as expressions, or nil if v is nil. Those that
// come from data are symbols of any value, bound at run time. Pass what is to be a dim through Size.
func (n *Node) Sizes(v *graph.Value) []dim.Expr {
	if v == nil {
		return nil
	}
	if !v.IsPlain() || !v.Elem.IsInt() && v.Elem != dtype.Bool {
		graph.Failf("it needs integers, but got %v", v.Type)
	}
	if constant, ok := n.Known(v); ok {
		es := make([]dim.Expr, constant.Len())
		for i := range es {
			es[i] = dim.Const(v.Elem.Int(v.Elem.Load(constant.Data, i)))
		}
		return es
	}
	return slices.Clone(n.im.folder.Follow(v, n.bind))
}

// SizesOf is Sizes for a vector that must have so many elements, which spares asking for its length.
func (n *Node) SizesOf(v *graph.Value, what string, count int) []dim.Expr {
	if v != nil && v.Len().Terms() != nil {
		v = n.Conform(v, what, dim.Const(count))
	} else if v != nil && v.Len() != dim.Const(count) {
		graph.Failf("%s has %v entries, but must have %d", what, v.Len(), count)
	}
	return n.Sizes(v)
}

// ShapeIn is Sizes for a tensor with an entry for each axis of some other.
func (n *Node) ShapeIn(v *graph.Value) []dim.Expr {
	n.checkAxisCount(v.Len())
	return n.Sizes(v)
}

// OneSize is Sizes for a tensor of one element.
func (n *Node) OneSize(v *graph.Value) dim.Expr { return n.Sizes(n.Reshape(v))[0] }

func (n *Node) bind(v *graph.Value) []dim.Expr {
	for f := n.im.frame; f != nil; f = f.outer {
		if symbols, ok := f.bound[v]; ok {
			return symbols
		}
	}
	count := n.Static(v.Len())
	if count > maxBound {
		graph.FailPastLimit("it takes %d sizes from one tensor, which is over the limit of %d", count, maxBound)
	}
	symbols := make([]dim.Expr, count)
	for i := range symbols {
		symbols[i] = n.im.fresh(dim.Int, source{values: []*graph.Value{v}})
	}
	n.Node(graph.Bind{Symbols: symbols}, n.Cast(v, dtype.Int64))
	n.im.frame.bound[v] = symbols
	return symbols
}

// FromData reports whether d uses a number that Sizes read from data.
func FromData(d dim.Expr) bool {
	return d.Contains(func(a *dim.Atom) bool { return a.Op == dim.OpInt })
}

// Size returns d fit to be a dim. One that is long or comes from data gets a symbol, and a run in
// which it is negative fails.
func (n *Node) Size(d dim.Expr) dim.Expr {
	if d == dim.Overflow {
		graph.Failf("a size is too large: it overflows 64 bits")
	}
	if _, isConst := d.Const(); isConst || !FromData(d) && len(d.String()) <= longDim && len(d.Symbols()) <= mostSymbols {
		return d
	}
	return n.Named(d)
}

// Named returns a symbol for the size d, so that what is built on it stays short.
func (n *Node) Named(d dim.Expr) dim.Expr {
	if d.Terms() == nil || d.IsSymbol() && !FromData(d) {
		return d
	}
	for f := n.im.frame; f != nil; f = f.outer {
		if symbol, ok := f.named[d]; ok {
			return symbol
		}
	}
	symbol := n.im.fresh(dim.Size, source{dims: []dim.Expr{d}})
	n.Node(graph.Let{Symbol: symbol, Value: d})
	n.im.frame.named[d] = symbol
	return symbol
}

// Shorten passes the dims of v through Size, as is done for the results of every node.
func (n *Node) Shorten(v *graph.Value) *graph.Value {
	if !v.IsPlain() {
		return v
	}
	isDeep := false
	for axis, d := range v.Shape {
		short := n.Size(d)
		isDeep = isDeep || short != d && d.Atom() != nil && d.Atom().Op == dim.OpBroadcast && len(d.Symbols()) > 3
		v = n.Slice(v, axis, dim.Expr{}, short)
	}
	// Each broadcast that a run decides adds a factor to the index of all that is fused before it. A
	// concat of one piece ends the kernel there, at no cost but that of storing v.
	if isDeep {
		return n.Op(graph.Concat{}, v)
	}
	return v
}

// Require makes the node fail unless violation is 0: now if that is sure, and else in the run. The
// message has a {} for each of args. graph.Exceeds gives the violation of an inequality.
func (n *Node) Require(violation dim.Expr, message string, args ...dim.Expr) {
	if c, isConst := violation.Const(); !isConst {
		n.Node(graph.Require{Violation: violation, Message: message, Args: args})
	} else if c != 0 {
		check(graph.Explain(message, args))
	}
}

// Conform returns x with the given shape, which it must turn out to have. what names x in the error.
func (n *Node) Conform(x *graph.Value, what string, shape ...dim.Expr) *graph.Value {
	if x.Rank() != len(shape) {
		graph.Failf("%s is %v, but must have rank %d", what, x.Type, len(shape))
	}
	for axis, d := range shape {
		n.Require(x.Shape[axis].Sub(d), what+" has size {} on axis {}, but must have {}", x.Shape[axis], dim.Const(axis), d)
		x = n.Slice(x, axis, dim.Expr{}, d)
	}
	return x
}
