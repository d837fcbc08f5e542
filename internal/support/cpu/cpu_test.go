package cpu

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/cpu"
)

func TestAgreesWithXSys(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		if HasAVX2() || HasAVX512() {
			t.Fatalf("found x86 features on %s", runtime.GOARCH)
		}
		return
	}
	x := cpu.X86
	if want := x.HasAVX2 && x.HasFMA; HasAVX2() != want {
		t.Errorf("HasAVX2 is %v, want %v", HasAVX2(), want)
	}
	hidden := strings.Contains(os.Getenv("GODEBUG"), "cpu.avx512dq=off") // by scripts/under-bochs
	want := x.HasAVX512F && x.HasAVX512BW && (x.HasAVX512DQ || hidden) && x.HasAVX512VL
	if HasAVX512() != want && runtime.GOOS != "darwin" {
		t.Errorf("HasAVX512 is %v, want %v", HasAVX512(), want)
	}
}
