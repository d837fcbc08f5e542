//go:build !linux

package memory

func preferHugePages([]byte) {}

func canMap(int) bool { return true }
