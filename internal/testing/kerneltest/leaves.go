package kerneltest

import (
	"fmt"
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

// operandCount has room for every pair of corners, as many other values, and a tail.
const operandCount = 651

// tolerances allow a function some 8 units in the last place.
var tolerances = map[dtype.Type]float64{dtype.Float32: 1e-6, dtype.Float64: 2e-15}

// leafCases applies every leaf to every type that has it.
func leafCases() (cases []Case) {
	for leaf := point.Add; leaf <= point.Pow; leaf++ {
		for _, t := range allTypes() {
			result, operands := t, []dtype.Type{t, t, t}[:leaf.Arity()]
			if leaf == point.Select {
				operands[0] = dtype.Bool
			} else if point.Eq <= leaf && leaf <= point.Le {
				result = dtype.Bool
			}
			if leaf == point.Cast || leaf == point.Bitcast || point.Block(leaf, t, result) == nil {
				continue
			}
			cases = append(cases, write(fmt.Sprintf("leaf/%v/%v", leaf, t), func(w *writer) {
				w.pointwise(leaf, result, operands...)
				for _, n := range []int{3, operandCount} {
					var buffers []Buffer
					for position, operand := range operands {
						buffers = append(buffers, w.operand(operand, n, position))
					}
					w.launch(1, []int{n}, append(buffers, w.noise(result, n))...)
				}
				if leaf.IsFunction() {
					w.Tolerance = tolerances[t]
				}
				if t == dtype.Float64 && (leaf == point.Sin || leaf == point.Cos) {
					w.Slack = 0x1p-52 // Go's math, the oracle here, reduces a large angle only that well
				}
			}))
		}
	}
	return append(cases, write("leaf/unfused", unfused), write("leaf/pressure", pressure), write("leaf/mixed", mixed))
}

func (w *writer) pointwise(leaf point.Leaf, result dtype.Type, operands ...dtype.Type) {
	w.vector(i, p0, func() {
		var args []kernel.Reg
		for n, t := range operands {
			args = append(args, w.load(t, at(n, i)))
		}
		w.store(at(len(args), i), w.compute(leaf, result, args...))
	})
}

// limits lie around the ends of the integer types, and at ties of the floats.
var limits = []float64{
	127, 128, 255, 256, 32767.5, 65504, 65519.9, 65520, 65536, 1<<24 + 1, 1<<31 - 1, 1 << 31, 1<<32 - 1, 1 << 32, 1 << 63, 1 << 64,
	1 + 0x1p-11, 1 + 0x3p-11, 1 + 0x1p-8, 1 + 0x3p-8, 1 + 0x1p-11 + 0x1p-40, 0x1p-24, 0x1p-25, 0x3p-25, 0.99999,
}

// castCases converts between all pairs of common types, and between the rare ones and their
// compute types.
func castCases() (cases []Case) {
	common := func(t dtype.Type) bool { return t == t.Compute() || t.Size() == 2 }
	for _, from := range allTypes() {
		for _, to := range allTypes() {
			if from == to || !(common(from) && common(to) || from == to.Compute() || to == from.Compute()) {
				continue
			}
			for _, leaf := range []point.Leaf{point.Cast, point.Bitcast} {
				plain := from != dtype.Bool && to != dtype.Bool && from.Bits() == to.Bits()
				if point.Block(leaf, from, to) == nil || leaf == point.Bitcast && !plain {
					continue
				}
				cases = append(cases, write(fmt.Sprintf("%v/%v/%v", leaf, from, to), func(w *writer) {
					w.pointwise(leaf, to, from)
					w.launch(1, []int{operandCount}, w.operand(from, operandCount, 0), w.noise(to, operandCount))
					if n := 2 * len(limits); from.IsNumber() {
						signed := func(i int) uint64 { return from.FromFloat(math.Copysign(limits[i/2], float64(i%2)-0.5)) }
						w.launch(1, []int{n}, buffer(from, n, signed), w.noise(to, n))
					}
					if n := 3 << to.Bits(); from == dtype.Float32 && to.IsFloat() && to.Bits() <= 8 {
						w.launch(1, []int{n}, buffer(from, n, func(i int) uint64 { return nearTie(to, uint64(i/3)) + uint64(i%3) - 1 }), w.noise(to, n))
					}
				}))
			}
		}
	}
	return cases
}

// nearTie returns the float32 that lies midway between a code of a small float and the one before.
func nearTie(t dtype.Type, code uint64) uint64 {
	return dtype.Float32.FromFloat((t.Float(code) + t.Float(max(code, 1)-1)) / 2)
}

// unfused rounds a product before it is added.
func unfused(w *writer) {
	const t = dtype.Float32
	w.vector(i, p0, func() {
		x := w.load(t, at(0, i))
		w.store(at(1, i), w.compute(point.Add, t, w.compute(point.Mul, t, x, x), w.constant(t, t.FromInt(-1))))
	})
	w.launch(1, []int{40}, buffer(t, 40, func(int) uint64 { return t.FromFloat(1 + w.Float64()/1000) }), w.noise(t, 40))
}

// pressure keeps more values alive than any CPU has registers, from more buffers too.
func pressure(w *writer) {
	const t, count, n = dtype.Float32, 40, 21
	w.vector(i, p0, func() {
		var live []kernel.Reg
		for b := range count {
			live = append(live, w.compute(point.Mul, t, w.load(t, at(b, i)), w.constant(t, t.FromInt(int64(b)))))
		}
		sum := live[0]
		for b := range count {
			sum = w.compute(point.Sub, t, live[count-1-b], sum)
		}
		w.store(at(count, i), sum)
	})
	var buffers []Buffer
	for range count + 1 {
		buffers = append(buffers, w.whole(t, n, -99, 99))
	}
	w.launch(1, []int{n}, buffers...)
}

// mixed has elements of every width in one loop, some from outside it, and works in place.
func mixed(w *writer) {
	const t = dtype.Float32
	limit := w.compute(point.Add, dtype.Int64, w.index(p0.Div(dim.Const(2))), w.index(task))
	scale := w.compute(point.Cast, t, w.load(dtype.Float16, at(0, task)))
	w.vector(i, p0, func() {
		here := task.Mul(p0).Add(i)
		early := w.compute(point.Lt, dtype.Bool, w.index(i), limit)
		chosen := w.compute(point.And, dtype.Bool, early, w.load(dtype.Bool, at(1, i)))
		x := w.load(t, at(2, here))
		y := w.compute(point.Select, t, chosen, w.compute(point.Mul, t, x, scale), w.compute(point.Neg, t, x))
		w.store(at(2, here), y)
		w.store(at(3, here), w.compute(point.Cast, dtype.Float64, x))
		w.store(at(4, here), chosen)
	})
	for _, n := range lengths {
		w.launch(3, []int{n}, w.whole(dtype.Float16, 3, 2, 9), w.noise(dtype.Bool, n),
			w.whole(t, 3*n, -99, 99), w.noise(dtype.Float64, 3*n), w.noise(dtype.Bool, 3*n))
	}
}
