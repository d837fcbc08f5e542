//go:build !linux && !darwin

package fence

const Guards = false

// Block returns n bytes. Nothing guards them here.
func Block(n int, _ bool) (memory []byte, release func()) { return make([]byte, n+64)[:n], func() {} }
