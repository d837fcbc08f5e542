package repository

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/compiler"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/value"
	smeltruntime "github.com/smelt/smelt/runtime"
	"github.com/smelt/smelt/serve/internal/batch"
	"github.com/smelt/smelt/serve/internal/independence"
	"github.com/smelt/smelt/serve/internal/protocol"
)

// Model is one loaded version of a model.
type Model struct {
	Name, Version string
	Inputs        []Port // those that a request must give
	Outputs       []Port // those that the protocol can carry

	compiled *smelt.Model
	queue    batch.Queue
	users    sync.WaitGroup
}

// Port is an input or an output.
type Port struct {
	Name  string
	Elem  dtype.Type
	Shape []int // -1 for a free dim; one such stands for a rank that is not known
}

// Run queues a request, and returns its outputs.
func (m *Model) Run(ctx context.Context, inputs batch.Values) (batch.Values, error) {
	return m.queue.Run(ctx, inputs)
}

// Release ends a use that Repository.Acquire began.
func (m *Model) Release() { m.users.Done() }

func (m *Model) run(ctx context.Context, inputs batch.Values) (batch.Values, error) {
	given := make(smelt.Values, len(inputs))
	for name, v := range inputs {
		given[name] = (*smelt.Value)(value.Hide(v))
	}
	results, err := m.compiled.Run(ctx, given)
	outputs := make(batch.Values, len(results))
	for name, v := range results {
		outputs[name] = (*value.Opaque)(v).Reveal()
	}
	return outputs, err
}

// A watchedSource keeps the graph that the runtime asks for first, which is the one to prove things of.
type watchedSource struct {
	specialise.Source
	general *graph.Graph
}

func (w *watchedSource) Graph(ctx context.Context, spec specialise.Spec) (*graph.Graph, error) {
	g, err := w.Source.Graph(ctx, spec)
	if err == nil && spec.IsGeneral() && w.general == nil {
		w.general = g
	}
	return g, err
}

// load returns a model that is warm.
func (r *Repository) load(ctx context.Context, id id, files *modelFS, log *slog.Logger) (_ *Model, err error) {
	defer fault.Contain(&err, debug.SetPanicOnFault(true))
	options := append([]smelt.Option{smelt.CheckWeights()}, r.Options...)
	s, err := settings.New(options)
	if err != nil {
		return nil, err
	}
	source := new(watchedSource)
	if source.Source, err = compiler.OpenFS(files, filepath.Base(files.model), s); err != nil {
		return nil, err
	}
	m := &Model{Name: id.name, Version: strconv.FormatUint(id.version, 10)}
	if m.compiled, err = smeltruntime.New(source, options...); err != nil {
		return nil, err
	}
	m.queue = batch.Queue{Model: m.run, Observer: r.Metrics.Queue(id.name), Limits: batch.Limits{
		Rows: r.MaxBatch, Waiting: r.MaxQueue, Runs: cmp.Or(s.Threads, runtime.GOMAXPROCS(0)),
	}}
	if m.queue.Batch, err = r.batchOf(id.name, source.general); err != nil {
		log.Info("requests will not be batched", "because", err.Error())
	}
	if err = m.describe(log); err == nil {
		err = m.warm(ctx, log)
	}
	if err != nil {
		return nil, errors.Join(err, m.compiled.Close())
	}
	return m, nil
}

func (r *Repository) batchOf(name string, g *graph.Graph) (*independence.Batch, error) {
	switch {
	case r.MaxBatch == 1:
		return nil, errors.New("a batch may have only one row")
	case g == nil:
		return nil, errors.New("its structure depends on its inputs")
	}
	proven, err := independence.Prove(g)
	if err != nil && slices.Contains(r.ForceBatch, name) {
		return independence.Assume(g)
	}
	return proven, err
}

func (m *Model) describe(log *slog.Logger) error {
	for _, input := range m.compiled.Inputs() {
		if port, ok := portOf(input); ok && !input.HasDefault {
			m.Inputs = append(m.Inputs, port)
		} else if !input.HasDefault {
			return fmt.Errorf("input %q is %s, which the protocol cannot carry", input.Name, input.Type)
		}
	}
	for _, output := range m.compiled.Outputs() {
		if port, ok := portOf(output); ok {
			m.Outputs = append(m.Outputs, port)
		} else {
			log.Warn("an output is left out, since the protocol cannot carry it; --output can pick a tensor before it", "output", output.Name, "type", output.Type)
		}
	}
	if m.Outputs == nil {
		return errors.New("the protocol can carry none of its outputs")
	}
	return nil
}

func portOf(p smelt.Port) (Port, bool) {
	elem, _ := dtype.Named(p.Elem)
	port := Port{p.Name, elem, []int{}}
	if p.Shape == nil {
		port.Shape = []int{-1}
	}
	for _, d := range p.Shape {
		port.Shape = append(port.Shape, d.Size)
	}
	return port, protocol.Datatype(elem) != ""
}

// A warm-up takes at most this long, and this many elements for an input.
const warmUpTime, warmUpElements = 10 * time.Second, 1 << 24

// warm runs the model on zeros, so that the first request finds its code and memory ready. Sizes
// are a guess, which a model is free to refuse: only a fault of smelt's own is an error.
func (m *Model) warm(ctx context.Context, log *slog.Logger) error {
	ctx, cancel := context.WithTimeout(ctx, warmUpTime)
	defer cancel()
	var err error
	for _, size := range []int{1, 64} { // the larger survives the strides of an image network
		if _, err = m.run(ctx, m.zeros(size)); err == nil || errors.Is(err, smelt.ErrInternal) {
			return err
		}
	}
	log.Info("the model is not warm, since it does not run on zeros", "because", err.Error())
	return nil
}

// zeros gives size to the free dims after the first axis. It leaves out an input that is too large.
func (m *Model) zeros(size int) batch.Values {
	inputs := batch.Values{}
	for _, port := range m.Inputs {
		shape := slices.Clone(port.Shape)
		for axis, n := range shape {
			if n < 0 && axis == 0 {
				shape[axis] = 1
			} else if n < 0 {
				shape[axis] = size
			}
		}
		if n, err := value.Count(shape); err == nil && n <= warmUpElements {
			inputs[port.Name] = value.New(port.Elem, shape...)
		}
	}
	return inputs
}
