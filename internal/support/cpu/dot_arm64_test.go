package cpu

import (
	"runtime"
	"testing"

	"golang.org/x/sys/cpu"
)

func TestDotProductAgreesWithXSys(t *testing.T) {
	if runtime.GOOS == "linux" && HasDotProduct() != cpu.ARM64.HasASIMDDP {
		t.Errorf("HasDotProduct is %v", HasDotProduct())
	}
}
