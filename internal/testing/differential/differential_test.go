package differential_test

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"testing"
	"time"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/codegen"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/artifact"
	"github.com/smelt/smelt/internal/model/compiler"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/differential"
	"github.com/smelt/smelt/internal/testing/fence"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/lower"
	"github.com/smelt/smelt/passes"
	"github.com/smelt/smelt/runtime"
	"pgregory.net/rapid"
)

var (
	first    = flag.Int("first", 0, "the seed of a campaign's first case")
	count    = flag.Int("count", 0, "how many cases a campaign has")
	failures = flag.Int("failures", 20, "after how many a campaign stops")
	thorough = flag.Int("thorough", 1, "one case in how many of a campaign also runs fenced from an artifact, and without a pass")
	folder   = flag.String("folder", "", "where TestWrite writes its cases")
)

// TestMain makes a plain `go test` check the same cases each time.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.checks": "500", "rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	debug.SetGCPercent(1000) // the heap is tiny, and collecting it took a quarter of the time
	os.Exit(m.Run())
}

type results = [differential.Runs][]*value.Value

// run takes all of a case's inputs through one session, which writes each run's outputs over the last.
func run(c *differential.Case, model *smelt.Model, place func([]byte) []byte) (all results, err error) {
	defer model.Close()
	session, ports, outputs := model.NewSession(), model.Inputs(), smelt.Values{}
	for run := range all {
		inputs := smelt.Values{}
		for k, v := range c.Inputs(run) {
			inputs[ports[k].Name] = (*smelt.Value)(value.Hide(&value.Value{Elem: v.Elem, Shape: v.Shape, Data: place(v.Data)}))
		}
		if err := session.Run(context.Background(), inputs, outputs); err != nil {
			return all, fmt.Errorf("run %d: %w", run, err)
		}
		for _, port := range model.Outputs() {
			all[run] = append(all[run], (*value.Opaque)(outputs[port.Name]).Reveal().Clone())
		}
		for k, v := range c.Inputs(run) {
			if !bytes.Equal(inputs[ports[k].Name].Bytes(), v.Data) {
				return all, fmt.Errorf("run %d changed input %d", run, k)
			}
		}
	}
	return all, nil
}

// shared is a source whose general graph is optimised once, for all targets.
type shared struct {
	specialise.Source
	general *graph.Graph // nil if the structure depends on the inputs
}

func (s shared) Graph(ctx context.Context, spec specialise.Spec) (*graph.Graph, error) {
	if s.general != nil && spec.IsGeneral() {
		return s.general, nil
	}
	return s.Source.Graph(ctx, spec)
}

func (shared) Close() error { return nil }

// optimise compiles a model as far as its graph. If thorough, it verifies that after each pass.
func optimise(file []byte, machine plan.Machine, thorough bool) (s shared, invalid error) {
	defaults, _ := settings.New([]smelt.Option{})
	source, err := compiler.Parse(file, defaults)
	if err != nil {
		return s, err
	}
	source.(*compiler.Source).Optimizer.Machine = machine
	if thorough {
		source.(*compiler.Source).Optimizer.After = func(pass string, g *graph.Graph) {
			invalid = cmp.Or(invalid, compiler.Named("after "+pass, graph.Verify(g)))
		}
	}
	g, err := source.Graph(context.Background(), specialise.Spec{})
	if _, depends := err.(*specialise.Needs); depends {
		err = nil
	}
	return shared{source, g}, cmp.Or(invalid, err)
}

var (
	quantised = regexp.MustCompile("Integer|Linear")
	products  = regexp.MustCompile("MatMul|Gemm|Conv")
)

// noSurprisingFallback fails if a kernel of g, in any variant, runs in plain Go for a reason that is not documented.
func noSurprisingFallback(g *graph.Graph, target string) error {
	if g == nil {
		return nil
	}
	p, err := lower.Lower(g, plan.CPU)
	if err != nil {
		return err
	}
	module, err := codegen.Compile(codegen.Target(target), p.Kernels)
	if err != nil {
		return err
	}
	defer module.Close()
	for i, k := range p.Kernels {
		if reason := module.Fallback(i); reason != "" && !kerneltest.NoVectorForm.MatchString(reason) {
			return fmt.Errorf("a kernel runs in plain Go, since %s:\n%v", reason, k)
		}
	}
	return nil
}

// check compares every target of this machine with the reference. If thorough, the best one must
// then give the same bits from an artifact, on three threads, and with an inaccessible page beside
// each tensor; and it must still be right with one of the passes left out.
func check(c *differential.Case, thorough bool) (want results, err error) {
	file := c.Model()
	model, err := smelt.Compile(file, smelt.Target("reference"))
	if err == nil {
		want, err = run(c, model, bytes.Clone)
	}
	if err != nil {
		return want, fmt.Errorf("reference: %w", err)
	}
	agrees := func(model *smelt.Model, err error) (got results, _ error) {
		if err == nil {
			got, err = run(c, model, bytes.Clone)
		}
		for run := 0; err == nil && run < len(got); run++ {
			err = compiler.Named(fmt.Sprint("run ", run), c.Compare(run, got[run], want[run]))
		}
		return got, err
	}
	source, err := optimise(file, plan.CPU, thorough)
	if err != nil {
		return want, err
	}
	var best results
	var target string
	for _, name := range []string{"portable", "neon", "avx2", "avx512"} {
		if _, lacking := codegen.Resolve(name); lacking == nil {
			if best, err = agrees(runtime.New(source, smelt.Target(name), smelt.Threads(1))); err != nil {
				return want, compiler.Named(name, err)
			}
			target = name
		}
	}
	if err := noSurprisingFallback(source.general, target); err != nil || !thorough {
		return want, err
	}
	if products.Match(file) {
		// A CPU can run the graph that the GPU's passes give.
		forGPU, err := optimise(file, plan.GPU, true)
		if err == nil {
			_, err = agrees(runtime.New(forGPU, smelt.Threads(1)))
		}
		if err != nil {
			return want, compiler.Named("after the GPU's passes", err)
		}
	}
	if err := fenced(c, file, source, target, best); err != nil {
		return want, fmt.Errorf("fenced: %w", err)
	}

	// Folding expands weights as small as these, which hides them from the passes for narrow ones.
	skipped, names := "fold", passes.Names()
	if !quantised.Match(file) {
		if len(file)%(3*len(names)) >= len(names) {
			return want, nil
		}
		skipped = names[len(file)%len(names)]
	}
	_, err = agrees(smelt.Compile(file, smelt.SkipPasses(skipped), smelt.Threads(1)))
	return want, compiler.Named("without "+skipped, err)
}

// fenced checks that the artifact of source, or the file if it has no general graph, gives the bits of want.
func fenced(c *differential.Case, file []byte, source shared, target string, want results) error {
	fences := fence.Set{AtEnd: len(file)%4 != 0}
	defer fences.Release()
	if source.general != nil {
		var stored bytes.Buffer
		graphs, err := source.Source.(*compiler.Source).Neutral()
		if err == nil {
			err = artifact.WriteGraphs(&stored, graphs)
		}
		if err != nil {
			return err
		}
		file = stored.Bytes()
	}
	model, err := smelt.Compile(file, smelt.Target(target), smelt.Threads(3), func(s *settings.Settings) { s.Allocate = fences.Allocate })
	if err != nil {
		return err
	}
	got, err := run(c, model, fences.Copy)
	for run := 0; err == nil && run < len(got); run++ {
		for k := range got[run] {
			if !value.Same(got[run][k], want[run][k]) {
				return fmt.Errorf("run %d: output %d has other bits than on one thread", run, k)
			}
		}
	}
	return err
}

// TestTargetsAgree shrinks the first case that fails.
func TestTargetsAgree(t *testing.T) {
	for part := range 4 {
		t.Run(fmt.Sprint(part), func(t *testing.T) {
			t.Parallel()
			rapid.Check(t, func(t *rapid.T) {
				rapid.SliceOfN(rapid.Bool(), part, part).Draw(t, "part") // parts share the seed, and start at different places
				if _, err := check(differential.Cases(false).Draw(t, "case"), true); err != nil {
					t.Fatal(err)
				}
			})
		})
	}
}

// TestCampaign checks -count cases from the seed -first on, and lists those that fail. Of one alone it prints the text.
func TestCampaign(t *testing.T) {
	campaign(t, false, func(int, *differential.Case, results) error { return nil })
}

// TestWrite is TestCampaign for the cases that other runtimes can run too, and writes them to -folder.
func TestWrite(t *testing.T) {
	if *folder == "" {
		t.Skip("there is no -folder")
	}
	campaign(t, true, func(seed int, c *differential.Case, want results) error {
		return c.Write(filepath.Join(*folder, fmt.Sprint("random_", seed)), want)
	})
}

func campaign(t *testing.T, defined bool, then func(seed int, c *differential.Case, want results) error) {
	if *count == 0 {
		t.Skip("there is no -count")
	}
	cases, start, failed := differential.Cases(defined), time.Now(), 0
	for seed := *first; seed < *first+*count && failed < *failures; seed++ {
		c := cases.Example(seed)
		want, err := check(c, seed%*thorough == 0)
		if err == nil {
			err = then(seed, c, want)
		}
		if err != nil {
			failed++
			t.Errorf("seed %d: %v", seed, err)
		}
		if *count == 1 {
			t.Logf("%#v", c)
		} else if done := seed + 1 - *first; done%1000 == 0 {
			t.Logf("%d cases in %v", done, time.Since(start).Round(time.Second))
		}
	}
}
