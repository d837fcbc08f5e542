// Package tolerance compares the values that a run gave with those that it should have given.
package tolerance

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// Tolerance says how far a float may lie from the expected one. All else must match exactly.
type Tolerance struct {
	Rtol, Atol float64
	AtolOfMax  float64 `json:"atol_of_max"` // times the largest finite magnitude in the expected tensor
}

// CompareAll applies Compare to each output.
func (tol Tolerance) CompareAll(got, want []*value.Value) error {
	if len(got) != len(want) {
		return fmt.Errorf("got %d values, want %d", len(got), len(want))
	}
	for i := range want {
		if err := tol.Compare(got[i], want[i]); err != nil {
			return fmt.Errorf("value %d: %w", i, err)
		}
	}
	return nil
}

// Compare says how got differs from want. An optional equals what it holds.
func (tol Tolerance) Compare(got, want *value.Value) error {
	switch {
	case got == nil || want == nil:
		return errors.New("it is missing")
	case got.Kind == value.Optional && len(got.Items) == 1:
		return tol.Compare(got.Items[0], want)
	case want.Kind == value.Optional && len(want.Items) == 1:
		return tol.Compare(got, want.Items[0])
	case got.Kind != want.Kind:
		return fmt.Errorf("got a %v, want a %v", got.Kind, want.Kind)
	case want.Kind != value.Tensor:
		return tol.CompareAll(got.Items, want.Items)
	case got.Elem != want.Elem || !slices.Equal(got.Shape, want.Shape) || len(got.Data) != len(want.Data):
		return fmt.Errorf("got %v%v, want %v%v", got.Elem, got.Shape, want.Elem, want.Shape)
	case want.Elem != dtype.Bool && !want.Elem.IsNumber():
		if !slices.Equal(got.Strings, want.Strings) || !bytes.Equal(got.Data, want.Data) {
			return fmt.Errorf("got %q%x, want %q%x", got.Strings, got.Data, want.Strings, want.Data)
		}
		return nil
	}
	elem, same, wrong, first := want.Elem, tol.matcher(want), 0, 0
	for i := want.Len() - 1; i >= 0; i-- {
		if !same(elem.Load(got.Data, i), elem.Load(want.Data, i)) {
			wrong, first = wrong+1, i
		}
	}
	if wrong > 0 {
		return fmt.Errorf("%d of %d elements differ; at %d got %s, want %s",
			wrong, want.Len(), first, elem.Format(elem.Load(got.Data, first)), elem.Format(elem.Load(want.Data, first)))
	}
	return nil
}

func (tol Tolerance) matcher(want *value.Value) func(got, want uint64) bool {
	elem, largest := want.Elem, 0.0
	if !elem.IsFloat() {
		return func(got, want uint64) bool { return got == want }
	}
	if elem == dtype.BFloat16 {
		tol.Rtol = max(tol.Rtol, 0x1p-6)
	}
	for i := range want.Len() {
		if x := math.Abs(elem.Float(elem.Load(want.Data, i))); x <= math.MaxFloat64 {
			largest = max(largest, x)
		}
	}
	return func(got, want uint64) bool {
		x, y := elem.Float(got), elem.Float(want)
		return x == y || math.IsNaN(x) && math.IsNaN(y) ||
			!math.IsInf(y, 0) && math.Abs(x-y) <= tol.Atol+tol.AtolOfMax*largest+tol.Rtol*math.Abs(y)
	}
}
