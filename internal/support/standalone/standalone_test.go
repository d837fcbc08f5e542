package standalone

import (
	"math"
	"testing"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// Package gosource tests most of this one, through the packages that it emits.

func TestCallIsLaidOutAsAssemblyExpects(t *testing.T) {
	var c Call
	var k kernel.Call
	got := [...]uintptr{
		unsafe.Offsetof(c.buffers), unsafe.Offsetof(c.params), unsafe.Offsetof(c.scratch),
		unsafe.Offsetof(c.First), unsafe.Offsetof(c.Last), unsafe.Offsetof(c.site), unsafe.Offsetof(c.Buffers),
	}
	want := [...]uintptr{
		unsafe.Offsetof(k.Buffers), unsafe.Offsetof(k.Params), unsafe.Offsetof(k.Scratch),
		unsafe.Offsetof(k.First), unsafe.Offsetof(k.Last), unsafe.Offsetof(k.Fault), unsafe.Sizeof(k),
	}
	if got != want {
		t.Errorf("the offsets are %v, want %v", got, want)
	}
}

func TestSizesDoNotWrap(t *testing.T) {
	for i, size := range []func() int64{
		func() int64 { return Sum(math.MaxInt64, 1) },
		func() int64 { return Sum(-2, math.MinInt64+1) },
		func() int64 { return Product(1<<32, 1<<32) },
		func() int64 { return Product(math.MinInt64, -1) },
	} {
		run := func() (n int64, err error) {
			defer new(Runner).Finish(&err)
			return size(), nil
		}
		if n, err := run(); err == nil {
			t.Errorf("size %d is %d", i, n)
		}
	}
	if n := Sum(Product(1<<40, 1<<40, 0), Product(-3, 4), 0); n != -12 {
		t.Errorf("got %d, want -12", n)
	}
}

func TestDiffer(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	floats := func(x ...float32) *value.Value { return value.Of(x, len(x)) }
	want := floats(1, 0, nan, inf)
	if err := Differ(floats(1.0001, 1e-5, nan, inf), want); err != nil {
		t.Error(err)
	}
	for _, got := range []*value.Value{floats(1, 0.01, nan, inf), floats(nan, 0, nan, inf), floats(1, 0, 0, inf), floats(1, 0, nan, -inf), floats(1)} {
		if Differ(got, want) == nil {
			t.Errorf("%v passes", value.Elems[float32](got))
		}
	}
	if Differ(value.Of([]int32{1}), value.New(dtype.Int32)) == nil {
		t.Error("1 passes for 0")
	}
}
