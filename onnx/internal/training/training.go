// Package training defines the optimisers of the domain ai.onnx.preview.training. Each takes a
// rate, a count of steps, and then all its tensors, their gradients, and each kind of their state.
package training

import (
	"math"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	importer.Register("ai.onnx.preview.training", importer.Ops{
		"Adagrad":  {1: optimiser(1, adagrad)},
		"Adam":     {1: optimiser(2, adam)},
		"Momentum": {1: optimiser(1, momentum)},
	})
}

// A step is what an optimiser has to update one tensor. All have that tensor's element type.
type step struct {
	rate, count *graph.Value
	x, gradient *graph.Value // the gradient has the term for the norm of x
	state       []*graph.Value
}

// optimiser applies update to each tensor. That returns the new tensor, and then its new state.
func optimiser(states int, update func(*importer.Node, step) []*graph.Value) importer.Build {
	return func(n *importer.Node) {
		inputs := n.From(2)
		tensors := len(inputs) / (2 + states)
		if tensors == 0 || len(inputs)%(2+states) != 0 {
			graph.Failf("it takes %d inputs for each tensor, but got %d in all", 2+states, len(inputs))
		}
		results := make([]*graph.Value, (1+states)*tensors)
		for i, x := range inputs[:tensors] {
			s := step{rate: n.Cast(n.In(0), x.Elem), count: n.Cast(n.In(1), x.Elem), x: x}
			s.gradient = n.Add(n.Mul(x, n.Float("norm_coefficient", 0)), inputs[tensors+i])
			for kind := range states {
				s.state = append(s.state, inputs[(2+kind)*tensors+i])
			}
			for kind, v := range update(n, s) {
				results[kind*tensors+i] = v
			}
		}
		n.Return(results...)
	}
}

// descend moves x against a direction, which is damped by the root of squares.
func descend(n *importer.Node, x, rate, direction, squares *graph.Value) *graph.Value {
	return n.Sub(x, n.Div(n.Mul(rate, direction), n.Add(n.Sqrt(squares), n.Float("epsilon", 1e-6))))
}

func adagrad(n *importer.Node, s step) []*graph.Value {
	rate := n.Div(s.rate, n.Add(n.Mul(s.count, n.Float("decay_factor", 0)), 1))
	squares := n.Add(s.state[0], n.Square(s.gradient))
	return []*graph.Value{descend(n, s.x, rate, s.gradient, squares), squares}
}

func adam(n *importer.Node, s step) []*graph.Value {
	alpha, beta := n.Float("alpha", 0.9), n.Float("beta", 0.999)
	blend := func(old, next *graph.Value, keep float64) *graph.Value {
		return n.Add(n.Mul(old, keep), n.Mul(next, 1-keep))
	}
	filled := func(keep float64) *graph.Value { return n.Neg(n.Apply("expm1", n.Mul(s.count, math.Log(keep)))) }
	mean, squares := blend(s.state[0], s.gradient, alpha), blend(s.state[1], n.Square(s.gradient), beta)
	rate := n.Where(n.Less(0, s.count), n.Div(n.Mul(s.rate, n.Sqrt(filled(beta))), filled(alpha)), s.rate)
	return []*graph.Value{n.Scaled(descend(n, s.x, rate, mean, squares), 1-n.Float("norm_coefficient_post", 0)), mean, squares}
}

func momentum(n *importer.Node, s step) []*graph.Value {
	n.Expect("alpha", "beta")
	alpha := n.Float("alpha", 0)
	velocity := n.Add(n.Mul(s.state[0], alpha), n.Where(n.Less(0, s.count), n.Mul(s.gradient, n.Float("beta", 0)), s.gradient))
	direction := velocity
	if n.Choice("mode", "standard", "nesterov") == "nesterov" {
		direction = n.Add(s.gradient, n.Mul(velocity, alpha))
	}
	return []*graph.Value{n.Sub(s.x, n.Mul(s.rate, direction)), velocity}
}
