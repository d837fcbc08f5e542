package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

// Title says in a few words what a step's node does, such as "matmul 384×1536 + add, gelu". It goes
// by the look of the kernel, and decides nothing.
func Title(n *graph.Node) string {
	var sums, reductions, rest []*graph.Node
	for _, inner := range Body(n).Nodes {
		switch _, reduces := inner.Op.(graph.Reduce); {
		case graph.IsContraction(inner.Op):
			sums, rest = append(sums, inner), nil // what came before is its prologue
		case reduces:
			reductions, rest = append(reductions, inner), nil
		case !isFree(inner):
			rest = append(rest, inner)
		}
	}
	has := func(name string) bool { return slices.Contains(opNames(Body(n).Nodes), name) }
	var main string
	switch {
	case len(sums) > 1 && sums[0].In[0] == sums[1].In[0]:
		main = fmt.Sprintf("%d × %s", len(sums), productTitle(sums[0]))
	case len(sums) > 1:
		return "attention"
	case len(sums) == 1:
		main = productTitle(sums[0])
	case len(reductions) == 0:
		return cmp.Or(briefly(rest), "copy")
	case has("window"):
		main = windowTitle(reductions[0])
	case len(reductions) > 1 && has("exp"):
		return "softmax"
	case has("sqrt") && len(reductions) > 1:
		return "layer norm"
	case has("sqrt"):
		return "RMS norm"
	default:
		main = strings.NewReplacer("add", "sum", "mul", "product").Replace(string(reductions[0].Op.(graph.Reduce).By))
	}
	if after := briefly(rest); after != "" {
		return main + " + " + after
	}
	return main
}

func productTitle(n *graph.Node) string {
	w, bytes := n.In[1].Shape, ""
	last := len(w) - 1
	quads := graph.QuadsOf(n.Op)
	if quads == graph.Pairs {
		bytes = "bfloat16 "
	} else if quads != "" {
		bytes = "int8 "
	}
	depth := w[last-1].Times(quads.Terms())
	switch op := n.Op.(type) {
	case graph.PackedMatMul:
		return fmt.Sprintf("int%d matmul %s", op.Bits, by([]dim.Expr{depth.Times(32 / op.Bits), dim.Const(op.Columns)}))
	case graph.Winograd:
		return fmt.Sprintf("Winograd conv 3×3 %v→%v", depth, w[last])
	case graph.Conv:
		return fmt.Sprintf("%sconv %s %v→%v", bytes, by(w[:last-1]), depth.Times(op.Groups), w[last])
	}
	if n.In[1].Len().Symbols() != nil {
		return bytes + "matmul"
	}
	return bytes + "matmul " + by([]dim.Expr{depth, w[last]})
}

func windowTitle(n *graph.Node) string {
	op, kind := n.Op.(graph.Reduce), "average pool"
	if op.By != graph.Sum {
		kind = string(op.By) + " pool"
	} else if term := n.In[0].Def; term != nil && graph.Name(term.Op) == "mul" {
		kind = "depthwise conv"
	}
	return kind + " " + by(graph.Permute(n.In[0].Shape, op.Axes))
}

func by(sizes []dim.Expr) string { return strings.Join(each(sizes, dim.Expr.String), "×") }

// opNames lists the ops of nodes, each once.
func opNames(nodes []*graph.Node) (names []string) {
	for _, n := range nodes {
		if name := graph.Name(n.Op); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// briefly lists the first few ops of nodes.
func briefly(nodes []*graph.Node) string {
	const most = 4
	names := slices.DeleteFunc(opNames(nodes), func(name string) bool { return name == "store" })
	if slices.Contains(names, "erf") {
		names = append(slices.DeleteFunc(names, func(name string) bool { return name == "erf" || name == "div" || name == "mul" }), "gelu")
	}
	if len(names) > most {
		names = append(names[:most-1], "...")
	}
	return strings.Join(names, ", ")
}

// Summary is a step's Title, and the types that it gives.
func Summary(n *graph.Node) string { return Title(n) + " -> " + strings.Join(types(n.Out), ", ") }

// Flops counts the multiplications and additions of the matmuls and convolutions of a step's node.
// Winograd's method counts as the convolution that it stands for.
func Flops(n *graph.Node, symbols map[dim.Expr]int64) (flops float64) {
	for _, n := range Body(n).Nodes {
		if !graph.IsContraction(n.Op) {
			continue
		}
		terms := n.In[1].Shape[:n.In[1].Rank()-1]
		switch n.Op.(type) {
		case graph.MatMul:
			terms = terms[len(terms)-1:]
		case graph.PackedMatMul:
			terms = n.In[0].Shape[n.In[0].Rank()-2:]
		case graph.Winograd:
			terms = []dim.Expr{dim.Const(9), terms[2]}
		}
		count, _ := n.Out[0].Len().Mul(dim.Product(terms...)).Eval(symbols)
		flops += 2 * float64(graph.QuadsOf(n.Op).Terms()) * float64(count)
	}
	return flops
}

// Sized gives the types of values with numbers for those dims whose symbols have one.
func Sized(values []*graph.Value, symbols map[dim.Expr]int64) string {
	return strings.Join(each(values, func(v *graph.Value) string {
		t := v.Dense()
		t.Shape = each(t.Shape, func(d dim.Expr) dim.Expr {
			if slices.ContainsFunc(d.Symbols(), func(s dim.Expr) bool { _, ok := symbols[s]; return !ok }) {
				return d
			}
			n, _ := d.Eval(symbols)
			return dim.Const(int(n))
		})
		return t.String()
	}), ", ")
}
