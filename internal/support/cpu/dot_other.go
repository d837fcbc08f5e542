//go:build !arm64

package cpu

func detectDotProduct() bool { return false }
