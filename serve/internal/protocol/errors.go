package protocol

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/smelt/smelt/internal/support/fault"
)

// StatusClientLeft is nginx's status for a request whose client has gone. Only logs and metrics see it.
const StatusClientLeft = 499

// Error is a failure to tell a client of.
type Error struct {
	Status  int // of HTTP, from which gRPC's code follows
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error with the given status.
func Errorf(status int, format string, args ...any) error {
	return &Error{status, fmt.Sprintf(format, args...)}
}

// Invalidf returns the Error of a request that is wrong in itself.
func Invalidf(format string, args ...any) error {
	return Errorf(http.StatusBadRequest, format, args...)
}

// Sort returns what a client is told of err. The details of a fault of our own stay in the log.
func Sort(err error) *Error {
	if sorted, ok := errors.AsType[*Error](err); ok {
		return sorted
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return &Error{http.StatusGatewayTimeout, "the request's deadline has passed"}
	case errors.Is(err, context.Canceled):
		return &Error{StatusClientLeft, "the client has left"}
	case errors.Is(err, fault.ErrInternal):
	case errors.Is(err, fault.ErrClosed):
		return &Error{http.StatusServiceUnavailable, err.Error()}
	case errors.Is(err, fault.ErrLimit):
		return &Error{http.StatusRequestEntityTooLarge, err.Error()}
	default: // a model that is compiled for its inputs may also be wrong only for these
		return &Error{http.StatusBadRequest, err.Error()}
	}
	return &Error{http.StatusInternalServerError, "the server has failed; its log has the cause"}
}
