package microsoft

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

// Hyper-connections keep several residual streams, or branches, side by side, and mix them before and
// after each layer.
func init() {
	register(importer.Ops{
		"BranchwiseRMSNorm":      {1: overBranches(branchwiseRMSNorm)},
		"HyperConnectionPreMix":  {1: overBranches(preMix)},
		"HyperConnectionPostMix": {1: overBranches(postMix)},
	})
}

// overBranches gives f the node's first input as float32 [..., branches, features].
func overBranches(f func(n *Node, streams *Value) *Value) importer.Build {
	return func(n *Node) {
		streams := n.Widen(n.In(0))
		if count := n.Int("num_branches", 0); count > 0 {
			streams = groupsOf(n, streams, dim.Const(count))
		} else if streams.Rank() < 2 {
			graph.Failf("its input is %v, which has no axis of branches, and it has no num_branches", n.In(0).Dense())
		}
		n.Return(n.Cast(f(n, streams), n.In(0).Elem))
	}
}

// perBranch lays out weights that hold for each branch, or for each feature of each, as streams are.
func perBranch(n *Node, weights, streams *Value) *Value {
	if weights = n.Widen(weights); weights.Rank() < streams.Rank() {
		weights = groupsOf(n, weights, streams.Shape[streams.Rank()-2])
	}
	return n.Broadcast(weights, streams.Shape...)
}

func branchwiseRMSNorm(n *Node, streams *Value) *Value {
	scale := n.Of(streams.Elem, 1)
	if given := n.Opt(1); given != nil {
		features := streams.Shape[streams.Rank()-1]
		scale = n.Reshape(given, given.Len().Div(dim.Max(features, dim.One)), features)
	}
	return n.Reshape(rmsNormalized(n, streams, scale), n.In(0).Shape...)
}

func preMix(n *Node, streams *Value) *Value {
	branch := streams.Rank() - 2
	return n.Scaled(n.Squeeze(n.Sum(n.Mul(streams, perBranch(n, n.In(1), streams)), branch), branch), n.Float("reduction_scale", 1))
}

func postMix(n *Node, streams *Value) *Value {
	injected := n.Mul(perBranch(n, n.In(2), streams), n.Broadcast(n.Unsqueeze(n.Widen(n.In(1)), -2), streams.Shape...))
	if mix := n.Opt(3); mix != nil {
		streams = n.MatMul(n.MoveAxis(n.Widen(mix), -1, -2), streams)
	}
	return n.Reshape(n.Add(streams, injected), n.In(0).Shape...)
}
