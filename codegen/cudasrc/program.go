package cudasrc

import (
	"fmt"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/report"
)

// Functions prints the kernels of a program, each under a comment on its first launch.
func Functions(p *plan.Program) []*Function {
	functions := make([]*Function, len(p.Kernels))
	for _, l := range p.Launches() {
		if functions[l.Kernel] == nil {
			name, _ := report.StepName(l)
			functions[l.Kernel] = Print(p.Kernels[l.Kernel], name, describe(l))
		}
	}
	return functions
}

func describe(l *plan.Launch) string {
	var text strings.Builder
	for _, origin := range l.Node.Origins {
		fmt.Fprintln(&text, origin)
	}
	for _, line := range report.Expression(l.Node) {
		fmt.Fprintln(&text, " ", line)
	}
	for n, p := range l.Params {
		fmt.Fprintf(&text, "p%d = %v\n", n, p)
	}
	fmt.Fprintf(&text, "tasks = %v\n", l.Tasks)
	if (l.Scratch != dim.Expr{}) {
		fmt.Fprintf(&text, "scratch_bytes = %v\n", l.Scratch)
	}
	return text.String()
}
