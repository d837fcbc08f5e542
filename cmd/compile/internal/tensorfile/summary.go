package tensorfile

import (
	"fmt"
	"math"
	"strings"

	"github.com/smelt/smelt/internal/support/value"
)

// How much a summary shows.
const (
	shownElements = 10
	shownItems    = 3
)

// Summary describes v for a person, in a line or two for a tensor.
func Summary(v *value.Value) string {
	switch v.Kind {
	case value.Tensor:
		head := fmt.Sprintf("%v%v", v.Elem, v.Shape)
		if v.Len() > shownElements && isReal(v.Elem) {
			head += "  " + statistics(v)
		}
		if v.Len() == 0 {
			return head
		}
		return head + "\n  " + firstFew(v.Len(), shownElements, " ", func(i int) string { return brief(v, i) })
	case value.Map:
		pair := func(i int) string { return brief(v.Items[0], i) + ": " + brief(v.Items[1], i) }
		return "{" + firstFew(v.Items[0].Len(), shownElements, ", ", pair) + "}"
	}
	items := firstFew(len(v.Items), shownItems, "\n", func(i int) string { return Summary(v.Items[i]) })
	return strings.ReplaceAll(strings.TrimSpace(fmt.Sprintf("%v of %d\n%s", v.Kind, len(v.Items), items)), "\n", "\n  ")
}

func firstFew(n, most int, separator string, show func(int) string) string {
	var parts []string
	for i := range min(n, most) {
		parts = append(parts, show(i))
	}
	if n > most {
		parts = append(parts, "...")
	}
	return strings.Join(parts, separator)
}

func brief(v *value.Value, i int) string {
	if v.Elem.IsFloat() {
		return fmt.Sprintf("%.5g", v.Elem.Float(v.Elem.Load(v.Data, i)))
	}
	return element(v, i)
}

// statistics counts NaNs apart, and says where the largest element is: for a classifier, its answer.
func statistics(v *value.Value) string {
	at := func(i int) float64 { return v.Elem.Float(v.Elem.Load(v.Data, i)) }
	least, most, sum, count := 0, 0, 0.0, 0
	for i := range v.Len() {
		if x := at(i); !math.IsNaN(x) {
			if count == 0 || x < at(least) {
				least = i
			}
			if count == 0 || x > at(most) {
				most = i
			}
			sum, count = sum+x, count+1
		}
	}
	if count == 0 {
		return "all NaN"
	}
	text := fmt.Sprintf("min %s, mean %.5g, max %s at %v", brief(v, least), sum/float64(count), brief(v, most), index(most, v.Shape))
	if count < v.Len() {
		text += fmt.Sprintf(", %d NaN", v.Len()-count)
	}
	return text
}
