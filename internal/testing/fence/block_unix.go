//go:build linux || darwin

package fence

import "syscall"

// Guards says whether this system has inaccessible pages to give.
const Guards = true

// Block returns n bytes that start just after an inaccessible page, or end just before one.
func Block(n int, atEnd bool) (memory []byte, release func()) {
	page := syscall.Getpagesize()
	inner := (n + page) / page * page
	all, err := syscall.Mmap(-1, 0, inner+2*page, syscall.PROT_NONE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err == nil {
		err = syscall.Mprotect(all[page:][:inner], syscall.PROT_READ|syscall.PROT_WRITE)
	}
	if err != nil {
		panic(err)
	}
	start := page
	if atEnd {
		start += inner - n
	}
	return all[start:][:n], func() { syscall.Munmap(all) }
}
