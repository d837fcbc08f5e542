// Package numeric holds the functions of the library that need gonum. They work in float64.
package numeric

import "github.com/smelt/smelt/internal/support/library"

// Lookup returns the function of this package that has the given name.
func Lookup(name string) (library.Func, bool) {
	f, ok := map[string]library.Func{"Fourier": Fourier, "Determinants": Determinants, "Inverses": Inverses}[name]
	return f, ok
}
