package microsoft

import (
	"math"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
	"github.com/smelt/smelt/onnx/internal/ops"
)

func init() { register(importer.Ops{"MoE": {1: moe}, "QMoE": {1: quantizedMoE}}) }

// A projection is one linear layer of every expert.
type projection struct {
	length dim.Expr // of the weights of all experts, unpacked
	bias   *Value   // or nil
	// multiply takes float32 rows, and multiplies them by the weights of one expert.
	multiply func(x *Value, expert, columns dim.Expr) *Value
}

// ofExpert is a view of one expert's part of x, as a matrix of so many rows.
func ofExpert(n *Node, x *Value, expert, rows dim.Expr) *Value {
	all := n.In(1).Shape[1].Mul(rows)
	return n.Slice(n.Reshape(x, all, x.Len().Div(dim.Max(all, dim.One))), 0, expert.Mul(rows), rows)
}

func moe(n *Node) {
	layer := func(input int) *projection {
		w := n.Opt(input)
		if w == nil {
			return nil
		}
		return &projection{w.Len(), n.Opt(input + 1), func(x *Value, expert, columns dim.Expr) *Value {
			return n.MatMul(x, n.Widen(n.Transpose(ofExpert(n, w, expert, columns), 1, 0)))
		}}
	}
	n.Given(2)
	n.Given(4)
	chosen, shares := route(n, n.Flag("normalize_routing_weights", false), nil)
	n.Return(mixExperts(n, chosen, shares, layer(2), layer(4), layer(6)))
}

func quantizedMoE(n *Node) {
	if kind := n.Text("quant_type", "int"); kind != "int" {
		graph.Failf("its quant_type %q is for GPUs' float formats, and only \"int\" is supported", kind)
	}
	for input := 15; input <= 20; input++ {
		if n.Opt(input) != nil {
			graph.Failf("its input %d is a scale for float formats, but its weights are integers", input)
		}
	}
	var up *projection
	if n.Opt(8) != nil {
		up = quantizedProjection(n, "fc3_expert_weight_bits", 8, n.Opt(13))
	}
	gate, down := quantizedProjection(n, "fc1_expert_weight_bits", 2, n.Opt(11)), quantizedProjection(n, "fc2_expert_weight_bits", 5, n.Opt(12))
	// ONNX Runtime's CPU kernel always normalises a softmax over the chosen experts.
	chosen, shares := route(n, n.Flag("normalize_routing_weights", false) || n.Opt(14) == nil, n.Opt(14))
	n.Return(mixExperts(n, chosen, shares, gate, down, up))
}

// quantizedProjection reads weights from an input, and their scales and bias from the next two.
func quantizedProjection(n *Node, attribute string, input int, zeros *Value) *projection {
	w, scales, bits := n.In(input), n.In(input+1), n.Int(attribute, n.Int("expert_weight_bits", 4))
	if !slices.Contains([]int{2, 3, 4, 8}, bits) || w.Elem != dtype.Uint8 {
		graph.Failf("it cannot read weights of %d bits from %v", bits, w.Dense())
	}
	return &projection{w.Len().Times(8).Div(dim.Const(bits)), n.Opt(input + 2), func(x *Value, expert, columns dim.Expr) *Value {
		depth, codes, steps := x.Shape[1], ofExpert(n, w, expert, columns), ofExpert(n, scales, expert, columns)
		op := graph.BlockMatMul{Bits: bits, Block: n.Static(depth.Div(dim.Max(steps.Shape[1], dim.One)))}
		if block := n.Int("block_size", 0); block > 0 && scales.Rank() == 3 {
			op.Block, op.Round = block, n.Int("accuracy_level", 0) == int8Activations
		}
		switch {
		case bits == 3: // whose zero point is always 4, so they widen to bytes whose zero point is 128
			op.Bits, codes = 8, n.Emit("Unpack", importer.Attrs{"bits": bits, "axis": 1}, codes, n.Of(dtype.Int64, depth))
			return n.Op(op, x, n.Add(codes, 128-4), steps)
		case zeros == nil:
			return n.Op(op, x, codes, steps)
		case zeros.Rank() == 3:
			return n.Op(op, x, codes, steps, ofExpert(n, zeros, expert, columns))
		}
		// There is one for each column, packed along the columns. It shifts a result by a multiple of its row's sum.
		shifts := n.Sub(1<<(bits-1), n.Cast(ops.Fields(n, ofExpert(n, zeros, expert, dim.One), 1, bits, columns), x.Elem))
		return n.Add(n.Op(op, x, codes, steps), n.Mul(n.Sum(x, 1), n.Mul(shifts, n.Widen(n.Transpose(steps, 1, 0)))))
	}}
}

// mixExperts sorts the pairs of a token and a chosen expert by expert, and loops over the experts
// that were chosen at all. Each multiplies its own tokens by a view of its weights, so the weights of
// the others are never read.
func mixExperts(n *Node, chosen, shares *Value, gate, down, up *projection) *Value {
	x, experts := n.In(0), n.In(1).Shape[1]
	tokens, k, hidden := chosen.Shape[0], chosen.Shape[1], x.Shape[importer.Axis(-1, x.Rank())]
	rows := n.Widen(n.Conform(n.Reshape(x, dim.Product(x.Shape[:x.Rank()-1]...), hidden), "the input, with a row for each token,", tokens, hidden))

	sorted := ranked(n, n.Reshape(chosen, chosen.Len()), chosen.Len(), false)
	groups := n.EmitAll("Unique", 4, nil, sorted[0])
	table := n.Concat(1, n.Unsqueeze(groups[0], 1), n.Unsqueeze(groups[1], 1), n.Unsqueeze(groups[3], 1))
	rows = n.Take(rows, 0, n.Div(sorted[1], k))
	results := concatEach(n, table.Shape[0], n.Slice(rows, 0, dim.Expr{}, dim.Expr{}), func(i *Value) (*Value, []*Value) {
		group := n.Sizes(n.Take(table, 0, i))
		expert, start, count := n.Size(group[0]), n.Size(group[1]), n.Size(group[2])
		apply := func(p *projection, x *Value) *Value {
			y := p.multiply(x, expert, p.length.Div(dim.Max(experts.Mul(x.Shape[1]), dim.One)))
			if p.bias != nil {
				y = n.Add(y, n.Widen(ofExpert(n, p.bias, expert, dim.One)))
			}
			return y
		}
		own := n.Slice(rows, 0, start, count)
		var linear *Value
		if up != nil {
			linear = apply(up, own)
		}
		return n.Conform(apply(down, expertActivation(n, apply(gate, own), linear)), "an expert's output", count, hidden), nil
	})[0]

	places := n.Op(graph.Scatter{From: []int{graph.Indexed}}, n.Full(dtype.Int64, 0, chosen.Len()), n.Iota(chosen.Len()), sorted[1])
	each := n.Take(results, 0, n.Reshape(places, tokens, k))
	return n.Cast(n.Reshape(n.Sum(n.Mul(each, n.Unsqueeze(shares, 2)), 1), x.Shape...), x.Elem)
}

// expertActivation applies the activation to gate, and multiplies it by linear unless that is nil. A
// gated activation may find both within gate.
func expertActivation(n *Node, gate, linear *Value) *Value {
	kind := n.Choice("activation_type", "relu", "relu2", "gelu", "silu", "identity", "swiglu", "geglu")
	if fusion := n.Int("swiglu_fusion", 0); strings.HasSuffix(kind, "glu") && linear == nil && fusion == 2 {
		halves := n.EmitAll("Split", 2, importer.Attrs{"axis": 1, "num_outputs": 2}, gate)
		gate, linear = halves[0], halves[1]
	} else if strings.HasSuffix(kind, "glu") && linear == nil { // files from before swiglu_fusion interleave them too
		gate, linear = alternate(n, gate)
	}
	switch kind {
	case "relu":
		gate = n.Apply("relu", gate)
	case "relu2":
		gate = n.Square(n.Apply("relu", gate))
	case "gelu", "geglu":
		gate = gelu(n, gate, "tanh")
	case "silu":
		gate = silu(n, gate)
	case "swiglu":
		limit, swish := n.Float("swiglu_limit", float32(math.Inf(1))), importer.Attrs{"alpha": n.Float("activation_alpha", 1)}
		if n.Flag("swiglu_limit_after_activation", false) {
			gate = n.Min(n.Emit("Swish", swish, gate), limit)
		} else {
			gate = n.Emit("Swish", swish, n.Min(gate, limit))
		}
		linear = n.Add(n.Clip(linear, -limit, limit), n.Float("activation_beta", 0))
	}
	if linear == nil {
		return gate
	}
	return n.Mul(gate, linear)
}
