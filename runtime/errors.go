package runtime

import (
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/runner"
)

// The kinds of error, for errors.Is. A run that was stopped fails with the error of its context, or
// with ErrClosed, and has none of these.
var (
	// ErrInput means that a run's inputs are missing, or have a type, shape or contents that the
	// model does not take. A server would answer 400.
	ErrInput = fault.ErrInput
	// ErrLimit means that the work needs more than a limit allows, or than the machine has. A server
	// would answer 413.
	ErrLimit = fault.ErrLimit
	// ErrModel means that the model is damaged or not valid, or uses what smelt does not support.
	ErrModel = fault.ErrModel
	// ErrInternal means that smelt or the GPU has failed, or that a mapped file has changed. A server
	// would answer 500.
	ErrInternal = fault.ErrInternal
)

// ErrClosed is the result of a run that Close has stopped, or that starts after it.
var ErrClosed = fault.ErrClosed

// ErrInUse is the result of a run on a Session or a Stream that another goroutine is running.
var ErrInUse = runner.ErrInUse

// Error is what errors.As finds in an error that has a kind. Its field Kind is ErrInput, ErrLimit,
// ErrModel or ErrInternal, Input names the input that is to blame if that is known, and Err is the cause.
type Error = fault.Error
