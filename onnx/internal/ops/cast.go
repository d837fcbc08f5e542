package ops

import (
	"cmp"
	"strings"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"Cast":     {1: castByName, 6: func(n *Node) { n.Return(convert(n, n.In(0), target(n))) }},
		"CastLike": {15: func(n *Node) { n.Return(convert(n, n.In(0), n.Given(1).Elem)) }},
		"BitCast":  {26: func(n *Node) { n.Return(bitcast(n, n.In(0), target(n))) }},
	})
}

func target(n *Node) dtype.Type {
	n.Expect("to")
	return n.Elem("to", dtype.Invalid)
}

func castByName(n *Node) {
	name := strings.ToLower(n.Text("to", ""))
	to, ok := dtype.Named(cmp.Or(map[string]string{"float": "float32", "double": "float64"}[name], name))
	if !ok {
		graph.Failf("there is no element type %q", name)
	}
	n.Return(convert(n, n.In(0), to))
}

func bitcast(n *Node, x *Value, to dtype.Type) *Value {
	return n.Op(graph.Pointwise{Op: graph.Row("bitcast"), To: to}, x)
}

// convert casts x as ONNX does, by the node's attributes "saturate" and "round_mode".
func convert(n *Node, x *Value, to dtype.Type) *Value {
	switch {
	case x.Elem == to:
		return x
	case x.Elem == dtype.String:
		parsed := to.Compute()
		return convert(n, n.Call("ParseNumbers", graph.Tensor(parsed, x.Shape...), x, n.Of(parsed, 0)), to)
	case to == dtype.String && (x.Elem.IsNumber() || x.Elem == dtype.Bool):
		return n.Call("FormatNumbers", graph.Tensor(to, x.Shape...), x)
	case to == dtype.Float8E8M0:
		return toExponent(n, x)
	case to.IsFloat() && to.Bits() == 8 && n.Flag("saturate", true):
		if x.Elem != dtype.Float64 {
			x = n.Cast(x, dtype.Float32)
		}
		x = n.Clip(x, -to.MaxFinite(), to.MaxFinite())
	}
	return n.Round(x, to)
}

// toExponent rounds to a power of two, by letting a float64's fraction carry into its exponent.
func toExponent(n *Node, x *Value) *Value {
	const fraction, rebias, nan = 52, 1023 - 127, 255
	carry := map[string]int64{"up": 1<<fraction - 1, "nearest": 1 << (fraction - 1)}[n.Choice("round_mode", "up", "down", "nearest")]
	x = n.Abs(n.Cast(x, dtype.Float64))
	code := n.Sub(n.Apply("shr", n.Add(bitcast(n, x, dtype.Int64), carry), fraction), rebias)
	if n.Flag("saturate", true) {
		code = n.Clip(code, 0, nan-1)
	}
	code = n.Where(n.Or(n.Apply("isnan", x), n.Less(code, 0)), nan, n.Min(code, nan))
	return bitcast(n, n.Cast(code, dtype.Uint8), dtype.Float8E8M0)
}
