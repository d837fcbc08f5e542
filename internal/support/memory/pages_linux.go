package memory

import (
	"syscall"
	"unsafe"
)

// preferHugePages spares most page faults and TLB misses where the system leaves it to programs.
func preferHugePages(block []byte) { advise(block, hugePage, syscall.MADV_HUGEPAGE) }

func dropPages(block []byte) { advise(block, syscall.Getpagesize(), syscall.MADV_DONTNEED) }

// advise covers the whole pages within block. It is only advice, so a refusal changes nothing.
func advise(block []byte, page, advice int) {
	if skip := -int(uintptr(unsafe.Pointer(&block[0]))) & (page - 1); len(block) >= skip+page {
		_ = syscall.Madvise(block[skip:][:(len(block)-skip)&-page], advice)
	}
}

func canMap(size int) bool {
	block, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	return err == nil && syscall.Munmap(block) == nil
}
