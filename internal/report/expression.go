package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/graph"
)

// longestInline is the length past which a part of an expression gets a name of its own.
const longestInline = 72

// Expression writes what a step's node computes as assignments, over its operands x0, x1, ... to
// its results y0, y1, ... Views that only arrange an operand are left out.
func Expression(n *graph.Node) []string {
	body := Body(n)
	texts, uses := map[*graph.Value]string{}, body.Uses()
	for i, v := range body.Inputs {
		texts[v] = fmt.Sprintf("x%d", i)
	}
	var lines []string
	for _, n := range body.Nodes {
		operands := make([]string, len(n.In))
		for i, v := range n.In {
			operands[i] = texts[v]
		}
		text := render(n, operands)
		var names []string
		for _, v := range n.Out {
			if i := slices.Index(body.Outputs, v); i >= 0 {
				texts[v] = fmt.Sprintf("y%d", i)
			} else if _, reduces := n.Op.(graph.Reduce); reduces || len(text) > longestInline || uses[v] > 1 && strings.ContainsAny(text, " (") {
				texts[v] = fmt.Sprintf("t%d", len(lines))
			} else {
				texts[v] = text
				continue
			}
			names = append(names, texts[v])
		}
		if names != nil {
			lines = append(lines, strings.Join(names, ", ")+" = "+text)
		}
	}
	return lines
}

func render(n *graph.Node, operands []string) string {
	name := graph.Name(n.Op)
	switch op := n.Op.(type) {
	case graph.Pointwise:
		if !op.Op.Converts() {
			return op.Op.Render(operands)
		}
		operands = append(operands, op.To.String())
	case graph.Const:
		return op.Value.Elem.Format(op.Value.Elem.Load(op.Value.Data, 0))
	case graph.Dims:
		return "(" + op.Values[0].String() + ")"
	case graph.Reshape, graph.Broadcast, graph.Unpack, graph.Store:
		return operands[0]
	case graph.Reduce:
		name, operands = "reduce_"+string(op.By), append(operands, fmt.Sprint(op.Axes))
	case graph.Call:
		name = op.Name
	}
	return name + "(" + strings.Join(operands, ", ") + ")"
}

func isFree(n *graph.Node) bool {
	switch n.Op.(type) {
	case graph.View, graph.Const, graph.Dims, graph.Unpack:
		return true
	}
	return false
}
