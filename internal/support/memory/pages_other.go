//go:build !linux

package memory

func preferHugePages([]byte) {}

func dropPages([]byte) {}

func canMap(int) bool { return true }
