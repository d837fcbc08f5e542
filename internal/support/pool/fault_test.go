//go:build linux || darwin

package pool

import (
	"strings"
	"syscall"
	"testing"
)

func TestFaultIsAnError(t *testing.T) {
	page, err := syscall.Mmap(-1, 0, 1, syscall.PROT_NONE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Munmap(page)
	p := New(2)
	defer p.Close()
	for tasks := 1; tasks <= 2; tasks++ {
		err := p.NewClient().Run(meet(tasks, func(_, _ int) { page[0] = 1 }), tasks, 1, nil)
		if err == nil || !strings.Contains(err.Error(), "invalid memory address") {
			t.Errorf("%d tasks: got %v", tasks, err)
		}
	}
}
