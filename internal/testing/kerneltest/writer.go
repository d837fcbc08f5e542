package kerneltest

import (
	"hash/fnv"
	"math"
	"math/rand/v2"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

// The symbols that the cases use.
var (
	task                   = kernel.Task
	i, j                   = dim.Index("i"), dim.Index("j")
	p0, p1, p2, p3, p4, p5 = kernel.Param(0), kernel.Param(1), kernel.Param(2), kernel.Param(3), kernel.Param(4), kernel.Param(5)
)

// lengths lie on both sides of each vector width and of its small multiples.
var lengths = []int{0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 130, 259}

// oneOfEachSize is the types for cases that only move elements.
var oneOfEachSize = []dtype.Type{
	dtype.Bool, dtype.Uint8, dtype.Int16, dtype.Float16, dtype.Float32, dtype.Int32, dtype.Int64, dtype.Float64, dtype.Complex128,
}

func allTypes() (types []dtype.Type) {
	for code := int64(1); ; code++ {
		t, err := dtype.FromONNX(code)
		if err != nil {
			return types
		} else if t != dtype.String {
			types = append(types, t)
		}
	}
}

// A writer builds a case, statement by statement and launch by launch.
type writer struct {
	Case
	*rand.Rand
	body      []kernel.Stmt
	registers int
}

func write(name string, build func(w *writer)) Case {
	seed := fnv.New64()
	seed.Write([]byte(name))
	w := &writer{Case: Case{Name: name}, Rand: rand.New(rand.NewPCG(seed.Sum64(), 0))}
	build(w)
	w.Kernel = &kernel.Kernel{Buffers: len(w.Launches[0].Buffers), Params: len(w.Launches[0].Params), Body: w.body}
	return w.Case
}

func (w *writer) add(s kernel.Stmt) { w.body = append(w.body, s) }

func (w *writer) register(t dtype.Type) kernel.Reg {
	w.registers++
	return kernel.Reg{ID: w.registers, Type: t}
}

func (w *writer) nest(l *kernel.Loop, body func()) {
	outer := w.body
	w.body = nil
	body()
	l.Body, w.body = w.body, append(outer, l)
}

func (w *writer) loop(v, to dim.Expr, body func()) { w.nest(&kernel.Loop{Var: v, To: to}, body) }

func (w *writer) vector(v, to dim.Expr, body func()) {
	w.nest(&kernel.Loop{Var: v, To: to, Vector: true}, body)
}

func (w *writer) constant(t dtype.Type, bits uint64) kernel.Reg {
	dst := w.register(t)
	w.add(&kernel.Compute{Dst: dst, Leaf: point.Const, Bits: bits})
	return dst
}

func (w *writer) compute(leaf point.Leaf, t dtype.Type, args ...kernel.Reg) kernel.Reg {
	dst := w.register(t)
	w.add(&kernel.Compute{Dst: dst, Leaf: leaf, Args: args})
	return dst
}

func (w *writer) index(e dim.Expr) kernel.Reg {
	dst := w.register(dtype.Int64)
	w.add(&kernel.Index{Dst: dst, Value: e})
	return dst
}

func at(buffer int, offset dim.Expr, lookups ...kernel.Lookup) kernel.Access {
	return kernel.Access{Address: kernel.Address{Buffer: buffer, Offset: offset}, Lookups: lookups}
}

func (w *writer) load(t dtype.Type, from kernel.Access) kernel.Reg {
	dst := w.register(t)
	w.add(&kernel.Load{Dst: dst, From: from})
	return dst
}

func (w *writer) loadIf(from kernel.Access, otherwise kernel.Reg, guards ...kernel.Guard) kernel.Reg {
	dst := w.register(otherwise.Type)
	w.add(&kernel.Load{Dst: dst, From: from, Guards: guards, Else: otherwise})
	return dst
}

func (w *writer) store(to kernel.Access, src kernel.Reg) { w.add(&kernel.Store{To: to, Src: src}) }

func (w *writer) launch(tasks int, params []int, buffers ...Buffer) *Launch {
	l := Launch{Tasks: tasks, Buffers: buffers}
	for _, p := range params {
		l.Params = append(l.Params, int64(p))
	}
	w.Launches = append(w.Launches, l)
	return &w.Launches[len(w.Launches)-1]
}

func buffer(t dtype.Type, n int, element func(i int) uint64) Buffer {
	b := Buffer{t, make([]byte, n*t.Size())}
	for i := range n * max(1, t.Size()/8) {
		t.Store(b.Data, i, element(i))
	}
	return b
}

// noise returns n elements, of which any may be any value of t.
func (w *writer) noise(t dtype.Type, n int) Buffer {
	return buffer(t, n, func(int) uint64 { return w.any(t) })
}

func (w *writer) any(t dtype.Type) uint64 {
	switch {
	case t == dtype.Bool:
		return w.Uint64N(2)
	case t.IsInt():
		return t.FromInt(int64(w.Uint64()))
	}
	return w.Uint64() >> max(0, 64-t.Bits())
}

// whole returns n whole numbers from lo to hi.
func (w *writer) whole(t dtype.Type, n, lo, hi int) Buffer {
	return buffer(t, n, func(int) uint64 { return t.FromInt(int64(lo + w.IntN(hi-lo+1))) })
}

// corners returns the values of t at which leaves tend to go wrong.
func corners(t dtype.Type) []uint64 {
	if !t.IsNumber() {
		return []uint64{0, 1}
	}
	values := []uint64{t.Lowest(), t.Highest(), 1}
	for _, n := range []int{0, -1, 2, -2, 3, t.Bits() - 1, t.Bits()} {
		values = append(values, t.FromInt(int64(n)))
	}
	if t.IsFloat() {
		for _, x := range []float64{math.NaN(), math.Copysign(0, -1), 1, 0.5, -0.5, 1.5, 2.5, t.MaxFinite()} {
			values = append(values, t.FromFloat(x))
		}
	}
	return values
}

// operand returns n values of t. They start with every pair of corners, for operands 0 and 1.
func (w *writer) operand(t dtype.Type, n, position int) Buffer {
	c := corners(t)
	return buffer(t, n, func(i int) uint64 {
		switch {
		case n >= len(c)*len(c) && i < len(c)*len(c):
			return c[[]int{i, i / len(c), i + i/len(c)}[position]%len(c)]
		case t.IsNumber() && i%2 == 0:
			return t.FromFloat(w.NormFloat64() * 5)
		}
		return w.any(t)
	})
}
