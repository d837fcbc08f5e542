// Package serve serves models by the Open Inference Protocol, which KServe and Triton speak.
//
//	handler, err := serve.New(ctx, serve.Config{Paths: []string{"models"}})
//	...
//	defer handler.Close()
//	server := http.Server{Addr: "localhost:8000", Handler: handler, Protocols: new(http.Protocols), ReadHeaderTimeout: 10 * time.Second}
//	server.Protocols.SetHTTP1(true)
//	server.Protocols.SetUnencryptedHTTP2(true) // gRPC needs this, or TLS
//	err = server.ListenAndServe()
//
// The handler answers REST and gRPC, batches the requests for a model whose rows it can prove
// independent, and loads a model again when its file changes. docs/serving.md has the details.
package serve

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/serve/internal/api"
	"github.com/smelt/smelt/serve/internal/metrics"
	"github.com/smelt/smelt/serve/internal/repository"
)

// Config says what a Handler serves, and within what limits. A field that is 0 keeps its default.
type Config struct {
	// Paths are models, artifacts, and folders that hold NAME/model.onnx, NAME/model.smelt or
	// NAME/VERSION/model.onnx.
	Paths []string
	// Name is for a path that is one model, in place of the name of its file or folder.
	Name string
	// Options are those with which every model is opened.
	Options []smelt.Option
	// Poll is the time between looks at the files: 1 s. If it is negative they are read only once.
	Poll time.Duration

	// MaxBatch is the most rows that requests are joined to: 32. With 1, each runs alone.
	MaxBatch int
	// ForceBatch names models to batch along their first axis even if they mix rows, so that one
	// request's result depends on others.
	ForceBatch []string
	// MaxQueue is the most requests that wait for one model: 256.
	MaxQueue int
	// MaxBody is the most bytes in a request, and in its inputs once they are parsed: 64 MiB.
	MaxBody int64
	// Timeout is the time for a request to arrive, and again for it to wait and run: 1 min.
	Timeout time.Duration

	// Token, unless it is empty, is the bearer token that all but the health probes must send.
	Token string
	// Logger is told of models and of requests that fail, and at the debug level of all: slog.Default().
	Logger *slog.Logger
}

// Handler is an http.Handler for the paths /v2 and /metrics, and for gRPC.
type Handler struct{ api *api.API }

// New loads the models, unless ctx ends first. It fails if there are some and none of them loads.
func New(ctx context.Context, c Config) (*Handler, error) {
	if len(c.Paths) == 0 {
		return nil, errors.New("there are no paths to serve")
	} else if min(int64(c.MaxBatch), int64(c.MaxQueue), c.MaxBody, int64(c.Timeout)) < 0 {
		return nil, errors.New("MaxBatch, MaxQueue, MaxBody and Timeout must not be negative")
	}
	log, metrics := cmp.Or(c.Logger, slog.Default()), metrics.New()
	models, err := repository.Open(ctx, repository.Config{
		Paths: c.Paths, Name: c.Name, Options: c.Options, Poll: cmp.Or(c.Poll, time.Second),
		MaxBatch: cmp.Or(c.MaxBatch, 32), ForceBatch: c.ForceBatch, MaxQueue: cmp.Or(c.MaxQueue, 256),
		Log: log, Metrics: metrics,
	})
	if err != nil {
		return nil, err
	}
	// The upper bounds only keep multiples of these from overflowing.
	return &Handler{api.New(api.Config{
		Models: models, Token: c.Token, MaxBody: min(cmp.Or(c.MaxBody, 64<<20), 1<<40),
		Timeout: min(cmp.Or(c.Timeout, time.Minute), 1<<60), Log: log, Metrics: metrics,
	})}, nil
}

// ServeHTTP answers one request.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.api.ServeHTTP(w, r) }

// Drain sends clients elsewhere: from now on h is not ready, and each response closes its
// connection. It still answers all requests. Call it a moment before http.Server.Shutdown.
func (h *Handler) Drain() { h.api.Draining.Store(true) }

// Close waits for the runs under way, and frees the models. Later requests get 503.
func (h *Handler) Close() error {
	h.Drain()
	h.api.Models.Close()
	return nil
}
