package gosource

import (
	"fmt"
	"go/format"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/report"
)

// origins names up to most of the ONNX nodes behind n.
func origins(n *graph.Node, most int) string {
	switch all := n.Origins; {
	case len(all) == 0:
		return graph.Name(n.Op)
	case len(all) > most:
		return fmt.Sprintf("%s and %d more", list(all[:most]), len(all)-most)
	}
	return list(n.Origins)
}

// kernelComment says what a kernel computes in the first of its launches, and where that came from.
func kernelComment(name string, launches []*plan.Launch) string {
	n, text := launches[0].Node, "// "+name+" computes\n//\n"
	for _, formula := range report.Expression(n) {
		text += comment("\t", formula)
	}
	from := "for " + origins(n, 24)
	if len(launches) > 1 {
		from += fmt.Sprintf(". The plan launches it in %d places", len(launches))
	}
	return text + "//\n" + comment(" ", from+".")
}

// Kernel returns the Go function that an emitted package has for the kernel of some launches.
func Kernel(p *plan.Program, launches []*plan.Launch) (string, error) {
	formatted, err := format.Source([]byte(kernelFunction(p, launches)))
	return string(formatted), err
}

func kernelFunction(p *plan.Program, launches []*plan.Launch) string {
	first := launches[0]
	name, k := fmt.Sprint("kernel", first.Kernel), p.Kernels[first.Kernel]
	return kernelComment(name, launches) + printKernel(name, k, k.Buffers-first.Writes)
}
