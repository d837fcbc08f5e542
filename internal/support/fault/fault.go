// Package fault sorts errors by whose they are to mend, and keeps a mistake of smelt's own from
// ending the program that it runs in.
//
// It imports only the standard library, since emitted packages carry a copy of its source.
package fault

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"slices"
)

// The kinds of error.
var (
	ErrInput    = errors.New("the inputs do not suit the model")
	ErrLimit    = errors.New("the work is past a limit")
	ErrModel    = errors.New("the model is not valid, or not supported")
	ErrInternal = errors.New("smelt has failed, by a bug of its own or since a mapped file has changed") // the fuzz tests look for it
)

// ErrClosed is the result of a run on a model that is closed.
var ErrClosed = errors.New("the model is closed")

// Error is an error of a known kind. Its text is that of Err.
type Error struct {
	Kind  error  // ErrInput, ErrLimit, ErrModel or ErrInternal
	Input string // the name of the input that is to blame, if that is known
	Err   error
}

func (e *Error) Error() string { return e.Err.Error() }

// Unwrap lets errors.Is find both the kind and the cause.
func (e *Error) Unwrap() []error { return []error{e.Kind, e.Err} }

// Errorf returns an error of a kind.
func Errorf(kind error, format string, args ...any) error {
	return &Error{Kind: kind, Err: fmt.Errorf(format, args...)}
}

// Input returns an ErrInput that blames the named input. The format completes a sentence about it.
func Input(name, format string, args ...any) error {
	return &Error{ErrInput, name, fmt.Errorf("input %q %w", name, fmt.Errorf(format, args...))}
}

// Default gives err a kind, unless it has one, is nil, only says that the work was stopped, or is the file system's.
func Default(kind, err error) error {
	if err == nil {
		return nil
	}
	sorted := []error{ErrInput, ErrLimit, ErrModel, ErrInternal, ErrClosed, context.Canceled, context.DeadlineExceeded}
	if slices.ContainsFunc(sorted, func(known error) bool { return errors.Is(err, known) }) ||
		errors.As(err, new(*fs.PathError)) || errors.As(err, new(*os.LinkError)) {
		return err
	}
	return &Error{Kind: kind, Err: err}
}

// Contain turns a panic, or a touch of inaccessible memory, into *err. That is an ErrInternal,
// unless the panic is with an *Error:
//
//	defer fault.Contain(&err, debug.SetPanicOnFault(true))
func Contain(err *error, before bool) {
	debug.SetPanicOnFault(before)
	switch cause := recover().(type) {
	case nil:
	case *Error:
		*err = cause
	default:
		*err = Internal(fmt.Errorf("%v\n%s", cause, debug.Stack()))
	}
}

// Internal returns cause as an ErrInternal, and says in its text that it is one.
func Internal(cause error) error { return Errorf(ErrInternal, "%v: %w", ErrInternal, cause) }
