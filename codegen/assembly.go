package codegen

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/smelt/smelt/codegen/internal/mach"
	"github.com/smelt/smelt/codegen/internal/vector"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// A dialect is Go's assembly language for one GOARCH.
type dialect struct {
	// entry is the body of the function that Go calls. Like the trampoline of a Module, it is where
	// the goroutine may be preempted, and it owns the frame that the code spills into.
	entry      string
	directives map[int]string // by the bytes that each gives
}

var (
	amd64Dialect = dialect{
		"MOVQ c+0(FP), DI; LEAQ 63(SP), SI; ANDQ $~63, SI",
		map[int]string{8: "QUAD", 4: "LONG", 2: "WORD", 1: "BYTE"},
	}
	arm64Dialect = dialect{"MOVD c+0(FP), R0; ADD $(8+63), RSP, R1; AND $~63, R1", map[int]string{4: "WORD"}}
	dialects     = map[Target]dialect{AVX2: amd64Dialect, AVX512: amd64Dialect, NEON: arm64Dialect}
)

// Assembly returns the code that Compile makes of k for a vector target, on a processor with or
// without a dot product of bytes. It is the Go assembly of a function that takes a pointer to its
// arguments, and needs funcdata.h and textflag.h. Go's assembler lacks or changes some of the
// instructions, so they are given as bytes.
//
// It works on any machine, and gives an errors.ErrUnsupported for a kernel that would run in plain Go.
func Assembly(target Target, dot bool, name string, k *kernel.Kernel) (string, error) {
	t, ok := vectorTargets[target]
	if !ok {
		return "", fmt.Errorf("target %q has no assembly", target)
	}
	t.hasDot = dot
	p, err := vector.Compile(t.here(), k, true)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	d := dialects[target]
	fmt.Fprintf(&text, "TEXT ·%s(SB), 0, $%d-8\n\tNO_LOCAL_POINTERS\n\t%s\n\tCALL %[1]s<>(SB)\n\tRET\n",
		name, (p.Frame+63)&^63+64, strings.ReplaceAll(d.entry, "; ", "\n\t"))
	fmt.Fprintf(&text, "\nTEXT %s<>(SB), NOSPLIT|NOFRAME, $0\n\tPCALIGN $64\n", name)
	lines := append(p.Lines, mach.Line{At: len(p.Code)})
	for i, line := range p.Lines {
		switch data := d.data(p.Code[line.At:lines[i+1].At]); {
		case data == "":
			fmt.Fprintf(&text, "// %s\n", line.Text)
		case strings.HasPrefix(line.Text, ".byte"):
			fmt.Fprintf(&text, "\t%s\n", data)
		default:
			fmt.Fprintf(&text, "\t%-*s // %s\n", 10*len(d.directives), data, line.Text)
		}
	}
	return text.String(), nil
}

func (d dialect) data(code []byte) string {
	var parts []string
	for size := 8; size > 0; size /= 2 {
		for ; d.directives[size] != "" && len(code) >= size; code = code[size:] {
			var word [8]byte
			copy(word[:size], code)
			parts = append(parts, fmt.Sprintf("%s $0x%0*x", d.directives[size], 2*size, binary.LittleEndian.Uint64(word[:])))
		}
	}
	return strings.Join(parts, "; ")
}
