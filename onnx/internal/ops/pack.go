package ops

import (
	"math"
	"math/bits"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() { register(importer.Ops{"Pack": {29: pack}, "Unpack": {29: unpack}}) }

// Fields reads count fields of so many bits from the words along axis, lowest bits first. It is
// pointwise over views, so a kernel can expand a weight as it reads it.
func Fields(n *Node, words *Value, axis, bits int, count dim.Expr) *Value {
	width := words.Elem.Bits()
	if !words.Elem.IsUnsigned() || bits < 1 || width%bits != 0 {
		graph.Failf("it cannot read fields of %d bits from %v", bits, words.Type)
	}
	if words = Stretch(n, words, axis, width/bits, count); bits == width {
		return words
	}
	shifts := n.Cast(n.Mul(n.Apply("rem", n.Index(words.Shape, axis), width/bits), bits), words.Elem)
	return n.And(n.Apply("shr", words, shifts), 1<<bits-1)
}

// grouping is how codes are packed: so many digits make a number, which takes so many bits.
type grouping struct {
	radix  int
	powers []int64 // the weight of each digit
	bits   int
}

func groupingOf(n *Node) grouping {
	g, digits := grouping{radix: n.Int("radix", 0)}, n.Int("group_size", 0)
	if width := n.Int("bits", 0); n.Has("bits") && !n.Has("radix") && !n.Has("group_size") && width > 0 && width <= 8 {
		g.radix, digits = 1<<width, 1
	} else if n.Has("bits") || g.radix < 2 || g.radix > 256 || digits < 1 {
		graph.Failf("it needs either bits from 1 to 8, or a radix from 2 to 256 and a group size")
	}
	power := int64(1)
	for range digits {
		if power > math.MaxInt64/int64(g.radix) {
			graph.Failf("%d digits of radix %d do not fit in an int64", digits, g.radix)
		}
		g.powers, power = append(g.powers, power), power*int64(g.radix)
	}
	g.bits = bits.Len64(uint64(power - 1))
	return g
}

// joinDigits weighs and sums each run of digits along the last axis. A short last run ends in zeros.
func joinDigits(n *Node, x, weights *Value) *Value {
	last, run := x.Rank()-1, weights.Shape[0]
	count := x.Shape[last].CeilDiv(run)
	x = n.Reshape(n.Extend(x, last, count.Mul(run)), append(graph.With(x.Shape, last, count), run)...)
	return n.Squeeze(n.Sum(n.Mul(n.Cast(x, dtype.Int64), weights), last+1), last+1)
}

// splitDigits undoes joinDigits, and gives uint8.
func splitDigits(n *Node, x, weights *Value, radix int) *Value {
	last := x.Rank() - 1
	digits := n.Cast(n.Apply("rem", n.Div(n.Unsqueeze(x, -1), weights), radix), dtype.Uint8)
	return n.Reshape(digits, graph.With(x.Shape, last, x.Shape[last].Mul(weights.Shape[0]))...)
}

func bitWeights(n *Node, count int) *Value { return n.Apply("shl", 1, n.Iota(dim.Const(count))) }

func pack(n *Node) {
	x, g, word := n.In(0), groupingOf(n), n.Elem("output_type", dtype.Uint8)
	axis := n.Axis(x, -1)
	groups := joinDigits(n, n.MoveAxis(x, axis, -1), n.Vector(dim.Consts(g.powers...)...))
	words := joinDigits(n, splitDigits(n, groups, bitWeights(n, g.bits), 2), bitWeights(n, word.Bits()))
	n.Return(n.MoveAxis(n.Cast(words, word), -1, axis))
}

func unpack(n *Node) {
	x, g, count := n.In(0), groupingOf(n), n.Size(n.OneSize(n.In(1)))
	axis, last := n.Axis(x, -1), x.Rank()-1
	if g.radix == 1<<g.bits && x.Elem.Bits()%g.bits == 0 { // no code spans two words
		n.Return(n.Cast(Fields(n, x, axis, g.bits, count), dtype.Uint8))
		return
	}
	stream := Fields(n, n.MoveAxis(x, axis, last), last, 1, count.CeilDiv(dim.Const(len(g.powers))).Times(g.bits))
	codes := splitDigits(n, joinDigits(n, stream, bitWeights(n, g.bits)), n.Vector(dim.Consts(g.powers...)...), g.radix)
	n.Return(n.MoveAxis(n.Slice(codes, last, dim.Expr{}, count), last, axis))
}
