package cudasrc

import (
	"fmt"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

type printer struct {
	text    strings.Builder
	depth   int
	types   map[int]dtype.Type    // that each buffer is declared with
	changed map[kernel.Reg]bool   // the accumulators
	dealt   map[*kernel.Loop]bool // the loops whose iterations go to different teams
	team    string                // the one that runs the code at hand
	teams   int                   // how many have been split off
	pending uses                  // the accesses since the last barrier
	runs    []*run                // those that have been printed
	byFours dim.Expr              // within a loop by fours, its variable, which stands at the first of them
}

func (p *printer) line(format string, args ...any) {
	fmt.Fprintf(&p.text, "%s%s\n", strings.Repeat("  ", p.depth), fmt.Sprintf(format, args...))
}

func (p *printer) open(format string, args ...any) {
	p.line(format+" {", args...)
	p.depth++
}

func (p *printer) close() {
	p.depth--
	p.line("}")
}

func (p *printer) openLoop(loop *kernel.Loop) {
	v := variable(loop.Var)
	p.open("for (idx %s = %s; %s < %s; %s++)", v, p.index(loop.From), v, p.index(loop.To), v)
}

func (p *printer) statements(body []kernel.Stmt) {
	for _, s := range body {
		p.statement(s)
	}
}

// statement prints what one thread does for s, which holds no vector loop.
func (p *printer) statement(s kernel.Stmt) {
	switch s := s.(type) {
	case *kernel.Loop:
		p.openLoop(s)
		p.statements(s.Body)
		p.close()
	case *kernel.Let:
		p.line("const idx %s = %s;", variable(s.Var), p.index(s.Value))
	case *kernel.Compute:
		if s.Leaf == point.Const {
			p.assign(s.Dst, literal(s.Dst.Type, s.Bits))
		} else {
			p.assign(s.Dst, apply(s.Leaf, s.Dst.Type, s.Args...))
		}
	case *kernel.Index:
		p.assign(s.Dst, p.index(s.Value))
	case *kernel.Load:
		p.load(s)
	case *kernel.Store:
		p.store(s)
	case *kernel.Lookup:
		p.line("idx %s;", variable(s.Var))
		p.line("if (!%s) continue;", p.lookup(*s))
	case *kernel.Accumulate:
		p.line("%v = %s;", s.Acc, apply(s.Leaf, s.Acc.Type, s.Acc, s.Src))
	case *kernel.Fold:
		t := typeName(s.Acc.Type)
		combined := fmt.Sprintf(form(s.Leaf, s.Acc.Type), "a", "b")
		p.assign(s.Dst, fmt.Sprintf("%s.fold(%v, [](%s a, %s b) -> %s { return %s; })", p.team, s.Acc, t, t, t, combined))
	case *kernel.Routine:
		p.routine(s)
	default:
		panic(fmt.Sprintf("a GPU has no %T", s))
	}
}

func (p *printer) assign(r kernel.Reg, value string) {
	qualifier := "const "
	if p.changed[r] {
		qualifier = ""
	}
	p.line("%s%s %v = %s;", qualifier, typeName(r.Type), r, value)
}

func (p *printer) guards(s *kernel.Load) string {
	var guards []string
	for _, g := range s.Guards {
		guards = append(guards, fmt.Sprintf("within(%s, %s)", p.index(g.Index), p.index(g.Extent)))
	}
	return strings.Join(guards, " && ")
}

func (p *printer) load(s *kernel.Load) {
	var guards []string
	if len(s.Guards) > 0 {
		guards = []string{p.guards(s)}
	}
	value, otherwise := p.element(s.From.Address, s.Dst.Type), typeName(s.Dst.Type)+"{}"
	if len(guards) > 0 {
		otherwise = s.Else.String()
	}
	switch {
	case len(s.From.Lookups) > 0:
		p.line("%s %v = %s;", typeName(s.Dst.Type), s.Dst, otherwise)
		p.line("if (%s) %v = %s;", p.lookups(guards, s.From), s.Dst, value)
	case len(guards) > 0:
		p.assign(s.Dst, fmt.Sprintf("%s ? %s : %s", guards[0], value, otherwise))
	default:
		p.assign(s.Dst, value)
	}
}

func (p *printer) store(s *kernel.Store) {
	condition := ""
	if len(s.To.Lookups) > 0 {
		condition = "if (" + p.lookups(nil, s.To) + ") "
	}
	p.line("%s%s = %v;", condition, p.element(s.To.Address, s.Src.Type), s.Src)
}

// lookups returns the inside of an if that declares and sets the variables of a's lookups.
func (p *printer) lookups(conditions []string, a kernel.Access) string {
	var names []string
	for _, l := range a.Lookups {
		names = append(names, variable(l.Var))
		conditions = append(conditions, p.lookup(l))
	}
	return fmt.Sprintf("idx %s; %s", strings.Join(names, ", "), strings.Join(conditions, " && "))
}

func (p *printer) lookup(l kernel.Lookup) string {
	return fmt.Sprintf("lookup(%s, %v, %s, %d, fault, launch)", variable(l.Var), l.From, p.index(l.Extent), l.Site)
}

func (p *printer) element(a kernel.Address, t dtype.Type) string {
	base := fmt.Sprintf("b%d", a.Buffer)
	if a.Buffer == kernel.Scratch {
		base = fmt.Sprintf("((%s*)scratch)", typeName(t))
	} else if p.types[a.Buffer] != t {
		base = fmt.Sprintf("((%s*)%s)", typeName(t), base)
	}
	return fmt.Sprintf("%s[%s]", base, p.index(a.Offset))
}
