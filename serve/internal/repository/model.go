package repository

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/compiler"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/value"
	smeltruntime "github.com/smelt/smelt/runtime"
	"github.com/smelt/smelt/serve/internal/batch"
	"github.com/smelt/smelt/serve/internal/independence"
)

// Model is one loaded version of a model.
type Model struct {
	Name, Version string
	Inputs        []Port // those that a request must give
	Outputs       []Port // those that the protocol can carry

	compiled *smelt.Model
	zipped   []string // the outputs that unzip is for
	queue    batch.Queue
	users    sync.WaitGroup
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
	for _, name := range m.zipped {
		if err == nil {
			outputs[name], err = unzip(outputs[name])
		}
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
	options := append([]smelt.Option{smelt.CheckWeights(), smelt.Name(id.name), smelt.Logger(r.Log)}, r.Options...)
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
