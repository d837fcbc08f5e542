package microsoft

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
	"github.com/smelt/smelt/onnx/internal/ops"
)

// slidingWindow is a KV cache that holds only the latest positions of each sequence, in order from
// its first row. When it is full, it drops all that lie outside the window at once.
type slidingWindow struct {
	n          *Node
	capacity   dim.Expr
	start, end *Value // the position in the first row, before and after this step
}

func slidingWindowOf(n *Node, before, after *Value) slidingWindow {
	past, size := n.In(gqaPastKey), n.Int("local_window_size", -1)
	if size < 1 {
		graph.Failf("its sliding_window_cache needs a positive local_window_size, but that is %d", size)
	}
	if n.Int("qk_output", 0) != 0 {
		graph.Failf("it cannot give qk_output from a sliding_window_cache, which lacks the earlier keys")
	}
	capacity := past.Shape[importer.Axis(2, past.Rank())]
	n.Require(graph.Exceeds(dim.Const(size), capacity), "a window of {} does not fit in a cache of {}", dim.Const(size), capacity)
	dropped := capacity.Plus(1 - size)
	firstHeld := func(length *Value) *Value {
		return n.Mul(n.Div(n.Max(n.Sub(length, size), 0), dropped), dropped)
	}
	return slidingWindow{n, capacity, firstHeld(before), firstHeld(after)}
}

// present drops from a cache the rows that this step evicts.
func (w slidingWindow) present(cache *Value) *Value {
	n, none := w.n, dim.Expr{}
	all := n.Full(w.end.Elem, cache.Shape[2], w.end.Shape...)
	return n.Op(graph.Splice{Axis: 2, Size: w.capacity}, cache, n.Full(cache.Elem, 0, graph.With(cache.Shape, 2, none)...), all, n.Sub(w.end, w.start))
}

// columns picks from a bias, which has a column for every position so far, those of so many rows of the cache.
func (w slidingWindow) columns(bias *Value, rows dim.Expr) *Value {
	n := w.n
	bias = n.Broadcast(bias, graph.With(bias.Shape, 0, w.start.Shape[0])...)
	shape := graph.With(bias.Shape, 3, rows)
	return n.TakeAlong(bias, 3, n.Broadcast(n.Min(n.Add(n.Index(shape, 3), w.start), bias.Shape[3].Plus(-1)), shape...))
}

// cacheCode is how a KV cache stores keys or values: as they are, or as multiples of a scale in 8 or 4 bits.
type cacheCode struct {
	n     *Node
	scale *Value // nil for no quantisation
	elem  dtype.Type
	bits  int
}

// nibbleZero is the code of 0 in four bits.
const nibbleZero = 8

func cacheCodeOf(n *Node, attribute string, scale, past int, x *Value) cacheCode {
	c := cacheCode{n: n, elem: dtype.Int8, bits: n.Int("kv_cache_bit_width", 8)}
	switch n.Choice(attribute, "NONE", "PER_TENSOR", "PER_CHANNEL") {
	case "NONE":
		return c
	case "PER_TENSOR":
		c.scale = n.Reshape(n.In(scale))
	default:
		c.scale = n.Reshape(n.In(scale), x.Shape[1], dim.One, x.Shape[3])
	}
	if c.bits == 4 {
		c.elem = dtype.Uint8
	} else if past := n.Opt(past); past != nil && past.Elem.IsFloat() && past.Elem.Bits() == 8 {
		c.elem = past.Elem
	}
	if past := n.Opt(past); c.bits != 4 && c.bits != 8 || past != nil && past.Elem != c.elem {
		graph.Failf("a quantised cache is int8 or float8 with a kv_cache_bit_width of 8, or uint8 with one of 4")
	}
	return c
}

func (c cacheCode) encode(x *Value) *Value {
	n, q := c.n, ops.Quantization{Scale: c.scale}
	if c.scale == nil {
		return x
	}
	if c.bits == 8 {
		return q.Quantize(n, n.Widen(x), c.elem)
	}
	q.Zero = n.Of(c.elem, nibbleZero)
	even, odd := alternate(n, n.Min(q.Quantize(n, n.Widen(x), c.elem), 15))
	return n.Or(even, n.Apply("shl", odd, 4))
}

func (c cacheCode) decode(codes *Value) *Value {
	n, q := c.n, ops.Quantization{Scale: c.scale}
	if c.scale == nil {
		return codes
	}
	if c.bits == 4 {
		codes, q.Zero = ops.Fields(n, codes, 3, 4, codes.Shape[3].Times(2)), n.Of(c.elem, nibbleZero)
	}
	return q.Dequantize(n, codes)
}

// alternate returns the elements at the even and at the odd places along the last axis of x.
func alternate(n *Node, x *Value) (even, odd *Value) {
	last, two := x.Rank()-1, dim.Const(2)
	n.Require(x.Shape[last].Mod(two), "{} elements do not divide into pairs", x.Shape[last])
	from := func(start int) *Value {
		return n.Op(graph.Slice{Axis: last, Start: dim.Const(start), Step: two, Size: x.Shape[last].Div(two)}, x)
	}
	return from(0), from(1)
}
