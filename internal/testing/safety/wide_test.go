package safety

import (
	"errors"
	"fmt"
	"runtime"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/testing/onnxtext"
)

// wideForms gives graphs with about n inputs or results, each of which has a symbol of its own.
var wideForms = map[string]func(n int) string{
	"Sum": variadic("float[?]", "Sum"), "Max": variadic("float[?,?]", "Max"), "Mean": variadic("float[?,?,?]", "Mean"),
	"Concat": variadic("float[?]", "Concat<axis=0>"), "Concat of matrices": variadic("float[?,?]", "Concat<axis=1>"),
	"Concat of strings": variadic("string[?]", "Concat<axis=0>"),
	"Einsum": func(n int) string {
		return variadic("float[?]", fmt.Sprintf(`Einsum<equation="%si->i">`, repeated(n, "i,")))(n)
	},
	"a chain of Add":    chain("float[?]", "Add(v$i, x$i)"),
	"a chain of Where":  chain("bool[?,?]", "Where(x$i, v$i, v0)"),
	"a chain of Concat": chain("float[?,?]", "Concat<axis=0>(v$i, x$i)"),
	"a chain of MatMul": chain("float[?,?,?]", "MatMul(v$i, x$i)"),
	"a chain of Expand": chain("float[?]", "Expand(v$i, s$i)  s$i = Shape(x$i)"),
	"a list": func(n int) string {
		return fmt.Sprintf("g(%sfloat[?] x) => (y) { s = SequenceConstruct(%sx)  y = ConcatFromSequence<axis=0>(s) }", repeated(n, "float[?] x$i, "), repeated(n, "x$i, "))
	},
	"Split": func(n int) string {
		return fmt.Sprintf("g(float[?] x, int64[%d] sizes) => (%sy) { %sy = Split(x, sizes) }", n+1, repeated(n, "y$i, "), repeated(n, "y$i, "))
	},
	"Split and Concat": func(n int) string {
		return fmt.Sprintf("g(float[?] x, int64[%d] sizes) => (z) { %sy = Split(x, sizes)  z = Concat<axis=0>(y, %sy) }", n+1, repeated(n, "y$i, "), repeated(n, "y$i, "))
	},
	"ranks from a run": func(n int) string {
		return fmt.Sprintf("g(bool[?] x) => (v%d) { at = NonZero(x)  v0 = Squeeze(at)  %s }", n, repeated(n, "v$j = Add(v$i, v0) "))
	},
}

func variadic(operand, op string) func(n int) string {
	return func(n int) string {
		return fmt.Sprintf("g(%s%s x) => (y) { y = %s(%sx) }", repeated(n, operand+" x$i, "), operand, op, repeated(n, "x$i, "))
	}
}

func chain(operand, node string) func(n int) string {
	return func(n int) string {
		return fmt.Sprintf("g(%s%s v0) => (v%d) {%s}", repeated(n, operand+" x$i, "), operand, n, repeated(n, "v$j = "+node+" "))
	}
}

// allocatedAfresh first has package dim forget its expressions. Else a small graph would find all of
// its own there, left by a larger one, and seem to cost less than it does.
func allocatedAfresh(t *testing.T, text string) float64 {
	other := dim.Int("other")
	for i := range 1 << 16 {
		other.AtMost(dim.Const(i))
	}
	runtime.GC()
	return allocatedToCompile(t, text)
}

func TestWideGraphsAllocateLinearly(t *testing.T) {
	for name, form := range wideForms {
		if ratio := allocatedAfresh(t, form(96)) / allocatedAfresh(t, form(24)); ratio > 6 {
			t.Errorf("%s: 4 times the inputs take %.1f times the memory", name, ratio)
		}
	}
}

func TestLongListsOfAxesAreRefusedAtOnce(t *testing.T) {
	for _, node := range []string{"Reshape(x, s)", "Expand(x, s)", "ConstantOfShape(s)", "Unsqueeze(x, s)", "ReduceSum(x, s)", "Slice(x, s, s, s)"} {
		for _, length := range []int{2000, 10_000} {
			text := "g(float[N] x, int64[%v] s) => (y) { y = " + node + " }"
			file, open := onnxtext.Model(fmt.Sprintf(text, length)).Encode(), compile(t, fmt.Sprintf(text, "K"))
			inputs := smelt.Values{"x": smelt.Tensor([]float32{1}, 1), "s": smelt.Tensor(make([]int64, length), length)}
			var fixed, fed error
			bytes := allocated(func() {
				_, fixed = smelt.Compile(file)
				_, fed = open.Run(t.Context(), inputs)
			})
			if !errors.Is(fixed, smelt.ErrLimit) || !errors.Is(fed, smelt.ErrLimit) || bytes > 1e6 {
				t.Errorf("%s with %d entries takes %.0f bytes, and gives %v, and in a run %v", node, length, bytes, fixed, fed)
			}
		}
	}
}
