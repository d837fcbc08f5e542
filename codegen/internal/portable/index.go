package portable

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
)

// An index is the value of an index expression, as places in a frame's ints.
type index struct {
	form        form
	slot        int
	stride      int // of a ramp
	depth       int // of the scope that computes it
	strideDepth int
}

type form uint8

const (
	uniform   form = iota // the same in all lanes
	ramp                  // slot holds the first lane, and each next is a stride more
	irregular             // a slot for each lane
)

// An operation identifies a value, so that each is computed once.
type operation struct {
	op   dim.Op
	a, b index
}

// The operations that are not atoms.
const (
	opAdd = dim.OpBroadcast + 1 + iota
	opMul
	opSpell // a ramp, written out in every lane
)

var arithmetic = map[dim.Op]func(a, b int64) int64{
	opAdd:     func(a, b int64) int64 { return a + b },
	opMul:     func(a, b int64) int64 { return a * b },
	dim.OpDiv: dim.FloorDiv,
	dim.OpMin: func(a, b int64) int64 { return min(a, b) },
	dim.OpMax: func(a, b int64) int64 { return max(a, b) },
	dim.OpBroadcast: func(a, b int64) int64 {
		if a == 1 {
			return b
		}
		return a
	},
}

// lane returns the value of x in lane i.
func (f *frame) lane(x *index, i int) int64 {
	switch x.form {
	case ramp:
		return f.ints[x.slot] + int64(i)*f.ints[x.stride]
	case irregular:
		return f.ints[x.slot+i]
	}
	return f.ints[x.slot]
}

func (c *compiler) slots(n int) int {
	c.ints = append(c.ints, make([]int64, n)...)
	return len(c.ints) - n
}

func (c *compiler) constant(n int64) index {
	x, ok := c.constants[n]
	if !ok {
		x.slot = c.slots(1)
		c.ints[x.slot], c.constants[n] = n, x
	}
	return x
}

func (c *compiler) name(symbol dim.Expr, x index) { c.symbols[symbol.String()] = x }

// uniform returns the slot of e, which must be the same in all lanes.
func (c *compiler) uniform(e dim.Expr) int {
	x := c.index(e)
	if x.form != uniform {
		c.fail("%v differs from lane to lane", e)
	}
	return x.slot
}

func (c *compiler) index(e dim.Expr) index {
	terms := []index{c.constant(e.Offset())}
	for _, t := range e.Terms() {
		factors := []index{c.constant(t.Coef)}
		for _, a := range t.Factors {
			factors = append(factors, c.atom(a))
		}
		terms = append(terms, c.combine(opMul, factors))
	}
	return c.combine(opAdd, terms)
}

func (c *compiler) atom(a *dim.Atom) index {
	if a.Op > dim.OpOverflow {
		return c.apply(a.Op, c.index(a.A), c.index(a.B))
	}
	x, ok := c.symbols[a.Expr().String()]
	if !ok || x.depth > c.depth() {
		c.fail("%v has no value", a.Expr())
		return c.constant(0)
	}
	return x
}

// combine takes the operands of the outer loops first, so that their part is hoisted.
func (c *compiler) combine(op dim.Op, xs []index) index {
	slices.SortStableFunc(xs, func(a, b index) int { return a.depth - b.depth })
	result := xs[0]
	for _, x := range xs[1:] {
		result = c.apply(op, result, x)
	}
	return result
}

func (c *compiler) apply(op dim.Op, a, b index) index {
	switch {
	case op == opAdd && a == c.constant(0), op == opMul && a == c.constant(1):
		return b
	case op == opAdd && b == c.constant(0), op == opMul && b == c.constant(1):
		return a
	case max(a.form, b.form) == uniform:
		return c.number(operation{op, a, b})
	case max(a.form, b.form) == ramp && op == opAdd:
		return rampOf(c.apply(op, a.first(), b.first()), c.apply(op, c.strideOf(a), c.strideOf(b)))
	case a.form == ramp && b.form == uniform && op == opMul:
		return rampOf(c.apply(op, a.first(), b), c.apply(op, c.strideOf(a), b))
	case a.form == uniform && b.form == ramp && op == opMul:
		return c.apply(op, b, a)
	}
	return c.number(operation{op, c.spell(a), c.spell(b)})
}

func rampOf(first, stride index) index {
	return index{ramp, first.slot, stride.slot, max(first.depth, stride.depth), stride.depth}
}

func (x index) first() index { return index{slot: x.slot, depth: x.depth} }

func (c *compiler) strideOf(x index) index {
	if x.form == uniform {
		return c.constant(0)
	}
	return index{slot: x.stride, depth: x.strideDepth}
}

func (c *compiler) spell(x index) index {
	if x.form != ramp {
		return x
	}
	return c.number(operation{op: opSpell, a: x})
}

// number returns the result of o, and computes it in the scope of its innermost operand.
func (c *compiler) number(o operation) index {
	x, ok := c.numbered[o]
	if ok {
		return x
	}
	x.depth = max(o.a.depth, o.b.depth)
	if max(o.a.form, o.b.form) == uniform {
		x.slot = c.slots(1)
		c.emitAt(x.depth, uniformStep(o.op, x.slot, o.a.slot, o.b.slot))
	} else {
		x.form, x.slot = irregular, c.slots(lanes)
		c.emitAt(x.depth, lanewiseStep(o, x.slot))
	}
	c.numbered[o] = x
	return x
}

func uniformStep(op dim.Op, dst, a, b int) step {
	switch op {
	case opAdd:
		return func(f *frame) { f.ints[dst] = f.ints[a] + f.ints[b] }
	case opMul:
		return func(f *frame) { f.ints[dst] = f.ints[a] * f.ints[b] }
	}
	apply := arithmetic[op]
	return func(f *frame) { f.ints[dst] = apply(f.ints[a], f.ints[b]) }
}

func lanewiseStep(o operation, dst int) step {
	apply := arithmetic[o.op]
	return func(f *frame) {
		for i := range f.active {
			value := f.lane(&o.a, i)
			if apply != nil {
				value = apply(value, f.lane(&o.b, i))
			}
			f.ints[dst+i] = value
		}
	}
}
