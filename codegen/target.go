package codegen

import (
	"fmt"
	"runtime"

	"github.com/smelt/smelt/codegen/internal/amd64"
	"github.com/smelt/smelt/codegen/internal/arm64"
	"github.com/smelt/smelt/codegen/internal/execmem"
	"github.com/smelt/smelt/codegen/internal/mach"
	"github.com/smelt/smelt/internal/support/cpu"
)

// Target names a way to run kernels on the CPU.
type Target string

const (
	Auto     Target = "auto"     // the best of the others that this machine runs
	AVX2     Target = "avx2"     // x86-64 machine code for AVX2, FMA and F16C
	AVX512   Target = "avx512"   // x86-64 machine code for AVX-512 F, BW, DQ and VL
	NEON     Target = "neon"     // arm64 machine code
	Portable Target = "portable" // plain Go, on any machine
)

// A vectorTarget has a second ISA for the processors that have a dot product of bytes, and may have a
// third for those that have one of bfloat16 as well.
type vectorTarget struct {
	runs      func() bool
	hasDot    bool
	base, dot func() *mach.ISA
	hasPairs  bool
	pairs     func() *mach.ISA
}

var vectorTargets = map[Target]vectorTarget{
	AVX2:   {cpu.HasAVX2, cpu.HasAVXVNNI(), amd64.AVX2, amd64.AVX2VNNI, false, nil},
	AVX512: {cpu.HasAVX512, cpu.HasAVX512VNNI(), amd64.AVX512, amd64.AVX512VNNI, cpu.HasAVX512BF16(), amd64.AVX512BF16},
	NEON:   {func() bool { return runtime.GOARCH == "arm64" }, cpu.HasDotProduct(), arm64.NEON, arm64.NEONDot, cpu.HasBFDOT(), arm64.NEONBF16},
}

func (t vectorTarget) here() *mach.ISA {
	if t.hasDot && t.hasPairs {
		return t.pairs()
	} else if t.hasDot {
		return t.dot()
	}
	return t.base()
}

// IsVector reports whether t is a target of machine code, and if so, whether this machine has its
// dot product of bytes.
func (t Target) IsVector() (vector, hasDot bool) {
	v, vector := vectorTargets[t]
	return vector, vector && v.hasDot
}

// Executable returns why this process may not run generated code, or nil if it may.
func Executable() error {
	region, err := execmem.Load([][]byte{{0}})
	if err != nil {
		return err
	}
	return region.Close()
}

// Resolve returns the target that name stands for on this machine. It is never Auto.
func Resolve(name string) (Target, error) {
	t := Target(name)
	switch v, isVector := vectorTargets[t]; {
	case t == Auto:
		for _, t := range []Target{AVX512, AVX2, NEON} {
			if vectorTargets[t].runs() {
				return t, nil
			}
		}
		return Portable, nil
	case isVector && !v.runs():
		return "", fmt.Errorf("this CPU lacks the instructions of target %q; use %q", name, Auto)
	case isVector || t == Portable:
		return t, nil
	}
	return "", fmt.Errorf("target %q is not known", name)
}
