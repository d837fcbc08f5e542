//go:build !arm64

package cpu

func detectDotProduct() (bytes, bf16 bool) { return false, false }
