package verify

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/smelt/smelt/internal/support/value"
)

// Cost writes a line for each output on how far got, from an approximation of the job's model, is from
// what that gives on the target.
func (j Job) Cost(w io.Writer, got []*value.Value) error {
	want, err := j.Target(j.Fused)
	if err != nil {
		return err
	}
	for k, name := range j.Fused.OutputNames {
		fmt.Fprintf(w, "%s: %s\n", name, cost(got[k], want[k]))
	}
	return nil
}

func cost(got, want *value.Value) string {
	elem := want.Elem
	switch {
	case value.Same(got, want) || want.Kind == value.Tensor && want.Len() == 0 && got.Len() == 0:
		return "the same"
	case want.Kind != value.Tensor || want.Strings != nil:
		return "differs"
	case !slices.Equal(got.Shape, want.Shape):
		return fmt.Sprintf("has shape %v in place of %v", got.Shape, want.Shape)
	case !elem.IsFloat():
		differing := 0
		for i := 0; i < len(want.Data); i += elem.Size() {
			if !bytes.Equal(got.Data[i:][:elem.Size()], want.Data[i:][:elem.Size()]) {
				differing++
			}
		}
		return fmt.Sprintf("%d of %d elements differ", differing, want.Len())
	}
	width := 1
	if len(want.Shape) > 0 {
		width = want.Shape[len(want.Shape)-1]
	}
	var noise, signal float64
	var sameChoice int
	a, b := make([]float64, width), make([]float64, width)
	for start := 0; start < want.Len(); start += width {
		for i := range width {
			a[i], b[i] = elem.Float(elem.Load(got.Data, start+i)), elem.Float(elem.Load(want.Data, start+i))
			if !math.IsInf(b[i], 0) && !math.IsNaN(b[i]) {
				noise, signal = noise+(a[i]-b[i])*(a[i]-b[i]), signal+b[i]*b[i]
			}
		}
		if slices.Index(a, slices.Max(a)) == slices.Index(b, slices.Max(b)) {
			sameChoice++
		}
	}
	text := fmt.Sprintf("relative RMS error %.2g%%, largest error %.2g", 100*math.Sqrt(noise/signal), distance(got, want))
	if width > 1 {
		text += fmt.Sprintf(", the same argmax in %d of %d rows", sameChoice, want.Len()/width)
	}
	return text
}
