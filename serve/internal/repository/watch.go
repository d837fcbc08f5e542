package repository

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"
)

// A watcher polls, since network and container file systems send no events.
type watcher struct {
	*Repository
	files     map[id]*watched
	complaint string // the last one about the paths, which is not logged again
}

// watched is what is known of the files of one version.
type watched struct {
	file   string
	tried  stamps // at the last attempt to load
	seen   stamps // at the last poll
	missed bool   // by the last poll
}

func newWatcher(c Config) *watcher {
	return &watcher{Repository: &Repository{Config: c, models: map[string][]Entry{}, stop: func() {}}, files: map[id]*watched{}}
}

func (w *watcher) start(ctx context.Context) error {
	for _, path := range w.Paths {
		found, err := find(path, w.Name)
		// An empty folder is one that models are yet to be put in. A full one is more likely a slip.
		if entries, _ := os.ReadDir(path); err == nil && found == nil && len(entries) > 0 {
			return fmt.Errorf("%s holds no model: name a file, or a folder with NAME/model.onnx, NAME/model.smelt or NAME/VERSION/model.onnx", path)
		}
	}
	files, err := findAll(w.Paths, w.Name)
	if err != nil {
		return err
	}
	var failure error
	for _, id := range slices.SortedFunc(maps.Keys(files), id.compare) {
		if err := w.attempt(ctx, id, files[id]); err != nil {
			failure = cmp.Or(failure, fmt.Errorf("the model %q: %w", id.name, err))
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	if len(files) == 0 {
		w.Log.Warn("there is no model yet", "paths", w.Paths)
	} else if !slices.ContainsFunc(w.Index(), isLoaded) {
		return failure
	}
	return nil
}

func isLoaded(e Entry) bool { return e.Model != nil }

func (w *watcher) watch(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(w.Poll): // not a ticker, which after a slow load would fire twice in a row
			w.poll(ctx)
		}
	}
}

// poll acts on a change only when two polls in a row have seen the same, so that a file that is
// being copied is not loaded, and one that is being replaced is not missed.
func (w *watcher) poll(ctx context.Context) {
	files, err := findAll(w.Paths, w.Name)
	if complaint := fmt.Sprint(err); complaint != w.complaint {
		if w.complaint = complaint; err != nil {
			w.Log.Error("the paths cannot be read in full, so no model is unloaded", "error", complaint)
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(files), id.compare) {
		f := w.files[id]
		if f == nil || f.file != files[id] {
			f = &watched{file: files[id], tried: stamps{files[id]: nil}}
			w.files[id] = f
		}
		now := f.tried.renewed()
		settled := now.equal(f.seen)
		if f.seen, f.missed = now, false; settled && !now.equal(f.tried) && ctx.Err() == nil {
			_ = w.attempt(ctx, id, f.file) // which logs
		}
	}
	for id, f := range w.files {
		if files[id] != "" || err != nil {
			continue
		}
		if f.missed && !w.standsIn(id, files) {
			delete(w.files, id)
			w.remove(id)
			w.Log.Info("unloaded", "model", id.name, "version", id.version)
		}
		f.missed = true
	}
}

// standsIn reports whether a version that is gone must serve on, since the model has other
// versions on disk and none of them has loaded.
func (w *watcher) standsIn(gone id, files map[id]string) bool {
	for _, e := range w.Versions(gone.name) {
		if files[e.id] != "" && isLoaded(e) {
			return false
		}
	}
	for id := range files {
		if id.name == gone.name {
			return true
		}
	}
	return false
}

func (w *watcher) attempt(ctx context.Context, id id, file string) error {
	log, start := w.Log.With("model", id.name, "version", id.version), time.Now()
	files := &modelFS{model: file, read: stamps{file: stamp(file)}}
	model, err := w.load(ctx, id, files, log)
	w.files[id] = &watched{file: file, tried: files.stamps()}
	w.record(id, model, err)
	w.Metrics.Load(id.name, err)
	if err != nil {
		log.Error("not loaded", "file", file, "error", err.Error())
	} else {
		log.Info("loaded", "file", file, "batched", model.queue.Batch != nil, "seconds", time.Since(start).Seconds())
	}
	return err
}
