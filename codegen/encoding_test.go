package codegen

import (
	"bytes"
	"debug/elf"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/smelt/smelt/codegen/internal/mach"
	"github.com/smelt/smelt/codegen/internal/vector"
	"github.com/smelt/smelt/internal/testing/kerneltest"
)

// The GNU assemblers, as Debian names them, and what they must be told.
var assemblers = map[string]struct{ program, preamble string }{
	"amd64": {"x86_64-linux-gnu-as", ".intel_syntax noprefix\n"},
	"arm64": {"aarch64-linux-gnu-as", ".arch armv8.2-a+dotprod+bf16\n"},
}

// TestEncodings has an assembler read the listings, and wants from it the bytes that we made. That
// checks the targets that this machine cannot run, too.
func TestEncodings(t *testing.T) {
	cases := kerneltest.Cases()
	for seed := range 10 {
		cases = append(cases, kerneltest.Random(seed))
	}
	for target, v := range vectorTargets {
		t.Run(string(target), func(t *testing.T) {
			as := assemblers[v.base().Arch]
			if _, err := exec.LookPath(as.program); err != nil {
				t.Skip(err)
			}
			var all mach.Program
			for _, c := range cases {
				appendListing(&all, v.base(), c)
				if isProductOfBytes(c) {
					tuned := *v.dot()
					tuned.BypassesCaches = true
					appendListing(&all, &tuned, c)
				} else if v.pairs != nil && strings.HasPrefix(c.Name, "contract/") && strings.HasSuffix(c.Name, "/bfloat16") {
					appendListing(&all, v.pairs(), c)
				}
			}
			source := bytes.NewBufferString(as.preamble)
			for _, line := range all.Lines {
				source.WriteString(line.Text + "\n")
			}
			want := assemble(t, as.program, source)
			for i, line := range all.Lines[:len(all.Lines)-1] {
				end := all.Lines[i+1].At
				// A reference to a label differs whenever a later instruction does.
				if got := all.Code[line.At:end]; !strings.Contains(line.Text, ".L") && !bytes.HasPrefix(want[line.At:], got) {
					t.Fatalf("%s is % x, want % x", line.Text, got, want[line.At:end])
				}
			}
			if !bytes.Equal(all.Code, want) {
				t.Error("a reference to a label differs")
			}
		})
	}
}

func appendListing(all *mach.Program, isa *mach.ISA, c kerneltest.Case) {
	p, err := vector.Compile(isa, c.Kernel, true)
	if err != nil {
		return
	}
	prefix := ".L" + strconv.Itoa(len(all.Code)) + "_"
	for _, line := range p.Lines {
		all.Lines = append(all.Lines, mach.Line{At: len(all.Code) + line.At, Text: strings.Replace(line.Text, ".L", prefix, 1)})
	}
	all.Code = append(all.Code, p.Code...)
}

func assemble(t *testing.T, program string, source *bytes.Buffer) []byte {
	object := filepath.Join(t.TempDir(), "kernels.o")
	cmd := exec.Command(program, "-o", object)
	cmd.Stdin = source
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%.2000s", err, output)
	}
	file, err := elf.Open(object)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	code, err := file.Section(".text").Data()
	if err != nil {
		t.Fatal(err)
	}
	return code
}
