package verify

import (
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/reference"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/onnxtext"
	"github.com/smelt/smelt/internal/tolerance"
)

// chain doubles its input 70 times, which is more steps than one batch has. The last step is given.
func chain(t *testing.T, last string) *graph.Graph {
	text := `graph(%a "x": float32[2]) {`
	for name := "a"; len(name) <= 70; name += "a" {
		op := map[bool]string{false: "add", true: last}[len(name) == 70]
		text += "\n%" + name + "a = " + op + "(%" + name + ", %" + name + `) from("Add" "n` + name[1:] + `")`
	}
	g, err := graph.Parse(text+"\nreturn(%"+strings.Repeat("a", 71)+` "y")}`, nil)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestCauses(t *testing.T) {
	right, wrong := chain(t, "add"), chain(t, "sub")
	inputs := onnxtext.Values("float[2] {1, 2}")
	// skewed is a target on which the given steps are off by a factor.
	skewed := func(factor float32, steps ...*graph.Node) func(*graph.Graph) ([]*value.Value, error) {
		options := reference.Options{Watch: map[*graph.Node]func([]*value.Value) error{}}
		for _, n := range steps {
			options.Watch[n] = func(results []*value.Value) error {
				value.Elems[float32](results[0])[1] *= factor
				return nil
			}
		}
		return func(g *graph.Graph) ([]*value.Value, error) { return reference.Run(t.Context(), g, inputs, options) }
	}
	compile := func(skip []string) (*graph.Graph, error) {
		if slices.Contains(skip, "bad") {
			return right, nil
		}
		return wrong, nil
	}
	roundsThenOverflows := func(g *graph.Graph) ([]*value.Value, error) {
		return reference.Run(t.Context(), g, inputs, reference.Options{Watch: map[*graph.Node]func([]*value.Value) error{
			right.Nodes[1]: func(results []*value.Value) error { value.Elems[float32](results[0])[0] *= 1.01; return nil },
			right.Nodes[8]: func(results []*value.Value) error {
				value.Elems[float32](results[0])[1] = float32(math.Inf(1))
				return nil
			},
		}})
	}
	for want, job := range map[string]Job{
		"": {Fused: right, Target: skewed(1.0001, right.Nodes[3])},
		`same operands, is number 2, from the nodes Add "na"`:   {Fused: right, Target: skewed(2, right.Nodes[1], right.Nodes[5])},
		"same operands, is number 67,":                          {Fused: right, Target: skewed(2, right.Nodes[66])},
		`the pass "bad"`:                                        {Fused: wrong, Target: skewed(1), Passes: []string{"good", "bad", "later"}, Compile: compile},
		"infinity of its own is number 9,":                      {Fused: right, Target: roundsThenOverflows},
		"errors grow, and first pass the tolerance in number 3": {Fused: right, Target: skewed(1.0004, slices.Clone(right.Nodes)...)},
		"differs from the recorded outputs too":                 {Fused: right, Target: skewed(1), Recorded: inputs},
	} {
		job.Plain, job.Inputs, job.Tolerance = right, inputs, tolerance.Tolerance{Rtol: 1e-3}
		if err := job.Run(t.Context(), io.Discard); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
