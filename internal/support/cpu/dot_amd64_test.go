package cpu

import (
	"testing"

	"golang.org/x/sys/cpu"
)

func TestVNNIAgreesWithXSys(t *testing.T) {
	if HasAVXVNNI() != (HasAVX2() && cpu.X86.HasAVXVNNI) || HasAVX512VNNI() != (HasAVX512() && cpu.X86.HasAVX512VNNI) {
		t.Errorf("HasAVXVNNI is %v, and HasAVX512VNNI is %v", HasAVXVNNI(), HasAVX512VNNI())
	}
}
