package ops

import (
	"regexp"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"StringConcat":     {20: stringConcat},
		"StringSplit":      {20: stringSplit},
		"StringNormalizer": {10: stringNormalizer},
		"RegexFullMatch":   {20: regexFullMatch},
	})
}

// broadcastStrings returns the node's two inputs in their joint shape.
func broadcastStrings(n *Node) (a, b *Value) {
	a, b = n.StringsIn(0), n.StringsIn(1)
	shape := n.Vector(graph.Joint(a.Shape, b.Shape)...)
	return n.Emit("Expand", nil, a, shape), n.Emit("Expand", nil, b, shape)
}

func stringConcat(n *Node) {
	a, b := broadcastStrings(n)
	n.Return(n.Call("JoinStrings", a.Type, a, b))
}

func stringSplit(n *Node) {
	x := n.StringsIn(0)
	parts := graph.Tensor(dtype.String, append(slices.Clone(x.Shape), graph.AnySize)...)
	call := graph.Call{Name: "SplitStrings", Results: []graph.Type{parts, graph.Tensor(dtype.Int64, x.Shape...)}}
	n.Return(n.CallAll(call, x, n.Str(n.Text("delimiter", "")), n.Of(dtype.Int64, n.Int("maxsplit", -1)))...)
}

// dottedI matches the locales in which I and i are not the two cases of one letter.
var dottedI = regexp.MustCompile(`(?i)^(tr|az|turkish)($|[-_.])`)

// stringNormalizer changes case by Unicode's general rules.
func stringNormalizer(n *Node) {
	if locale := n.Text("locale", ""); dottedI.MatchString(locale) && (n.Text("case_change_action", "NONE") != "NONE" || !n.Flag("is_case_sensitive", false)) {
		graph.Failf("its locale %q has rules of its own for case, which are not supported", locale)
	}
	x := n.StringsIn(0)
	if x.Rank() == 2 {
		n.Require(x.Shape[0].Plus(-1), "it takes one row of strings, but got {}", x.Shape[0])
	} else if x.Rank() != 1 {
		graph.Failf("it takes one row of strings, but got %v", x.Type)
	}
	y := n.Call("NormalizeStrings", graph.Tensor(dtype.String, graph.AnySize), reshaped(n, x, x.Len()), n.Strs(n.Texts("stopwords")...),
		n.Of(dtype.Bool, n.Flag("is_case_sensitive", false)), n.Str(n.Choice("case_change_action", "NONE", "LOWER", "UPPER")))
	n.Return(reshaped(n, y, graph.Lift(y.Shape, x.Rank())...))
}

func regexFullMatch(n *Node) {
	x, pattern := n.StringsIn(0), n.Text("pattern", "")
	if _, err := regexp.Compile(pattern); err != nil {
		graph.Failf("its pattern is not valid: %w", err)
	}
	n.Return(n.Call("MatchStrings", graph.Tensor(dtype.Bool, x.Shape...), x, n.Str(pattern)))
}

// reshaped is Node.Reshape for a tensor that may hold strings.
func reshaped(n *Node, x *Value, shape ...dim.Expr) *Value {
	if x.Elem != dtype.String {
		return n.Reshape(x, shape...)
	}
	return n.TakeStrings(n.Reshape(n.Iota(x.Len()), shape...), x)
}
