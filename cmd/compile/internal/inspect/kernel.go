package inspect

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/smelt/smelt/codegen"
	"github.com/smelt/smelt/codegen/cudasrc"
	"github.com/smelt/smelt/codegen/gosource"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/report"
)

// The languages in which a kernel can be shown.
const (
	IR       = "ir"
	Go       = "go"
	CUDA     = "cuda"
	Assembly = "asm"
)

// resolve does so only for "auto": code for another processor can be shown, though it cannot be run.
func resolve(name string) codegen.Target {
	target, _ := codegen.Resolve(name)
	return cmp.Or(target, codegen.Target(name))
}

func (s Subject) target() codegen.Target { return resolve(s.Settings.Target) }

// Languages lists those in which a target's kernels can be shown. The last is nearest to what it runs.
func Languages(target string) []string {
	if vector, _ := resolve(target).IsVector(); vector {
		return []string{IR, Go, Assembly}
	} else if target == settings.CUDA {
		return []string{IR, CUDA}
	}
	return []string{IR, Go}
}

func (s Subject) describe(p *plan.Program) (*report.Report, error) {
	if s.Settings.Target == settings.CUDA {
		return report.OnGPU(p), nil
	}
	if _, err := codegen.Resolve(s.Settings.Target); err == nil {
		module, err := codegen.Compile(s.target(), p.Kernels)
		if err != nil {
			return nil, err
		}
		defer module.Close()
		return report.New(p, module.Fallback), nil
	}
	fallbacks := make([]string, len(p.Kernels))
	for i, k := range p.Kernels {
		if _, err := s.assembly(k); err != nil && slices.Contains(Languages(s.Settings.Target), Assembly) {
			fallbacks[i] = err.Error()
		}
	}
	return report.New(p, func(i int) string { return fallbacks[i] }), nil
}

// assembly keeps what an emitted package has only as comments: the instructions and their labels.
func (s Subject) assembly(k *kernel.Kernel) (string, error) {
	_, hasDot := s.target().IsVector()
	emitted, err := codegen.Assembly(s.target(), hasDot, "k", k)
	var text strings.Builder
	for line := range strings.Lines(emitted) {
		if bytes, instruction, ok := strings.Cut(line, "// "); ok && bytes == "" {
			text.WriteString(instruction)
		} else if ok {
			text.WriteString("    " + instruction)
		}
	}
	return text.String(), err
}

// code returns the kernel of some launches in each language that it has. A library call has none.
func (s Subject) code(p *plan.Program, launches []report.Kernel) (map[string]string, error) {
	code := map[string]string{}
	var steps []*plan.Launch
	for _, k := range launches {
		if launch, ok := k.Step.(*plan.Launch); ok {
			steps = append(steps, launch)
		}
	}
	if steps == nil {
		return code, nil
	}
	k := p.Kernels[steps[0].Kernel]
	code[IR] = k.String()
	if s.Settings.Target == settings.CUDA {
		code[CUDA] = cudasrc.Print(k, launches[0].Name, strings.Join(launches[0].Expression, "\n")).Source()
		return code, nil
	}
	if assembly, err := s.assembly(k); err == nil { // or else Fallback says why not
		code[Assembly] = assembly
	}
	var err error
	code[Go], err = gosource.Kernel(p, steps)
	return code, err
}

// Kernel is a kernel with all its launches.
type Kernel struct {
	Name     string            `json:"name"`
	Launches []report.Kernel   `json:"launches"`
	Code     map[string]string `json:"code"` // by language

	only, runs string // languages
}

// Kernel shows the kernel or library function of a name. If only is a language, its text is only that code.
func (s Subject) Kernel(name, only string) (View, error) {
	p, err := s.program()
	if err != nil {
		return View{}, err
	}
	r, err := s.describe(p)
	if err != nil {
		return View{}, err
	}
	k := &Kernel{Name: name, Launches: r.Launches(name), only: only}
	if k.Launches == nil {
		return View{}, fmt.Errorf("there is no kernel %q; the model has %s", name, cmp.Or(strings.Join(r.Names(), ", "), "none"))
	}
	if k.Code, err = s.code(p, k.Launches); err != nil {
		return View{}, err
	}
	if only != "" && k.Code[only] == "" {
		return View{}, fmt.Errorf("%s has no %s: %s", name, only, cmp.Or(k.Launches[0].Fallback, "it is a function of the library"))
	} else if only != "" {
		k.Code = map[string]string{only: k.Code[only]}
	}
	for _, language := range Languages(s.Settings.Target) {
		if k.Code[language] != "" {
			k.runs = language
		}
	}
	return View{Data: k, Diagram: report.DrawGraph(report.Body(k.Launches[0].Step.Source())), Caption: name}, nil
}

// Print writes what k computes, its kernel IR and the code that the target runs.
func (k *Kernel) Print(w io.Writer) {
	if k.only != "" {
		fmt.Fprint(w, k.Code[k.only])
		return
	}
	report.PrintLaunches(w, k.Launches)
	if k.runs != "" {
		fmt.Fprintf(w, "\n--- %s\n%s\n--- %s\n%s", IR, k.Code[IR], k.runs, k.Code[k.runs])
	}
}
