package standalone

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/internal/support/value"
)

// Recording is one run of a model, as the test of an emitted package replays it.
type Recording struct{ Inputs, Outputs []*value.Value }

// Differ describes the first difference between an output and its recorded value, or is nil. Sums
// run in another order on another CPU, so a float may be off by a small part of the largest.
func Differ(got, want *value.Value) error {
	if !slices.Equal(got.Shape, want.Shape) || len(got.Items) != len(want.Items) {
		return fmt.Errorf("got shape %v and %d items, want %v and %d", got.Shape, len(got.Items), want.Shape, len(want.Items))
	}
	for i := range want.Items {
		if err := Differ(got.Items[i], want.Items[i]); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	t := want.Elem
	if want.Kind != value.Tensor || !t.IsFloat() {
		if !bytes.Equal(got.Data, want.Data) || !slices.Equal(got.Strings, want.Strings) {
			return fmt.Errorf("the elements of a %v tensor differ", t)
		}
		return nil
	}
	tolerance, largest := Choose(t.Bits() < 32, 2e-2, 1e-3), 0.0
	for i := range want.Len() {
		if y := math.Abs(t.Float(t.Load(want.Data, i))); y <= math.MaxFloat64 {
			largest = max(largest, y)
		}
	}
	for i := range want.Len() {
		x, y := t.Float(t.Load(got.Data, i)), t.Float(t.Load(want.Data, i))
		if x != y && !(math.IsNaN(x) && math.IsNaN(y)) && !(math.Abs(x-y) <= tolerance*largest+1e-7) {
			return fmt.Errorf("element %d is %v, want %v", i, x, y)
		}
	}
	return nil
}
