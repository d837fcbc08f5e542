package standalone

import (
	"math"
	"testing"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// Package gosource tests most of this one, through the packages that it emits.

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
