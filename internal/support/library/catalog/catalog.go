// Package catalog finds a library function by name, in whichever package of the library it lies.
package catalog

import (
	"github.com/smelt/smelt/internal/support/library"
	"github.com/smelt/smelt/internal/support/library/numeric"
	"github.com/smelt/smelt/internal/support/library/picture"
)

// packages has the Lookup of each package of the library.
var packages = []func(name string) (library.Func, bool){
	library.Lookup,
	picture.Lookup,
	numeric.Lookup,
}

// Lookup returns the function that a graph.Call names, unless that is a user's.
func Lookup(name string) (library.Func, bool) {
	for _, lookup := range packages {
		if f, ok := lookup(name); ok {
			return f, true
		}
	}
	return nil, false
}
