package passes_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/passes"
	"github.com/smelt/smelt/runtime"
)

const channels = 64

// convolution returns a 3 by 3 one with weights from draw, whose result %c goes through then to %y.
func convolution(t *testing.T, side int, then string, draw func(filter int) float64) (g *graph.Graph, taps []float32) {
	taps = make([]float32, 3*3*channels*channels)
	for i := range taps {
		taps[i] = float32(draw(i % channels))
	}
	g, err := graph.Parse(fmt.Sprintf(`graph(%%x "x": float32[1, %d, %[1]d, %d]) {
		%%w = const() {value: float32[3, 3, %[2]d, %[2]d] weight 0}
		%%c = conv(%%x, %%w) {strides: [1, 1], dilations: [1, 1], before: [1, 1], after: [1, 1], groups: 1}
		%s
		return(%%y "y")
	}`, side, channels, then), [][]byte{value.Of(taps, len(taps)).Data})
	if err != nil {
		t.Fatal(err)
	}
	return g, taps
}

func optimised(t *testing.T, g *graph.Graph) (after *graph.Graph, text string) {
	after, err := new(passes.Optimizer).Run(g)
	if err != nil {
		t.Fatal(err)
	}
	return after, after.Stored(func(*value.Value) int { return 0 })
}

func TestWinogradIsLeftOutWhereExactSumsMatter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	trained := func(int) float64 { return random.NormFloat64() }
	for name, c := range map[string]struct {
		then string
		draw func(filter int) float64
		used bool
	}{
		"trained":               {"%y = relu(%c)", trained, true},
		"with a pruned filter":  {"%y = relu(%c)", func(f int) float64 { return float64(min(f, 1)) * trained(f) }, true},
		"divided":               {"%y = div(%c, %x)", trained, true},
		"ones":                  {"%y = relu(%c)", func(int) float64 { return 1 }, false},
		"scaled signs":          {"%y = relu(%c)", func(f int) float64 { return math.Copysign(1/float64(3+f), trained(f)) }, false},
		"whole numbers":         {"%y = relu(%c)", func(f int) float64 { return math.Round(100 * trained(f)) }, false},
		"divided by":            {"%r = relu(%c)  %y = div(%x, %r)", trained, false},
		"under a root":          {"%y = sqrt(%c)", trained, false},
		"raised to a power":     {"%y = pow(%c, %x)", trained, false},
		"compared":              {"%y = less(%c, %x)", trained, false},
		"rounded":               {"%t = transpose(%c) {perm: [0, 3, 1, 2]}  %y = floor(%t)", trained, false},
		"cast after a max pool": {`%m = reduce(%c) {by: "max", axes: [1]}  %y = cast(%m) {to: int32}`, trained, false},
	} {
		g, _ := convolution(t, 32, strings.ReplaceAll(c.then, "  ", "\n"), c.draw)
		if _, text := optimised(t, g); strings.Contains(text, "winograd") != c.used {
			t.Errorf("%s: it is used: %v", name, !c.used)
		}
	}
}

// amplification is the most by which the transforms of a tile can magnify one rounding error.
func amplification(tile int) (most float64) {
	m := graph.Winograd{Tile: tile}.Transforms()
	for _, row := range m.Output {
		sum := 0.0
		for point, factor := range row {
			var input, weight float64
			for _, x := range m.Input[point] {
				input += math.Abs(x)
			}
			for _, w := range m.Weights[point] {
				weight = max(weight, math.Abs(w))
			}
			sum += math.Abs(factor) * input * weight
		}
		most = max(most, sum)
	}
	return most * most // along both axes
}

// An error is at most the amplification, in units of 2^-24 times the largest input times the sum of
// the magnitudes of a filter's weights. docs/architecture.md states it.
func TestWinogradKeepsItsErrorBound(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	draws := []func(int) float64{
		func(int) float64 { return random.NormFloat64() },
		func(int) float64 { return 1 + random.Float64() },
		func(int) float64 { return math.Copysign(1+random.Float64()/100, random.NormFloat64()) },
		func(int) float64 { return math.Pow(random.NormFloat64(), 5) },
	}
	for _, c := range []struct{ side, tile int }{{8, 2}, {24, 4}} {
		worst := 0.0
		for _, weight := range draws {
			g, taps := convolution(t, c.side, "%y = copy(%c)", weight)
			after, text := optimised(t, g)
			if !strings.Contains(text, fmt.Sprint("tile: ", c.tile)) {
				t.Fatalf("a side of %d does not get a tile of %d", c.side, c.tile)
			}
			var magnitudes [channels]float64
			for i, w := range taps {
				magnitudes[i%channels] += math.Abs(float64(w))
			}
			for _, input := range draws {
				x, largest := make([]float32, c.side*c.side*channels), 0.0
				for i := range x {
					x[i] = float32(input(0))
					largest = max(largest, math.Abs(float64(x[i])))
				}
				inputs := runtime.Values{"x": runtime.Tensor(x, 1, c.side, c.side, channels)}
				want := value.Elems[float32](run(t, g, "reference", inputs)[0])
				for i, got := range value.Elems[float32](run(t, after, "auto", inputs)[0]) {
					worst = max(worst, math.Abs(float64(got)-float64(want[i]))/(0x1p-24*largest*magnitudes[i%channels]))
				}
			}
		}
		if t.Logf("a tile of %d: %.1f units, of %.1f", c.tile, worst, amplification(c.tile)); !(worst <= amplification(c.tile)) {
			t.Error("that is past the bound")
		}
	}
}
