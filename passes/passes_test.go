package passes_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/casetest"
	"github.com/smelt/smelt/passes"
	"github.com/smelt/smelt/runtime"
)

var update = flag.Bool("update", false, "write each case's out from what the passes give")

// Each file in testdata starts with a line "passes: NAME...", and holds a graph before and after
// those. Both must give the same values, on every target.
func TestPasses(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txtar")
	tested := map[string]bool{}
	for _, file := range files {
		archive, err := txtar.ParseFile(file)
		if err != nil {
			t.Fatal(err)
		}
		first, _, _ := strings.Cut(string(archive.Comment), "\n")
		names := strings.Fields(first)[1:]
		for _, name := range names {
			tested[name] = true
		}
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			before := parse(t, string(archive.Files[0].Data))
			o := passes.Optimizer{Skip: slices.DeleteFunc(passes.Names(), func(name string) bool { return name == "dead_code" || slices.Contains(names, name) })}
			if strings.HasSuffix(file, "_gpu.txtar") {
				o.Machine = plan.GPU
				o.Machine.RoundFactors = true
			}
			rounds := slices.Contains(names, "round_products")
			if rounds {
				o.Machine = plan.CPU
				o.Machine.BFloat16 = true
			}
			after, err := o.Run(before)
			if err == nil {
				err = graph.Verify(after)
			}
			if err != nil {
				t.Fatal(err)
			}
			got := after.Stored(func(*value.Value) int { return 0 })
			if *update {
				archive.Files = append(archive.Files[:1], txtar.File{Name: "out", Data: []byte(got)})
				if err := os.WriteFile(file, txtar.Format(archive), 0o666); err != nil {
					t.Fatal(err)
				}
			}
			if diff := cmp.Diff(strings.ReplaceAll(string(archive.Files[1].Data), "\r\n", "\n"), got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			if rounds { // TestRoundedProductsKeepTheirErrorBound compares it with the graph before
				before = after
			}
			sameValues(t, before, after)
		})
	}
	for _, name := range passes.Names() {
		if !tested[name] {
			t.Errorf("no case tests %s", name)
		}
	}
}

func TestAnUnknownPassIsNamed(t *testing.T) {
	o := passes.Optimizer{Skip: []string{"flod"}}
	if _, err := o.Run(&graph.Graph{}); err == nil || !strings.Contains(err.Error(), `no pass "flod"`) {
		t.Errorf("got %v", err)
	}
}

func TestProgramsSharePackedWeights(t *testing.T) {
	g := parse(t, `graph(%x "x": float32[N, 8]) {
		%w = const() {value: float32[8, 20] weight 0}
		%y = matmul(%x, %w)
		return(%y "y")
	}`)
	var o passes.Optimizer
	var packed []*value.Value
	for range 2 {
		optimised, err := o.Run(g)
		if err != nil {
			t.Fatal(err)
		}
		packed = append(packed, optimised.Nodes[0].Op.(graph.Const).Value)
	}
	if packed[0] != packed[1] || !slices.Equal(packed[0].Shape, []int{2, 8, 16}) {
		t.Errorf("the weights are %p and %p, of shape %v", packed[0], packed[1], packed[0].Shape)
	}
}

var weight = regexp.MustCompile(`(\w+)\[([\d, ]*)\] weight \d+`)

// parse reads a graph whose weights, numbered in order, are made up.
func parse(t *testing.T, text string) *graph.Graph {
	random := rand.New(rand.NewPCG(1, 2))
	var weights [][]byte
	for _, m := range weight.FindAllStringSubmatch(text, -1) {
		elem, _ := dtype.Named(m[1])
		var shape []int
		for field := range strings.SplitSeq(m[2], ", ") {
			size, _ := strconv.Atoi(field)
			shape = append(shape, size)
		}
		weights = append(weights, madeUp(random, elem, shape).Data)
	}
	g, err := graph.Parse(text, weights)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// madeUp gives floats around 0, bytes of any value, and wider integers that can index a short axis.
func madeUp(random *rand.Rand, elem dtype.Type, shape []int) *value.Value {
	v := value.New(elem, shape...)
	for i := range v.Len() {
		switch {
		case elem.IsFloat():
			elem.Store(v.Data, i, elem.FromFloat(random.NormFloat64()))
		case elem.IsInt() && elem.Size() == 1:
			elem.Store(v.Data, i, elem.FromInt(random.Int64N(256)))
		default:
			elem.Store(v.Data, i, elem.FromInt(random.Int64N(2)))
		}
	}
	return v
}

func sameValues(t *testing.T, before, after *graph.Graph) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, size := range []int{1, 3, 37} {
		inputs := runtime.Values{}
		for i, v := range before.Inputs {
			var shape []int
			for _, d := range v.Shape {
				if shape = append(shape, size); d == dim.Const(d.Offset()) {
					shape[len(shape)-1] = int(d.Offset())
				}
			}
			inputs[before.InputNames[i]] = (*runtime.Value)(value.Hide(madeUp(random, v.Elem, shape)))
		}
		want := run(t, before, "reference", inputs)
		for _, way := range []struct {
			g      *graph.Graph
			target string
		}{{after, "reference"}, {after, "portable"}, {after, "auto"}, {before, "auto"}} {
			if err := (casetest.Tolerance{Rtol: 1e-5, AtolOfMax: 1e-5}).CompareAll(run(t, way.g, way.target, inputs), want); err != nil {
				t.Errorf("%s: %v", fmt.Sprint(way.target, " at size ", size, ", after the passes: ", way.g == after), err)
			}
		}
	}
}

func run(t *testing.T, g *graph.Graph, target string, inputs runtime.Values) []*value.Value {
	model, err := runtime.New(specialise.Only(g), runtime.Target(target))
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	outputs, err := model.Run(t.Context(), inputs)
	if err != nil {
		t.Fatal(err)
	}
	var results []*value.Value
	for _, name := range g.OutputNames {
		results = append(results, (*value.Opaque)(outputs[name]).Reveal())
	}
	return results
}
