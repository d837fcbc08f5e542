package kerneltest

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

// Random returns a kernel that mixes all kinds of statements but Contract in nested loops, and
// keeps more values alive than a processor has registers.
func Random(seed int) Case {
	return write(fmt.Sprint("random/", seed), func(w *writer) {
		r := &randomKernel{writer: w}
		for _, t := range randomTypes {
			r.buffers = append(r.buffers, w.operand(t, inputLength, 0))
		}
		r.statements(randomScope{variables: []dim.Expr{task}, place: task, places: randomTasks})
		for range 3 {
			w.launch(randomTasks, []int{w.IntN(longestLoop + 1), w.IntN(longestLoop + 1), w.IntN(4), w.IntN(2), w.IntN(3), 1}, r.buffers...)
		}
	})
}

// Try runs the case's launches with f, between inaccessible pages.
func (c Case) Try(f kernel.Func) error {
	return c.Check(func(l Launch) (kernel.Fault, error) { return l.call(f, l.Params[0]%2 == 0) })
}

const (
	randomTasks = 2
	longestLoop = 90
	inputLength = 2048 // more than the offsets of a few variables come to
)

var randomTypes = []dtype.Type{
	dtype.Float32, dtype.Int32, dtype.Bool, dtype.Int64, dtype.Float64, dtype.Uint32, dtype.Uint64,
	dtype.Uint8, dtype.Int8, dtype.Int16, dtype.Uint16,
}

type randomKernel struct {
	*writer
	buffers []Buffer
	names   int
}

type randomScope struct {
	variables []dim.Expr
	regs      []kernel.Reg
	sums      []*kernel.Accumulate // that the statements may add to
	lane      dim.Expr             // the variable of the vector loop, or 0
	place     dim.Expr             // differs for each iteration of the loops around
	places    int
	depth     int
}

func oneOf[T any](r *randomKernel, choices ...T) T { return choices[r.IntN(len(choices))] }

// anyType favours the types that come first.
func (r *randomKernel) anyType() dtype.Type { return randomTypes[r.IntN(1+r.IntN(len(randomTypes)))] }

func (r *randomKernel) variable() dim.Expr {
	r.names++
	return dim.Index(fmt.Sprint("v", r.names))
}

func (r *randomKernel) offset(s randomScope) dim.Expr {
	e := dim.Const(r.IntN(9))
	for _, v := range s.variables {
		switch r.IntN(12) {
		case 0, 1:
		case 2:
			e = e.Add(v.Times(2 + r.IntN(2)))
		case 3, 4:
			e = e.Add(v.Mul(oneOf(r, p3, p4, p5)))
		case 5:
			divisor := oneOf(r, dim.Const(3), dim.Const(4), dim.Const(16), dim.Const(8*(1+r.IntN(8))), p2.Plus(1))
			e = e.Add(oneOf(r, v.Div(divisor), v.Plus(oneOf(r, -7, 0, 8, 16)).Mod(divisor), dim.Min(v, p1), dim.Const(longestLoop).Sub(v)))
		default:
			e = e.Add(v)
		}
	}
	return e
}

// operand returns a register of type t: an old one, if need be through a cast.
func (r *randomKernel) operand(s randomScope, t dtype.Type) kernel.Reg {
	if len(s.regs) == 0 || r.IntN(8) == 0 {
		return r.constant(t, oneOf(r, append(corners(t), r.any(t))...))
	}
	reg := oneOf(r, s.regs...)
	for tries := 0; tries < 3 && reg.Type != t; tries++ {
		reg = oneOf(r, s.regs...)
	}
	if reg.Type != t {
		reg = r.compute(point.Cast, t, reg)
	}
	return reg
}

func (r *randomKernel) value(s randomScope) kernel.Reg {
	t := r.anyType()
	from := at(slices.Index(randomTypes, t), r.offset(s))
	switch r.IntN(12) {
	case 0, 1, 2:
		return r.load(t, from)
	case 3:
		guard := func() kernel.Guard {
			return kernel.Guard{Index: oneOf(r, oneOf(r, s.variables...), r.offset(s)).Plus(-r.IntN(9)), Extent: oneOf(r, p1, dim.Const(40))}
		}
		return r.loadIf(from, r.operand(s, t), []kernel.Guard{guard(), guard()}[:1+r.IntN(2)]...)
	case 4:
		if r.IntN(2) == 0 {
			return r.index(r.offset(s).Plus(-20))
		}
		v, index := r.variable(), oneOf(r, dtype.Int32, dtype.Int64)
		small := r.compute(point.Cast, index, r.operand(s, dtype.Int8))
		return r.load(t, at(from.Buffer, from.Offset.Add(v), kernel.Lookup{Var: v, From: small, Extent: dim.Const(128), Site: 1}))
	case 5:
		return r.compute(oneOf(r, point.Eq, point.Ne, point.Lt, point.Le), dtype.Bool, r.operand(s, t), r.operand(s, t))
	case 6:
		return r.compute(point.Select, t, r.operand(s, dtype.Bool), r.operand(s, t), r.operand(s, t))
	}
	leaves := []point.Leaf{point.Min, point.Max, point.And, point.Or, point.Xor, point.Not}
	if t.IsFloat() {
		leaves = append(leaves[:2], point.FMA, point.FMA, point.Div, point.Floor)
	} else if t.IsInt() && t != dtype.Uint64 {
		leaves = append(leaves, point.Shl, point.Shr, point.Div, point.Rem)
	}
	if t.IsNumber() {
		leaves = append(leaves, point.Add, point.Sub, point.Mul, point.Neg, point.Abs)
	}
	leaf := oneOf(r, leaves...)
	args := make([]kernel.Reg, leaf.Arity())
	for i := range args {
		args[i] = r.operand(s, t)
	}
	return r.compute(leaf, t, args...)
}

// statements ends by storing most of what it computed, which so stays alive across its loops.
func (r *randomKernel) statements(s randomScope) {
	own := len(s.regs)
	s.regs, s.variables = slices.Clone(s.regs), slices.Clone(s.variables)
	for n := 2 + r.IntN(oneOf(r, 4, 12, 30)); n > 0; n-- {
		switch choice := r.IntN(10); {
		case choice == 0 && s.depth < 3, n == 1 && s.depth == 0:
			s.regs = append(s.regs, r.nested(s)...)
		case choice == 1 && s.lane == dim.Expr{} && len(s.variables) < 4:
			v := r.variable()
			r.add(&kernel.Let{Var: v, Value: dim.Min(r.offset(s), dim.Const(longestLoop))})
			s.variables = append(s.variables, v)
		default:
			s.regs = append(s.regs, r.value(s))
		}
	}
	for _, sum := range s.sums {
		r.add(&kernel.Accumulate{Acc: sum.Acc, Leaf: sum.Leaf, Src: r.operand(s, sum.Acc.Type)})
	}
	for _, reg := range s.regs[own:] {
		if stride := oneOf(r, 0, 1, 1, 1, 1, 2); stride > 0 {
			r.store(at(len(r.buffers), s.place.Times(stride).Mul(oneOf(r, dim.One, dim.One, p5))), reg)
			r.buffers = append(r.buffers, r.noise(reg.Type, s.places*stride))
		}
	}
}

// nested writes a loop, and returns what it accumulates. Those are integers, for which every order
// gives the same.
func (r *randomKernel) nested(s randomScope) (results []kernel.Reg) {
	l, longest := &kernel.Loop{Var: r.variable(), To: oneOf(r, p2, dim.Const(r.IntN(4)))}, 3
	if l.Vector = s.lane == (dim.Expr{}) && r.IntN(4) > 0; l.Vector {
		l.To, longest = oneOf(r, p0, p1, dim.Const(r.IntN(longestLoop+1))), longestLoop
		s.lane, s.sums = l.Var, nil
	}
	l.From = oneOf(r, dim.Expr{}, dim.Expr{}, dim.One, dim.Const(8), p4)
	outer := len(s.sums)
	s.sums = slices.Clone(s.sums)
	for range r.IntN(4) {
		t, leaf := oneOf(r, dtype.Int32, dtype.Int32, dtype.Int64, dtype.Uint8), oneOf(r, point.Add, point.Max)
		s.sums = append(s.sums, &kernel.Accumulate{Acc: r.constant(t, 0), Leaf: leaf})
	}
	s.variables, s.depth = append(s.variables, l.Var), s.depth+1
	s.place, s.places = s.place.Times(longest).Add(l.Var), s.places*longest
	r.nest(l, func() { r.statements(s) })
	for _, sum := range s.sums[outer:] {
		result := sum.Acc
		if l.Vector {
			result = r.register(result.Type)
			r.add(&kernel.Fold{Dst: result, Leaf: sum.Leaf, Acc: sum.Acc})
		}
		results = append(results, result)
	}
	return results
}
