package cudasrc

import (
	"fmt"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// routineFiles lists what each routine needs besides routines.cuh, in order.
var routineFiles = map[string][]string{
	"gemm":            {"tiles.cuh", "gemm.cuh"},
	"few_rows":        {"few_rows.cuh"},
	"few_rows_across": {"few_rows.cuh"},
	"attention":       {"tiles.cuh", "softmax.cuh", "attention.cuh"},
	"one_query":       {"softmax.cuh", "one_query.cuh"},
	"long_reduction":  {"long_reduction.cuh"},
	"scatter":         {"scatter.cuh"},
}

// routine prints each callback as a lambda, and then the call.
func (p *printer) routine(r *kernel.Routine) {
	var options, args []string
	for _, option := range r.Options {
		options = append(options, fmt.Sprint(option))
	}
	if (r.Parts != dim.Expr{}) {
		args = append(args, fmt.Sprintf("{task, %s, spill, scratch_bytes, arrivals}", p.index(r.Parts)))
	}
	for _, arg := range r.Args {
		args = append(args, p.index(arg))
	}
	for _, c := range r.Callbacks {
		p.callback(c)
		args = append(args, c.Name)
	}
	p.line("::%s<%s>(%s);", r.Name, strings.Join(options, ", "), strings.Join(args, ", "))
}

func (p *printer) callback(c *kernel.Callback) {
	var parameters []string
	for _, v := range c.Vars {
		parameters = append(parameters, "idx "+variable(v))
	}
	if len(c.Takes) > 0 {
		parameters = append(parameters, runType(c.Takes)+" given")
	}
	p.open("const auto %s = [&](%s) INLINE", c.Name, strings.Join(parameters, ", "))
	for i, r := range c.Takes {
		p.assign(r, fmt.Sprintf("given.at[%d]", i))
	}
	p.byRuns(c.Body)
	if len(c.Gives) > 0 {
		p.line("return %s;", runOf(c.Gives))
	}
	p.depth--
	p.line("};")
}

func runType(regs []kernel.Reg) string {
	return fmt.Sprintf("Run<%s, %d>", typeName(regs[0].Type), len(regs))
}

func runOf(regs []kernel.Reg) string {
	names := make([]string, len(regs))
	for i, r := range regs {
		names[i] = r.String()
	}
	return fmt.Sprintf("%s{{%s}}", runType(regs), strings.Join(names, ", "))
}
