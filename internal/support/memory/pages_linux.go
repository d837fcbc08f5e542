package memory

import (
	"syscall"
	"unsafe"
)

// preferHugePages spares most page faults and TLB misses where the system leaves it to programs.
// It is only advice, so a refusal changes nothing.
func preferHugePages(block []byte) {
	const huge = 2 << 20
	if skip := -int(uintptr(unsafe.Pointer(&block[0]))) & (huge - 1); len(block) >= skip+huge {
		_ = syscall.Madvise(block[skip:][:(len(block)-skip)&-huge], syscall.MADV_HUGEPAGE)
	}
}

func canMap(size int) bool {
	block, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	return err == nil && syscall.Munmap(block) == nil
}
