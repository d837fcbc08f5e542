package ops

import (
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

// Random tensors are made by kernels. Each element is a hash of its index and of one key, so they
// fuse, run on all threads, and draw the same bits on every target. An op with a seed gives the same
// numbers in every run, and others in each iteration of a loop.

func init() {
	register(importer.Ops{
		"RandomUniform":     {1: ofShape(uniform)},
		"RandomUniformLike": {1: likeInput(uniform)},
		"RandomNormal":      {1: ofShape(normal)},
		"RandomNormalLike":  {1: likeInput(normal)},
		"Bernoulli":         {15: bernoulli},
		"Multinomial":       {7: multinomial},
		"Dropout":           {1: dropout},
	})
}

// splitMix returns output i of the generator SplitMix64 (Steele, Lea and Flood) that starts from key.
func splitMix(n *Node, key, i *Value) *Value {
	bits := func(c uint64) *Value { return n.Scalar(dtype.Uint64, c) }
	fold := func(z *Value, shift int) *Value { return n.Apply("xor", z, n.Apply("shr", z, shift)) }
	z := n.Add(key, n.Mul(n.Cast(n.Add(i, 1), dtype.Uint64), bits(0x9e3779b97f4a7c15)))
	z = n.Mul(fold(z, 30), bits(0xbf58476d1ce4e5b9))
	z = n.Mul(fold(z, 27), bits(0x94d049bb133111eb))
	return fold(z, 31)
}

// randomBits returns a tensor of random uint64s.
func randomBits(n *Node, shape ...dim.Expr) *Value {
	var key *Value
	if n.Has("seed") {
		seed := n.Reshape(n.Const(n.Tensor("seed"))) // a float, but for Dropout's
		key = bitcast(n, n.Cast(seed, dtype.Float64), dtype.Uint64)
		for _, count := range append([]*Value{n.Of(dtype.Int64, 0)}, n.Iterations()...) {
			key = splitMix(n, key, count)
		}
	} else {
		key = n.CallAll(graph.Call{Name: "Seed", Results: []graph.Type{graph.Tensor(dtype.Uint64)}, Impure: true})[0]
	}
	return splitMix(n, key, n.Reshape(n.Iota(dim.Product(shape...)), shape...))
}

// precision is the number of significant bits of each type that random ops give.
var precision = map[dtype.Type]int{dtype.BFloat16: 8, dtype.Float16: 11, dtype.Float32: 24, dtype.Float64: 53}

// fraction turns the top of random bits into a number in [0, 1) that elem holds exactly. The result
// has the type in which elem is computed.
func fraction(n *Node, bits *Value, elem dtype.Type) *Value {
	digits, ok := precision[elem]
	if !ok {
		graph.Failf("it cannot draw numbers of type %v", elem)
	}
	whole := n.Apply("shr", bits, 64-digits)
	if digits < 32 {
		whole = n.Cast(whole, dtype.Int32) // which every vector unit can convert
	}
	return n.Mul(n.Cast(whole, elem.Compute()), math.Ldexp(1, -digits))
}

// A distribution turns random bits into numbers, which are yet to be rounded to elem.
type distribution func(n *Node, bits *Value, elem dtype.Type) *Value

func uniform(n *Node, bits *Value, elem dtype.Type) *Value {
	low, high := n.Float("low", 0), n.Float("high", 1)
	return n.Add(n.Scaled(fraction(n, bits, elem), high-low), low)
}

// normal is the transform of Box and Muller, with the radius and the angle from the halves of bits.
func normal(n *Node, bits *Value, elem dtype.Type) *Value {
	u, v := fraction(n, bits, elem.Compute()), fraction(n, n.Apply("shl", bits, 32), elem.Compute())
	radius := n.Sqrt(n.Mul(n.Log(n.Sub(1, u)), -2))
	standard := n.Mul(radius, n.Apply("cos", n.Mul(v, 2*math.Pi)))
	return n.Add(n.Scaled(standard, n.Float("scale", 1)), n.Float("mean", 0))
}

func ofShape(draw distribution) importer.Build {
	return func(n *Node) {
		elem := n.Elem("dtype", dtype.Float32)
		n.Return(n.Cast(draw(n, randomBits(n, Shape(n, n.Const(n.Tensor("shape")))...), elem), elem))
	}
}

func likeInput(draw distribution) importer.Build {
	return func(n *Node) {
		elem := n.Elem("dtype", n.In(0).Elem)
		n.Return(n.Cast(draw(n, randomBits(n, n.In(0).Shape...), elem), elem))
	}
}

// chance is true at each element of shape with probability p.
func chance(n *Node, p *Value, shape []dim.Expr) *Value {
	return n.Less(fraction(n, randomBits(n, shape...), p.Elem.Compute()), n.Widen(p))
}

func bernoulli(n *Node) {
	p := n.In(0)
	n.Return(n.Cast(chance(n, p, p.Shape), n.Elem("dtype", p.Elem)))
}

func multinomial(n *Node) {
	logits := n.Widen(n.In(0))
	if logits.Rank() != 2 {
		graph.Failf("it needs a matrix, but got %v", logits.Type)
	}
	batch, samples, classes := logits.Shape[0], dim.Const(n.Int("sample_size", 1)), logits.Shape[1]
	n.Require(graph.Exceeds(dim.One, classes), "there are no classes to draw from")
	n.Return(n.Cast(Draw(n, logits, fraction(n, randomBits(n, batch, samples), dtype.Float64)), n.Elem("dtype", dtype.Int32)))
}

// Draw turns float64 fractions, uniform in [0, 1), into classes with the odds that logits give. Both
// have a row for each of a batch.
func Draw(n *Node, logits, fractions *Value) *Value {
	last := logits.Shape[1].Plus(-1)
	weights := n.Exp(n.Sub(logits, n.Reduce(graph.Maximum, logits, 1)))
	totals := n.Op(graph.Scan{By: graph.Sum, Axis: 1}, n.Cast(weights, dtype.Float64))
	drawn := n.Search(graph.UpperBound, n.Unsqueeze(totals, 1), n.Mul(fractions, n.Slice(totals, 1, last, dim.One)))
	return n.Min(drawn, last) // only a NaN lies past the end
}

// dropout drops nothing before opset 12, where only the caller could say that it is training.
func dropout(n *Node) {
	x, training, maskElem := n.In(0), n.Opt(2), dtype.Bool
	if n.Opset < 10 {
		maskElem = x.Elem
	}
	if training == nil {
		training = n.Of(dtype.Bool, false)
	}
	n.Return(n.If(training, func() []*Value {
		wide := n.Widen(x)
		kept := n.Of(wide.Elem, 0.5)
		if ratio := n.Opt(1); ratio != nil {
			kept = n.Sub(1, n.Cast(n.Reshape(ratio), wide.Elem))
		}
		mask := chance(n, kept, x.Shape)
		return []*Value{n.Cast(n.Mul(wide, n.Where(mask, n.Div(1, kept), 0)), x.Elem), mask}
	}, func() []*Value {
		return []*Value{x, n.Full(maskElem, 1, x.Shape...)}
	})...)
}
