package clock

import (
	"syscall"
	"time"
	"unsafe"
)

var (
	kernel32  = syscall.NewLazyDLL("kernel32.dll")
	counter   = kernel32.NewProc("QueryPerformanceCounter")
	frequency = query(kernel32.NewProc("QueryPerformanceFrequency"))
)

func query(proc *syscall.LazyProc) (n time.Duration) {
	syscall.SyscallN(proc.Addr(), uintptr(unsafe.Pointer(&n))) // neither can fail since Windows XP
	return n
}

func read() time.Duration {
	ticks := query(counter)
	return ticks/frequency*time.Second + ticks%frequency*time.Second/frequency
}
