// Package repository finds the models at some paths, loads them, and follows their changes.
//
// One goroutine looks at the files and loads; requests only look models up. A new model replaces an
// old one under a lock that is held for no longer than that, and the old one is closed when its
// last request has ended.
package repository

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/serve/internal/metrics"
	"github.com/smelt/smelt/serve/internal/protocol"
)

// Config is what a Repository takes from serve.Config, with no field left to a default.
type Config struct {
	Paths              []string
	Name               string
	Options            []smelt.Option
	MaxBatch, MaxQueue int
	ForceBatch         []string
	Poll               time.Duration
	Log                *slog.Logger
	Metrics            *metrics.Metrics
}

// Repository is a set of models. It is safe for many goroutines.
type Repository struct {
	Config
	stop               context.CancelFunc
	watching, retiring sync.WaitGroup

	mu     sync.RWMutex
	models map[string][]Entry // by name, with the versions ascending
	closed bool
}

// Entry is the state of one version.
type Entry struct {
	id
	Model   *Model // nil if none has loaded
	Failure error  // of the last attempt to load it
}

func (e Entry) Name() string    { return e.name }
func (e Entry) Version() string { return strconv.FormatUint(e.version, 10) }

// Open loads all the models, and then watches them. A broken one is only logged, unless that leaves
// none, so that one bad file in a folder does not keep a server from restarting.
func Open(ctx context.Context, c Config) (*Repository, error) {
	w := newWatcher(c)
	r := w.Repository
	if err := w.start(ctx); err != nil {
		r.Close()
		return nil, err
	}
	c.Metrics.GaugeByModel("smelt_model_memory_bytes", "Memory that a model's runs hold, weights aside.", r.memory)
	if c.Poll > 0 {
		ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx))
		r.watching.Go(func() { w.watch(ctx) })
	}
	return r, nil
}

// Acquire returns a model, which stays open until its Release. With no version it is the highest that has loaded.
func (r *Repository) Acquire(name, version string) (*Model, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.closed {
		return nil, protocol.Errorf(http.StatusServiceUnavailable, "the server has shut down")
	}
	var failure error
	for _, e := range slices.Backward(r.models[name]) {
		switch {
		case version != "" && version != e.Version():
		case e.Model != nil:
			e.Model.users.Add(1)
			return e.Model, nil
		case failure == nil:
			failure = protocol.Errorf(http.StatusServiceUnavailable, "the model %q has not loaded: %s", name, e.Reason())
		}
	}
	if failure != nil {
		return nil, failure
	} else if r.models[name] != nil {
		return nil, protocol.Errorf(http.StatusNotFound, "the model %q has no version %.40q", name, version)
	}
	return nil, protocol.Errorf(http.StatusNotFound, "there is no model %.100q", name)
}

// Reason is the Failure as a client may see it, or "".
func (e Entry) Reason() string {
	if e.Failure == nil {
		return ""
	}
	return protocol.Sort(e.Failure).Message
}

// Versions returns the entries of one model, in ascending order.
func (r *Repository) Versions(name string) []Entry {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Clone(r.models[name])
}

// Index returns all entries, by name and version.
func (r *Repository) Index() (entries []Entry) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, name := range slices.Sorted(maps.Keys(r.models)) {
		entries = append(entries, r.models[name]...)
	}
	return entries
}

func (r *Repository) memory() map[string]int64 {
	bytes := map[string]int64{}
	for _, e := range r.Index() {
		if e.Model != nil {
			bytes[e.name] += e.Model.compiled.Stats().Memory
		}
	}
	return bytes
}

// record notes an attempt to load. A failure leaves the old model in place.
func (r *Repository) record(id id, model *Model, failure error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entries := r.models[id.name]
	i, found := slices.BinarySearchFunc(entries, id, Entry.compare)
	if !found {
		entries = slices.Insert(entries, i, Entry{id: id})
	}
	if entries[i].Failure = failure; failure == nil {
		r.retire(entries[i].Model)
		entries[i].Model = model
	}
	r.models[id.name] = entries
}

func (r *Repository) remove(id id) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entries := r.models[id.name]
	if i, found := slices.BinarySearchFunc(entries, id, Entry.compare); found {
		r.retire(entries[i].Model)
		if r.models[id.name] = slices.Delete(entries, i, i+1); len(entries) == 1 {
			delete(r.models, id.name)
		}
	}
}

// retire closes a model that no new request can reach, once those that have it are done.
func (r *Repository) retire(m *Model) {
	if m == nil {
		return
	}
	r.retiring.Go(func() {
		m.users.Wait()
		if err := m.compiled.Close(); err != nil {
			r.Log.Error("a model did not close", "model", m.Name, "version", m.Version, "error", err.Error())
		}
	})
}

// Close refuses new requests, waits for those under way, and frees the models.
func (r *Repository) Close() {
	r.stop()
	r.watching.Wait()
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	for _, e := range r.Index() {
		r.remove(e.id)
	}
	r.retiring.Wait()
}
