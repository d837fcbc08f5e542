// Package support holds the source of the packages that emitted Go code needs at run time.
//
// Only the emitter imports it, so no other program carries the text.
package support

import "embed"

// Sources has a folder for each of those packages. They import only the standard library and each
// other, but for some of the library's, which import gonum or x/image.
//
//go:embed abi clock cpu dtype fault gemm library memory pool runner scalar sizes standalone value
var Sources embed.FS
