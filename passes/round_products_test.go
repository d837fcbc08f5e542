package passes_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/passes"
	"github.com/smelt/smelt/runtime"
)

// Rounding an operand moves it by at most 2^-8 of itself, and so each term by about 2^-7. A CPU that
// lacks the instructions can run the pass's result too, though no faster.
func TestRoundedProductsKeepTheirErrorBound(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	machine := plan.CPU
	machine.BFloat16, machine.Winograd = true, false
	const conv = "conv(%x, %w) {strides: [1, 2], dilations: [1, 1], before: [1, 1], after: [1, 0], groups: 1}"
	for _, c := range []struct {
		x, w []int
		op   string
	}{
		{[]int{100, 1801}, []int{1801, 24}, "matmul(%x, %w)"}, {[]int{1, 16}, []int{16, 300}, "matmul(%x, %w)"},
		{[]int{2, 9, 60, 16}, []int{3, 3, 16, 20}, conv}, {[]int{1, 5, 5, 32}, []int{3, 3, 32, 80}, conv}, {[]int{1, 5, 60, 17}, []int{3, 3, 17, 16}, conv},
	} {
		typed := func(shape []int) string { return "float32" + strings.ReplaceAll(fmt.Sprint(shape), " ", ", ") }
		text := func(x, w string) string {
			return fmt.Sprintf("graph(%%in \"x\": %s) {\n%%c = const() {value: %s weight 0}\n%s\n%s\n%%y = %s\nreturn(%%y \"y\")\n}", typed(c.x), typed(c.w), x, w, c.op)
		}
		exact, magnitudes := parse(t, text("%x = copy(%in)", "%w = reshape(%c) {shape: "+typed(c.w)[len("float32"):]+"}")), parse(t, text("%x = abs(%in)", "%w = abs(%c)"))
		rounded, err := (&passes.Optimizer{Machine: machine}).Run(exact)
		if err != nil || !strings.Contains(rounded.Stored(func(*value.Value) int { return 0 }), string(graph.Pairs)) {
			t.Fatalf("%v is not rounded, or %v", c, err)
		}
		inputs := runtime.Values{"x": (*runtime.Value)(value.Hide(madeUp(random, dtype.Float32, c.x)))}
		result := func(g *graph.Graph, target string) []float32 {
			return value.Elems[float32](run(t, g, target, inputs)[0])
		}
		want, sizes := result(exact, "reference"), result(magnitudes, "reference")
		for _, target := range []string{"auto", "portable"} {
			for i, got := range result(rounded, target) {
				if !(math.Abs(float64(got-want[i])) <= 0x1p-7*float64(sizes[i])) {
					t.Fatalf("%v on %s: element %d is %v, not %v", c, target, i, got, want[i])
				}
			}
		}
	}
}
