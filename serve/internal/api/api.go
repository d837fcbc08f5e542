// Package api answers the calls of the Open Inference Protocol, over REST and gRPC.
//
// Each call is stated once, in calls.go and infer.go. rest.go and grpc.go only carry them, and this
// file has what holds for every request: the token, time limits, and the memory of bodies.
package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/smelt/smelt/serve/internal/metrics"
	"github.com/smelt/smelt/serve/internal/protocol"
	"github.com/smelt/smelt/serve/internal/repository"
)

// Config is what an API takes from serve.Config, with no field left to a default.
type Config struct {
	Models  *repository.Repository
	Token   string
	MaxBody int64
	Timeout time.Duration
	Log     *slog.Logger
	Metrics *metrics.Metrics
}

// API is an http.Handler.
type API struct {
	Config
	Draining atomic.Bool

	rest, grpc http.Handler
	held       atomic.Int64 // the bytes of all requests under way
}

// New returns the handler for the models of c.
func New(c Config) *API {
	a := &API{Config: c}
	a.rest, a.grpc = a.restRoutes(), a.grpcRoutes()
	c.Metrics.Gauge("smelt_request_memory_bytes", "Memory in the bodies and inputs of the requests under way.", a.held.Load)
	return a
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e, r := a.begin(w, r)
	defer e.end()
	if a.Draining.Load() {
		w.Header().Set("Connection", "close") // which over HTTP/2 becomes a GOAWAY
	}
	routes, refuse := a.rest, writeError
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
		routes, refuse, e.protocol = a.grpc, writeGRPCError, "grpc"
	}
	if !a.authorised(r) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		refuse(w, r, protocol.Errorf(http.StatusUnauthorized, `send the server's token, as "Authorization: Bearer TOKEN"`))
		return
	}
	routes.ServeHTTP(w, r)
}

// probes need no token, since Kubernetes sends none.
var probes = map[string]bool{
	"/v2/health/live": true, "/inference.GRPCInferenceService/ServerLive": true,
	"/v2/health/ready": true, "/inference.GRPCInferenceService/ServerReady": true,
}

func (a *API) authorised(r *http.Request) bool {
	if a.Token == "" || probes[r.URL.EscapedPath()] {
		return true
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Digests have one length, so the time of the comparison tells nothing of the token.
	got, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(a.Token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}
