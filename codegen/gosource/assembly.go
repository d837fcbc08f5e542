package gosource

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/codegen"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
)

// A vectorTarget is one form in which kernels are emitted as assembly.
type vectorTarget struct {
	target    codegen.Target
	dot       bool   // with a dot product of bytes, which only some kernels use
	condition string // Go that says whether the CPU runs it
}

// architectures lists the targets of each GOARCH, the best last.
var architectures = []struct {
	name    string
	targets []vectorTarget
}{
	{"amd64", []vectorTarget{
		{codegen.AVX2, false, "cpuHasAVX2()"}, {codegen.AVX2, true, "cpuHasAVXVNNI()"},
		{codegen.AVX512, false, "cpuHasAVX512()"}, {codegen.AVX512, true, "cpuHasAVX512VNNI()"},
	}},
	{"arm64", []vectorTarget{{codegen.NEON, false, ""}, {codegen.NEON, true, "cpuHasDotProduct()"}}},
}

const assemblyBuild = "//go:build !purego"

// assemblyFiles adds the kernels that each vector target takes, and the code that picks them.
func (e *emitter) assemblyFiles() {
	for _, arch := range architectures {
		var choices, declarations strings.Builder
		for _, t := range arch.targets {
			suffix := strings.ToUpper(string(t.target))
			if t.dot {
				suffix += "Dot"
			}
			var assembly, uses strings.Builder
			for i, k := range e.Kernels {
				if t.dot && !multipliesBytes(k.Body) {
					continue
				}
				name := fmt.Sprintf("kernel%d%s", i, suffix)
				if text, err := codegen.Assembly(t.target, t.dot, name, k); err == nil {
					fmt.Fprintf(&assembly, "\n// func %s(c *call)\n%s", name, text)
					fmt.Fprintf(&declarations, "\n//go:noescape\nfunc %s(c *call)\n", name)
					fmt.Fprintf(&uses, "kernels[%d] = %s\n", i, name)
				} else if !errors.Is(err, errors.ErrUnsupported) {
					e.err = err
				}
			}
			if assembly.Len() == 0 {
				continue
			}
			e.textFile(fmt.Sprintf("kernels_%s_%s.s", strings.ToLower(suffix), arch.name),
				assemblyBuild+"\n\n#include \"funcdata.h\"\n#include \"textflag.h\"\n"+assembly.String())
			if t.condition == "" {
				choices.WriteString(uses.String())
			} else {
				fmt.Fprintf(&choices, "if %s {\n%s}\n", t.condition, &uses)
			}
		}
		if choices.Len() > 0 {
			e.generated("kernels_"+arch.name+".go", assemblyBuild, "func init() {\n"+choices.String()+"}\n"+declarations.String())
		}
	}
}

func multipliesBytes(body []kernel.Stmt) bool {
	return slices.ContainsFunc(body, func(s kernel.Stmt) bool {
		if loop, ok := s.(*kernel.Loop); ok {
			return multipliesBytes(loop.Body)
		}
		if blocks, ok := s.(*kernel.BlockContract); ok {
			return blocks.Left == dtype.Int8
		}
		c, ok := s.(*kernel.Contract)
		return ok && c.Type == dtype.Uint8
	})
}
