// Package library holds the ops that are plain Go rather than kernels: those whose work is not a
// loop nest over elements, such as sorting, or whose values are not bytes, such as strings.
//
// A graph.Call names a function here by its Go name. Emitted packages carry a copy of this source
// and call the functions directly, so it imports only the standard library and its neighbours.
// What needs more goes in a subpackage, and package catalog finds the functions of all of them.
package library

import (
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/value"
)

// Func is a library function. All its parameters are operands. It neither changes nor keeps them,
// and its results share no memory with them. The exception is the items of containers: those never
// change, so containers may share them with each other, though never with a plain tensor.
//
// It reserves memory through env before it allocates, and divides long work with env.Parallel. Its
// results do not depend on the number of threads.
type Func func(env *Env, args []*value.Value) ([]*value.Value, error)

// Adapt makes a Func of a user's function, which has no use for an Env. If that panics, the error says so.
func Adapt(f func(args []*value.Value) ([]*value.Value, error)) Func {
	return func(_ *Env, args []*value.Value) (_ []*value.Value, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fault.Errorf(fault.ErrInternal, "the custom op failed: %v", cause)
			}
		}()
		return f(args)
	}
}

// table lists functions by their Go names. Each file registers its own.
type table map[string]Func

var functions = table{}

func register(t table) {
	for name, f := range t {
		if functions[name] != nil {
			panic("library: " + name + " is registered twice")
		}
		functions[name] = f
	}
}

// Lookup returns the function of this package that has the given name.
func Lookup(name string) (Func, bool) {
	f, ok := functions[name]
	return f, ok
}
