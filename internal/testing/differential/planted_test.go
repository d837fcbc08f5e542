package differential_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/passes"
)

var plant = flag.Bool("plant", false, "run TestPlantedFaults, which builds the tests again")

// A planted fault puts one expression, of some Go type, in place of another. Each is a slip that could well be made.
// Many of fusion's conditions will not do: lowering is right for most groupings, so a slip in them costs only speed.
type planted struct{ pass, file, kind, right, wrong string }

var faults = []planted{
	{"fold", "captures.go", "bool", "1+i >= first", "i >= 1"},
	{"common_subexpressions", "common_subexpressions.go", "string", "graph.Identity(n.Op)", "graph.Name(n.Op) + n.Out[0].String()"},
	{"dead_code", "dead_code.go", "[]dim.Expr", "e.Symbols()", "e.Symbols()[:0]"},
	{"simplify_views", "views.go", "[]int", "graph.Permute(inner.Perm, perm)", "graph.Permute(perm, inner.Perm)"},
	{"integer_products", "quads.go", "bool", "outside.Load()&notByte == 0", "true"},
	{"scale_weights", "scale_weights.go", "*graph.Value", `r.Apply("mul", r.New(bias), r.New(scale))`, "r.New(bias)"},
	{"scale_products", "scale_products.go", "*graph.Value", `r.Apply("mul", product, factor)`, `r.Apply("mul", product, r.Apply("abs", factor))`},
	{"split_reductions", "split_reductions.go", "graph.Reduce", "graph.Reduce{By: op.By, Axes: rest}", "graph.Reduce{By: graph.Sum, Axes: rest}"},
	{"unmerge_axes", "unmerge_axes.go", "graph.Reduce", "graph.Reduce{By: op.By, Axes: rest}", "graph.Reduce{By: graph.Maximum, Axes: rest}"},
	{"store_views", "store_views.go", "*graph.Value", "b.Op(op, b.Op(graph.Store{Order: op.Perm}, x.Def.In[0]))", "b.Reshape(x.Def.In[0], x.Shape...)"},
	{"pack_blocks", "pack_blocks.go", "bool", "bits == 8", "true"},
	{"expand", "expand.go", "[]*graph.Value", "r.Inline(definition, r.All(n.In))", `one(r.Apply("abs", r.Inline(definition, r.All(n.In))[0]))`},
	{"limit_keys", "limit_keys.go", "*graph.Value", `b.Apply("max", first, last)`, "last"},
	{"fuse_siblings", "fuse_siblings.go", "[]*graph.Value", "joinGiving(r, outputs, family)", "joinGiving(r, slices.Repeat(outputs[:1], len(outputs)), family)"},
	{"narrow_scales", "narrow_scales.go", "uint16", "uint16(word >> 16)", "uint16(word >> 15)"},
	{"winograd", "winograd.go", "int", "at+i*strides[0]+j*strides[1]", "at+j*strides[0]+i*strides[1]"},
	{"pack_weights", "pack_weights.go", "weights.Layout", "weights.LayoutOf(form, width, v.Type, strided)", "weights.LayoutOf(form, width, v.Type, graph.Stored(v.Dense()))"},
	{"round_factors", "round_factors.go", "bool", "!o.machine().RoundFactors", "false"},
	{"fuse", "fuse.go", "bool", "mustBeStored(n, i)", "mustBeStored(n, 1-i)"},
	{"fuse_pointwise", "fuse_rules.go", "bool", "slices.Equal(v.Shape, g.shape)", "true"},
	{"fuse_rows", "fuse_rules.go", "refusal", "cmp.Or(unless(p.id == 0, misaligned), f.admitRows(g, n))", "f.unlessSkipped(fuseRows)"},
	{"fuse_epilogues", "fuse_rules.go", "refusal", "unless(whole, misaligned)", `refusal("")`},
	{"fuse_attention", "fuse_attention.go", "bool", "slices.Equal(op.Axes, []int{n.In[0].Rank() - 1})", "len(op.Axes) == 1"},
}

const switchboard = `package passes

import "os"

func planted[T any](name string, right, wrong func() T) T {
	if os.Getenv("SMELT_PLANTED") == name {
		return wrong()
	}
	return right()
}
`

func TestEachPassHasAFaultToPlant(t *testing.T) {
	for _, name := range passes.Names() {
		// Cases are compared in full precision, so round_products has a test of its own.
		if name != "round_products" && !slices.ContainsFunc(faults, func(f planted) bool { return f.pass == name }) {
			t.Errorf("no fault is planted in %s", name)
		}
	}
	faultySources(t)
}

// TestPlantedFaults builds these tests with all the faults in the passes, each behind a switch, and
// checks that a campaign finds each.
func TestPlantedFaults(t *testing.T) {
	if !*plant {
		t.Skip("there is no -plant")
	}
	program := buildPlanted(t)
	for _, f := range faults {
		t.Run(f.pass, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command(program, "-test.run=Campaign", "-count=5000", "-failures=1")
			cmd.Env = append(os.Environ(), "SMELT_PLANTED="+f.pass)
			out, _ := cmd.CombinedOutput()
			if found := regexp.MustCompile(`seed \d+: .{0,120}`).Find(out); found == nil {
				t.Errorf("the fault was not found: %s", out)
			} else {
				t.Logf("%s", found)
			}
		})
	}
}

// faultySources gives the text of each file of the passes that changes.
func faultySources(t *testing.T) map[string]string {
	sources := map[string]string{"planted.go": switchboard}
	for _, f := range faults {
		if sources[f.file] == "" {
			text, err := os.ReadFile(filepath.Join("../../../passes", f.file))
			if err != nil {
				t.Fatal(err)
			}
			sources[f.file] = string(text)
		}
		if !strings.Contains(sources[f.file], f.right) {
			t.Fatalf("%s no longer has %s", f.file, f.right)
		}
		sources[f.file] = strings.Replace(sources[f.file], f.right, fmt.Sprintf("planted(%q, func() %s { return %s }, func() %[2]s { return %[4]s })", f.pass, f.kind, f.right, f.wrong), 1)
	}
	return sources
}

func buildPlanted(t *testing.T) string {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	folder, overlay := t.TempDir(), map[string]string{}
	for name, text := range faultySources(t) {
		original, err := filepath.Abs(filepath.Join("../../../passes", name))
		overlay[original] = filepath.Join(folder, name)
		check(err)
		check(os.WriteFile(overlay[original], []byte(text), 0o666))
	}
	text, _ := json.Marshal(map[string]any{"Replace": overlay})
	check(os.WriteFile(filepath.Join(folder, "overlay.json"), text, 0o666))
	program := filepath.Join(folder, "planted.test")
	if out, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", filepath.Join(folder, "overlay.json"), "-o", program).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return program
}
