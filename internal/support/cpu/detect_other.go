//go:build !amd64

package cpu

func detect() (avx2, avx512 bool) { return false, false }

func detectAMD() bool { return false }

func detectVNNI() (avx, wide, bf16 bool) { return false, false, false }
