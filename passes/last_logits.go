package passes

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

// LastLogits returns g with its logits, [batch, length, vocabulary], cut to the last position. They are
// the output "logits", or else the first. Work that only the other positions needed is left out.
//
// It changes what a graph computes, so it is no pass that can be skipped: the user asks for it.
func LastLogits(g *graph.Graph) (_ *graph.Graph, err error) {
	defer graph.Catch(&err)
	if len(g.Outputs) == 0 {
		graph.Failf("the model has no output of logits")
	}
	output := max(slices.Index(g.OutputNames, "logits"), 0)
	if t := g.Outputs[output].Dense(); !t.IsPlain() || !t.Elem.IsFloat() || t.Rank() != 3 {
		graph.Failf("output %q is %v, but logits of the last position need floats of shape [batch, length, vocabulary]", g.OutputNames[output], t)
	}
	return lastPosition(g, output), nil
}

// lastPosition moves the cut up from an output, as far as values that something needs whole.
func lastPosition(g *graph.Graph, output int) *graph.Graph {
	g = removeDeadCode(g)
	logits := g.Outputs[output]
	c := cutter{Rewriter: graph.NewRewriter(g), length: logits.Shape[1], axes: map[*graph.Value]int{}}
	if c.length == dim.One {
		return g
	}
	for i, v := range g.Outputs {
		if i == output {
			c.need(v, 1)
		} else {
			c.need(v, whole)
		}
	}
	operandAxes := map[*graph.Node][]int{}
	for _, n := range slices.Backward(g.Nodes) {
		if len(n.Out) == 1 && c.axis(n.Out[0]) != whole {
			operandAxes[n] = c.through(n, c.axis(n.Out[0]))
		}
		for i, v := range n.In {
			if operandAxes[n] != nil {
				c.need(v, operandAxes[n][i])
			} else {
				c.need(v, whole)
			}
		}
	}

	isCut := map[*graph.Value]bool{}
	operand := func(v *graph.Value, axis int) *graph.Value {
		if axis == whole || isCut[v] {
			return c.New(v)
		}
		return c.slice(c.New(v), axis)
	}
	for _, n := range g.Nodes {
		c.Origins = n.Origins
		if axes := operandAxes[n]; axes != nil {
			in := make([]*graph.Value, len(n.In))
			for i, v := range n.In {
				in[i] = operand(v, axes[i])
			}
			c.Replace(n.Out, c.Node(c.shortened(n), in...))
			isCut[n.Out[0]] = true
		} else if op, ok := n.Op.(graph.If); ok && n == logits.Def && onlyGives(g, logits) {
			// A merged decoder has a copy of the whole model in each branch.
			result := slices.Index(n.Out, logits)
			op.Results = graph.With(op.Results, result, graph.Tensor(logits.Elem, graph.With(logits.Shape, 1, dim.One)...))
			c.Replace(n.Out, c.Node(graph.MapSubgraphs(op, func(sub *graph.Graph) *graph.Graph { return lastPosition(sub, result) }), c.All(n.In)...))
			isCut[logits] = true
		} else {
			c.Keep(n)
		}
	}
	last := operand(logits, 1)
	return removeDeadCode(c.Finish(graph.With(c.All(g.Outputs), output, last)...))
}

// onlyGives reports whether g does nothing with the result of a branch but give it as one output. That
// includes its length, if it is the branch that binds it.
func onlyGives(g *graph.Graph, v *graph.Value) bool {
	length, only := v.Shape[1], g.Uses()[v] == 1
	if length.IsSymbol() && !slices.Contains(graph.BareSymbols(g.Inputs), length) {
		for _, n := range g.Nodes[slices.Index(g.Nodes, v.Def)+1:] {
			n.Mentions(func(e dim.Expr) { only = only && !e.Uses(length) })
		}
	}
	return only && !slices.ContainsFunc(graph.Subgraphs(v.Def.Op), func(sub *graph.Graph) bool {
		return !sub.Outputs[slices.Index(v.Def.Out, v)].IsRanked()
	})
}

// whole stands for the axis of a value of which every position is needed.
const whole = -1

// A cutter keeps the last of every length elements along an axis. That axis may have the batch merged into it.
type cutter struct {
	*graph.Rewriter
	length dim.Expr
	axes   map[*graph.Value]int // along which all the users of a value cut it
}

func (c *cutter) need(v *graph.Value, axis int) {
	if earlier, seen := c.axes[v]; seen && earlier != axis {
		axis = whole
	}
	c.axes[v] = axis
}

func (c *cutter) axis(v *graph.Value) int {
	if axis, seen := c.axes[v]; seen {
		return axis
	}
	return whole
}

// through returns the axis along which to cut each operand of n, or nil if n mixes positions. It stops at
// attention, whose structure later passes look for.
func (c *cutter) through(n *graph.Node, axis int) []int {
	out := n.Out[0]
	switch op := n.Op.(type) {
	case graph.Pointwise:
		return slices.Repeat([]int{axis}, len(n.In))
	case graph.Reduce:
		if !slices.Contains(op.Axes, axis) {
			return []int{axis}
		}
	case graph.MatMul, graph.BlockMatMul:
		if axis < out.Rank()-1 && n.In[1].Rank() == 2 {
			return graph.With(slices.Repeat([]int{whole}, len(n.In)), 0, axis)
		}
	case graph.Slice:
		if op.Axis != axis {
			return []int{axis}
		}
	case graph.Broadcast:
		if from := n.In[0].Shape[axis]; from == dim.One {
			return []int{whole}
		} else if from == out.Shape[axis] {
			return []int{axis}
		}
	case graph.Reshape:
		inner := dim.Product(out.Shape[axis+1:]...)
		for from, d := range n.In[0].Shape {
			if _, divides := d.DivExactly(c.length); divides && dim.Product(n.In[0].Shape[from+1:]...) == inner {
				return []int{from}
			}
		}
	}
	return nil
}

// shortened returns n's op for a result that is cut.
func (c *cutter) shortened(n *graph.Node) graph.Op {
	shape := c.cutShape(n.Out[0].Shape, c.axis(n.Out[0]))
	switch n.Op.(type) {
	case graph.Broadcast:
		return graph.Broadcast{Shape: shape}
	case graph.Reshape:
		return graph.Reshape{Shape: shape}
	}
	return n.Op
}

func (c *cutter) cutShape(shape []dim.Expr, axis int) []dim.Expr {
	sequences, _ := shape[axis].DivExactly(c.length)
	if shape[axis] == c.length {
		sequences = dim.One
	}
	return graph.With(shape, axis, sequences)
}

func (c *cutter) slice(x *graph.Value, axis int) *graph.Value {
	if violation := graph.Exceeds(dim.One, c.length); violation != (dim.Expr{}) {
		c.Node(graph.Require{Violation: violation, Message: "a sequence of {} tokens has no last position", Args: []dim.Expr{c.length}})
	}
	shape := c.cutShape(x.Shape, axis)
	if shape[axis] == dim.One {
		return c.Slice(x, axis, c.length.Plus(-1), dim.One)
	}
	apart := c.Reshape(x, slices.Insert(slices.Clone(shape), axis+1, c.length)...)
	return c.Reshape(c.Slice(apart, axis+1, c.length.Plus(-1), dim.One), shape...)
}
