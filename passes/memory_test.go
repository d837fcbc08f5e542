package passes_test

import (
	"bytes"
	"testing"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/weights"
	"github.com/smelt/smelt/passes"
)

func TestLayersThatShareQuantisedWeightsShareTheirQuads(t *testing.T) {
	g, err := new(passes.Optimizer).Run(parse(t, `graph(%a "a": uint8[N, 64], %b "b": uint8[N, 64]) {
		%w = const() {value: int8[64, 32] weight 0}
		%right = cast(%w) {to: int32}
		%first = cast(%a) {to: int32}
		%second = cast(%b) {to: int32}
		%y = matmul(%first, %right)
		%z = matmul(%second, %right)
		return(%y "y", %z "z")
	}`))
	if err != nil {
		t.Fatal(err)
	}
	if constants := weights.Addresses(g); len(constants) != 1 {
		t.Errorf("there are %d constants in\n%v", len(constants), g)
	}
}

// The scaled weights are released once they are packed. The negated ones are an output too, and the
// model's own are not the passes' to release.
func TestReleasingWeightsChangesNoValue(t *testing.T) {
	before := parse(t, `graph(%x "x": float32[N, 256]) {
		%u = const() {value: float32[256, 256] weight 0}
		%v = const() {value: float32[256, 256] weight 1}
		%w = const() {value: float32[256, 256] weight 2}
		%two = const() {value: float32[1, 1] (2)}
		%row = broadcast(%two) {shape: [1, 256]}
		%factors = neg(%row)
		%s = broadcast(%factors) {shape: [N, 256]}
		%p = matmul(%x, %u)
		%scaled = mul(%p, %s)
		%negated = neg(%v)
		%q = matmul(%x, %negated)
		%r = matmul(%x, %w)
		return(%scaled "scaled", %q "q", %negated "negated", %r "r")
	}`)
	own := before.Nodes[2].Op.(graph.Const).Value.Data
	kept := bytes.Clone(own)
	after, err := new(passes.Optimizer).Run(before)
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(own, kept) {
		t.Error("a weight of the model has changed")
	}
	sameValues(t, before, after)
}
