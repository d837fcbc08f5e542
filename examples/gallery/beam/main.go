//go:build beam

// Beam scores a file of digits with Apache Beam. Each worker opens the artifact once, and all its
// bundles and threads share the model's weights and code.
//
//	go generate -tags beam ./beam
//	go run -tags beam ./beam --model beam/digits.smelt --input ../digits/samples.csv --output /tmp/digits.txt
//
// The tag keeps Beam, which takes a minute to compile, out of `./...`.
// For a cluster, import its runner and its file system beside those below, and name it with --runner.
package main

//go:generate go tool github.com/smelt/smelt/cmd/compile ../../digits/digits.onnx -o digits.smelt

import (
	"context"
	"flag"
	"fmt"
	"log"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/local"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/textio"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners"

	//lint:ignore SA1019 Its successor, Prism, needs 400 more packages and listens on every interface.
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/direct"
	"github.com/smelt/smelt/runtime"
)

func init() { beam.RegisterDoFn(&classify{}) }

func main() {
	model := flag.String("model", "", "the `artifact`, where every worker can read it")
	input := flag.String("input", "", "`files` with lines of an id and 64 pixels, between commas")
	output := flag.String("output", "", "the `file` for lines of an id and a digit")
	flag.Parse()
	beam.Init()
	if err := run(context.Background(), *model, *input, *output); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, model, input, output string) error {
	p, s := beam.NewPipelineWithRoot()
	textio.Write(s, output, beam.ParDo(s, &classify{Artifact: model}, textio.Read(s, input)))
	runner := *runners.Runner
	if runner == "" {
		runner = "direct"
	}
	_, err := beam.Run(ctx, runner, p)
	return err
}

// models are those that this worker has opened. Beam makes many copies of a DoFn in one process, and
// calls Setup on each. They stay open for as long as the process lives.
var models = struct {
	sync.Mutex
	byPath map[string]*runtime.Model
}{byPath: map[string]*runtime.Model{}}

func open(ctx context.Context, path string) (*runtime.Model, error) {
	models.Lock()
	defer models.Unlock()
	if model := models.byPath[path]; model != nil {
		return model, nil
	}
	files, err := filesystem.New(ctx, path)
	if err != nil {
		return nil, err
	}
	defer files.Close()
	artifact, err := filesystem.Read(ctx, files, path)
	if err != nil {
		return nil, err
	}
	model, err := runtime.Load(artifact, runtime.Threads(1)) // Beam already runs a bundle on each core
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	models.byPath[path] = model
	return model, nil
}

const side, batchSize = 8, 256

// classify is a DoFn that runs the model on a batch of lines at a time. That suits the global
// window of a batch job; in others, FinishBundle would have to keep each line's window.
type classify struct {
	Artifact string

	model  *runtime.Model
	ids    []string
	pixels []float32
}

func (c *classify) Setup(ctx context.Context) (err error) {
	c.model, err = open(ctx, c.Artifact)
	return err
}

// StartBundle drops what a bundle that failed has left.
func (c *classify) StartBundle(func(string)) { c.ids, c.pixels = nil, nil }

func (c *classify) ProcessElement(ctx context.Context, line string, emit func(string)) error {
	if line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")); line == "" || line[0] == '#' {
		return nil
	}
	fields := strings.Split(line, ",")
	if len(fields) != 1+side*side {
		return fmt.Errorf("the line of %q has %d pixels, not %d", fields[0], len(fields)-1, side*side)
	}
	for _, field := range fields[1:] {
		pixel, err := strconv.ParseFloat(strings.TrimSpace(field), 32)
		if err != nil {
			return fmt.Errorf("the line of %q: %w", fields[0], err)
		}
		c.pixels = append(c.pixels, float32(pixel))
	}
	if c.ids = append(c.ids, fields[0]); len(c.ids) == batchSize {
		return c.FinishBundle(ctx, emit)
	}
	return nil
}

// FinishBundle runs the lines that have gathered.
func (c *classify) FinishBundle(ctx context.Context, emit func(string)) error {
	outputs, err := c.model.Run(ctx, runtime.Values{"pixels": runtime.Tensor(c.pixels, len(c.ids), 1, side, side)})
	if err != nil {
		return err
	}
	probabilities, err := runtime.Data[float32](outputs["probabilities"])
	if err != nil {
		return err
	}
	for i, id := range c.ids {
		row := probabilities[10*i:][:10]
		emit(fmt.Sprintf("%s,%d", id, slices.Index(row, slices.Max(row))))
	}
	c.ids, c.pixels = c.ids[:0], c.pixels[:0]
	return nil
}
