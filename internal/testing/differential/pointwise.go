package differential

import (
	"fmt"
	"math"

	"github.com/smelt/smelt/internal/support/dtype"
)

func arithmetic(g *generator, x tensor) tensor {
	x = g.number(x)
	y, joint := g.partner(x.elem, x.shape)
	op := pick(g, "Add", "Mul", "Sub", "Max", "Min", "Div", "Mod<fmod = 1>", "PRelu")
	switch {
	case op == "PRelu":
		x = g.float(x)
		slope := g.among(x.elem, nil, 0.5, -2)
		return g.node(x.within(x.or(x.times(slope.margin))), op, x, slope)
	case op == "Div" || op[:3] == "Mod":
		if x = g.exact(x); g.defined || y.slack > 0 || y.signless {
			y, joint = g.among(x.elem, nil, 2, 3, 7), x.shape
		}
		if x.elem.IsInt() && op != "Div" && g.oneIn(2) {
			op = "Mod"
		}
		return g.node(x.shaped(joint...).within(margin{bound: math.Inf(1), signless: x.signless}), op, x, y)
	case g.oneIn(2):
		x, y = y, x
	}
	return g.binary(op, x, y)
}

func (g *generator) binary(op string, x, y tensor) tensor {
	joint, _ := x.shape.joint(y.shape)
	m := x.plus(y.margin)
	switch op {
	case "Mul":
		// A pass may move a factor into the sum before it.
		if m = x.times(y.margin); m.signless && max(x.grain, y.grain) > 0 && !m.fits(x.elem.Compute()) {
			m = m.loose(x.elem, 64)
		}
	case "Max", "Min":
		m = x.or(y.margin)
		m.signless = true
	}
	return g.node(x.shaped(joint...).within(m), op, x, y)
}

func exactUnary(g *generator, x tensor) tensor {
	op := pick(g, "Neg", "Abs", "Relu", "Floor", "Sign", "Round", "Ceil", "Sqrt", "Identity")
	if x = g.number(x); x.elem.IsUnsigned() || op != "Neg" && op != "Abs" && op != "Sign" {
		x = g.float(x)
	}
	if op != "Neg" && op != "Abs" && op != "Relu" {
		x = g.exact(x)
	}
	y := x
	switch op {
	case "Relu":
		y.signless = true
	case "Floor", "Sign", "Round", "Ceil":
		y.bound, y.grain = x.bound+1, 1
	case "Sqrt":
		if y.bound, y.grain, y.special = max(x.bound, 1), 0, true; g.defined {
			y = y.within(y.loose(x.elem, 2))
		}
	}
	return g.node(y, op, x)
}

// functions gives for each the bound of its values and slopes, where its operand is at most 4.
var functions = []struct {
	op           string
	bound, slope float64
}{
	{"Tanh", 1, 1}, {"Exp", 55, 55}, {"Sigmoid", 1, 1}, {"Erf", 1, 1.2}, {"Sin", 1, 1}, {"Cos", 1, 1}, {"Gelu", 4, 1.2}, {"Softplus", 5, 1},
	{"Atan", 2, 1}, {"Elu", 4, 1}, {"Softsign", 1, 1}, {"HardSigmoid", 1, 1}, {"Asinh", 3, 1}, {"Cosh", 28, 28}, {"Mish", 4, 1.2},
}

func function(g *generator, x tensor) tensor {
	f := pick(g, functions...)
	x = g.bounded(g.float(x), 4)
	m := margin{bound: f.bound, slack: x.slack * f.slope * math.Exp(x.slack), special: x.special}.loose(x.elem, 8)
	m.signless = true
	return g.node(x.within(m), f.op, x)
}

func cast(g *generator, x tensor) tensor {
	if !g.defined && g.oneIn(8) {
		x = g.exact(g.float(x))
		narrow := pick(g, dtype.Float8E4M3FN, dtype.Float8E5M2, dtype.Float8E4M3FNUZ, dtype.Float8E5M2FNUZ, dtype.Int4, dtype.Uint4)
		scope := g.scope
		y := g.node(x, fmt.Sprintf("Cast<to = %d>", narrow), x)
		g.scope = scope
		m := margin{bound: 2*x.bound + 16, special: true, signless: x.signless}
		if x.special { // an infinity saturates, at most to the largest E5M2
			m.bound = max(m.bound, 57344)
		}
		return g.node(x.within(m), fmt.Sprintf("Cast<to = %d>", x.elem), y)
	}
	return g.cast(x, g.elem())
}

func (g *generator) cast(x tensor, to dtype.Type) tensor {
	if !to.IsFloat() {
		x = g.exact(x)
	}
	if g.defined && x.elem.IsFloat() && to.IsInt() {
		x = g.bounded(x, 64)
	}
	y := x.typed(to)
	if x.special && to.IsInt() {
		y.bound = math.Inf(1)
	}
	return g.node(y, fmt.Sprintf("Cast<to = %d>", to), x)
}

func (g *generator) compare(x tensor) tensor {
	x = g.exact(g.number(x))
	if x.elem.IsFloat() && g.oneIn(8) {
		return g.node(x.typed(dtype.Bool), pick(g, "IsNaN", "IsInf"), x)
	}
	y, joint := g.partner(x.elem, x.shape)
	return g.node(x.typed(dtype.Bool).shaped(joint...), pick(g, "Less", "Equal", "GreaterOrEqual", "Greater", "LessOrEqual"), x, g.exact(y))
}

func choose(g *generator, x tensor) tensor {
	condition := g.compare(x)
	y, joint := g.partner(x.elem, condition.shape)
	if g.oneIn(2) {
		x, y = y, x
	}
	m := x.or(y.margin)
	m.signless = m.signless || g.defined
	return g.node(x.shaped(joint...).within(m), "Where", condition, x, y)
}

func logic(g *generator, x tensor) tensor {
	prefix := "Bitwise"
	if !x.elem.IsInt() {
		if prefix = ""; x.elem != dtype.Bool {
			x = g.compare(x)
		}
	}
	result := x.within(margin{bound: math.Inf(1)})
	if g.oneIn(4) {
		return g.node(result, prefix+"Not", x)
	}
	y, joint := g.partner(x.elem, x.shape)
	op := prefix + pick(g, "And", "Or", "Xor")
	if x.elem.IsUnsigned() && !g.defined && g.oneIn(2) {
		op = fmt.Sprintf("BitShift<direction = %q>", pick(g, "LEFT", "RIGHT"))
	}
	return g.node(result.shaped(joint...), op, x, y)
}

// siblings gives a value several users, which meet again.
func siblings(g *generator, x tensor) tensor {
	x = g.summable(x)
	a, b := g.onward(x, 2), g.onward(x, 2)
	if joint, ok := a.shape.joint(b.shape); !ok || joint.count().most() > mostElements {
		return concat(g, a)
	}
	a = g.number(a)
	return g.binary(pick(g, "Add", "Mul", "Sub"), a, g.as(b, a.elem))
}

// onward takes a few steps from x, and returns the last result that can be used.
func (g *generator) onward(x tensor, most int) tensor {
	if g.depth++; g.depth <= 2 {
		g.repeat(most, func() {
			if y := pick(g, steps()...)(g, x); g.usable(y) {
				x = y
			}
		})
	}
	g.depth--
	return x
}
