package api

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/smelt/smelt/serve/internal/protocol"
)

// patience is how long a client may send nothing in the middle of a body.
const patience = 10 * time.Second

// bodiesHeld is how many of the largest bodies the server has memory for at one time.
const bodiesHeld = 16

// An exchange is one request and its response.
type exchange struct {
	*API
	connection *http.ResponseController
	arrived    time.Time
	protocol   string
	holds      int64

	isInference bool
	model, id   string // the model is empty unless it is a known one
	err         error
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange { return ctx.Value(exchangeKey{}).(*exchange) }

// begin limits the time of a slow client here, and not in the http.Server, which may be a user's.
// A ResponseWriter that has no deadlines goes without.
func (a *API) begin(w http.ResponseWriter, r *http.Request) (*exchange, *http.Request) {
	e := &exchange{API: a, connection: http.NewResponseController(w), arrived: time.Now(), protocol: "rest"}
	r = r.WithContext(context.WithValue(r.Context(), exchangeKey{}, e))
	if r.ContentLength != 0 {
		e.awaitBody() // also for a body that no call reads, and that net/http then skips
		encoding := r.Header.Get("Grpc-Encoding")
		r.Body = &body{ReadCloser: r.Body, exchange: e, expands: encoding != "" && encoding != "identity"}
	}
	_ = e.connection.SetWriteDeadline(e.arrived.Add(3 * a.Timeout)) // one each to send, to run and to receive
	return e, r
}

func (e *exchange) awaitBody() {
	_ = e.connection.SetReadDeadline(time.Now().Add(min(patience, e.Timeout-time.Since(e.arrived))))
}

// hold counts memory that the request keeps until its end.
func (e *exchange) hold(bytes int64) error {
	e.holds += bytes
	if e.held.Add(bytes)/bodiesHeld > e.MaxBody {
		return protocol.Errorf(http.StatusTooManyRequests, "the server has no memory for more requests; try again")
	}
	return nil
}

// fail notes err for the log, and returns what the client is told.
func (e *exchange) fail(err error) *protocol.Error {
	e.err = err
	return protocol.Sort(err)
}

func (e *exchange) end() {
	e.held.Add(-e.holds)
	took, status, level := time.Since(e.arrived), http.StatusOK, slog.LevelDebug
	if e.err != nil {
		if status, level = protocol.Sort(e.err).Status, slog.LevelWarn; status == http.StatusInternalServerError {
			level = slog.LevelError
		}
	}
	if e.isInference {
		e.Metrics.Request(e.model, e.protocol, status, took)
	}
	if ctx := context.Background(); e.Log.Enabled(ctx, level) {
		attrs := []any{"protocol", e.protocol, "model", e.model, "id", e.id, "status", status, "seconds", took.Seconds()}
		if e.err != nil {
			attrs = append(attrs, "error", e.err.Error())
		}
		e.Log.Log(ctx, level, "request", attrs...)
	}
}

// A body counts its bytes as they arrive, so a length that is only declared takes no memory.
type body struct {
	io.ReadCloser
	*exchange
	ended bool

	// Connect expands a compressed message out of our sight, so until then it counts as the most it could be.
	expands bool
}

// deflateRatio is the most that gzip and zlib can compress by.
const deflateRatio = 1032

func (b *body) Read(p []byte) (int, error) {
	if !b.ended { // after that, a deadline would end net/http's watch for a client that leaves
		b.awaitBody()
	}
	n, err := b.ReadCloser.Read(p)
	b.ended = err != nil
	size := int64(n)
	if b.expands {
		size = min(size*deflateRatio, b.MaxBody-b.holds)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = protocol.Errorf(http.StatusRequestTimeout, "the body came too slowly")
	} else if full := b.hold(size); full != nil {
		err = full
	}
	return n, err
}
