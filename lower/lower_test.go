package lower_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/compiler"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/report"
	"github.com/smelt/smelt/internal/testing/onnxtext"
	"github.com/smelt/smelt/lower"
)

var update = flag.Bool("update", false, "write each case's last part from what lowering gives")

func lowered(t *testing.T, file []byte, target string) *plan.Program {
	s, _ := settings.New([]func(*settings.Settings){func(s *settings.Settings) { s.Target = target }})
	source, err := compiler.Parse(file, s)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { source.Close() })
	g, err := source.Graph(t.Context(), specialise.Spec{})
	if err != nil {
		t.Fatal(err)
	}
	p, err := lower.Lower(g, s.Machine())
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// views has what a case may pin, by the name of its last part.
var views = map[string]func(t *testing.T, file []byte) string{
	"schedule": func(t *testing.T, file []byte) string {
		var text strings.Builder
		report.NewPlan(lowered(t, file, "auto")).Print(&text)
		return text.String()
	},
	"launches": func(t *testing.T, file []byte) string {
		var text strings.Builder
		r := report.New(lowered(t, file, "auto"), func(int) string { return "" })
		for _, k := range r.Kernels {
			fmt.Fprintln(&text, report.Title(k.Step.Source()))
		}
		fmt.Fprintf(&text, "%d on a CPU, %d on a GPU\n", len(r.Kernels), len(report.OnGPU(lowered(t, file, settings.CUDA)).Kernels))
		return text.String()
	},
}

// Each file in testdata holds a model, and what it is lowered to. Other tests show that the results
// are right; these show a reviewer what a change does to a schedule, or to the count of launches.
func TestGolden(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txtar")
	if len(files) == 0 {
		t.Fatal("there are no cases")
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			archive, err := txtar.ParseFile(file)
			if err != nil {
				t.Fatal(err)
			}
			want := &archive.Files[1]
			got := views[want.Name](t, onnxtext.Model(string(archive.Files[0].Data)).Encode())
			if *update {
				want.Data = []byte(got)
				if err := os.WriteFile(file, txtar.Format(archive), 0o666); err != nil {
					t.Fatal(err)
				}
			}
			if diff := cmp.Diff(strings.ReplaceAll(string(want.Data), "\r\n", "\n"), got); diff != "" {
				t.Errorf("if the change is meant, run go test ./lower -update; -want +got:\n%s", diff)
			}
		})
	}
}

func TestBindingPicksAVariantFromSizes(t *testing.T) {
	file := onnxtext.Model("g(float[M,64] q, float[2000,64] k) => (y) { t = Transpose(k)  y = MatMul(q, t) }").Encode()
	picked := func(target string, rows int64) string {
		for _, v := range lowered(t, file, target).Launches()[0].Variants {
			if holds, _ := v.When.Eval(map[dim.Expr]int64{dim.Size("M"): rows}); holds != 0 {
				return v.Name
			}
		}
		return "general"
	}
	for _, c := range []struct {
		target string
		rows   int64
		want   string
	}{
		{"auto", 1, "few rows"}, {"auto", 4, "few rows"}, {"auto", 5, "several rows"}, {"auto", 33, "general"},
		{"cuda", 1, "one row"}, {"cuda", 8, "few rows"}, {"cuda", 20, "general"}, {"cuda", 1000, "cuBLAS"},
	} {
		if got := picked(c.target, c.rows); got != c.want {
			t.Errorf("on %s, %d rows get %q, not %q", c.target, c.rows, got, c.want)
		}
	}
}

func TestAttentionOnAGPUNeedsLinearMemory(t *testing.T) {
	p := lowered(t, onnxtext.Model(`g(float[1,2,N,16] q, float[1,2,N,16] k, bool[1,1,1,N] seen) => (y) {
		a = Attention<is_causal = 1>(q, k, k, seen)  y = Attention<is_causal = 1>(a, k, k, seen) }`).Encode(), settings.CUDA)
	sizes := p.Main.Segments[0].Regions
	for _, l := range p.Launches() {
		sizes = append(sizes, l.Scratch.Mul(l.Tasks))
	}
	const length = 16384
	for _, size := range sizes {
		if bytes, err := size.Eval(map[dim.Expr]int64{dim.Size("N"): length}); err != nil || bytes > 2*16*4*length {
			t.Errorf("%v is %d bytes, which is more than the queries take (%v)", size, bytes, err)
		}
	}
}
