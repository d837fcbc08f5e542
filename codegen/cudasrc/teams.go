package cudasrc

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// uniform prints statements that all members of the team run, with a barrier before each that
// might meet another member's access to the same memory.
func (p *printer) uniform(body []kernel.Stmt) {
	for _, s := range body {
		use := usesOf([]kernel.Stmt{s})
		p.separate(use)
		before := p.pending
		switch loop, isLoop := s.(*kernel.Loop); {
		case isLoop && loop.Vector:
			p.vectorLoop(loop)
		case isLoop && p.dealt[loop]:
			p.dealtLoop(loop)
		case isLoop && (p.needsTeam(loop.Body) || len(use.writes) > 0):
			p.pending = uses{}
			p.openLoop(loop)
			p.uniform(loop.Body)
			p.separate(use) // from the next iteration
			p.close()
			use = p.pending
		case len(use.writes) > 0:
			p.open("if (%s.member == 0)", p.team)
			p.statement(s)
			p.close()
		default:
			p.statement(s)
		}
		// A barrier within a loop does not stand for one after it: the loop may run no times.
		p.pending = before.and(use)
	}
}

// separate puts a barrier between the pending accesses and those of next, if they need one.
func (p *printer) separate(next uses) {
	if p.pending.conflicts(next) {
		p.line("%s.barrier();", p.team)
		p.pending = uses{}
	}
}

// needsTeam reports whether body has work for more than one thread.
func (p *printer) needsTeam(body []kernel.Stmt) (needs bool) {
	walk(body, func(s kernel.Stmt) {
		switch s := s.(type) {
		case *kernel.Loop:
			needs = needs || s.Vector || p.dealt[s]
		case *kernel.Fold:
			needs = true
		}
	})
	return needs
}

// findDealt notes the loops of body whose iterations can go to different teams.
func findDealt(body []kernel.Stmt, dealt map[*kernel.Loop]bool) {
	for _, s := range body {
		if loop, ok := s.(*kernel.Loop); ok && !loop.Vector {
			dealt[loop] = independent(loop)
			findDealt(loop.Body, dealt)
		}
	}
}

// independent reports whether a loop's iterations may run at once: they read nothing that the loop
// writes, carry no accumulator along, and store to places that follow its variable. lower never has
// such a loop store to one place in two iterations.
func independent(loop *kernel.Loop) bool {
	use := usesOf(loop.Body)
	apart := len(use.writes) > 0
	varying, own := []dim.Expr{loop.Var}, map[kernel.Reg]bool{}
	walk(loop.Body, func(s kernel.Stmt) {
		switch s := s.(type) {
		case *kernel.Let:
			if slices.ContainsFunc(varying, s.Value.Uses) {
				varying = append(varying, s.Var)
			}
		case *kernel.Compute:
			own[s.Dst] = true
		case *kernel.Accumulate:
			apart = apart && own[s.Acc]
		case *kernel.Store:
			apart = apart && !use.reads[s.To.Buffer] && len(s.To.Lookups) == 0 && slices.ContainsFunc(varying, s.To.Offset.Uses)
		}
	})
	return apart
}

// dealtLoop splits the team, so that short rows do not leave most of it idle.
func (p *printer) dealtLoop(loop *kernel.Loop) {
	whole, v := p.team, variable(loop.Var)
	p.teams++
	p.team, p.pending = fmt.Sprintf("team%d", p.teams), uses{}
	p.line("const Team %s = %s.split(%s, %s);", p.team, whole, p.index(loop.To.Sub(loop.From)), p.index(turns(loop)))
	p.open("for (idx %s = %s; %s < %s; %s += %s.count)", v, p.plus(loop.From, p.team+".number"), v, p.index(loop.To), v, p.team)
	p.uniform(loop.Body)
	p.close()
	p.team = whole
}

// turns is how many threads the vector loops in the first iteration of a loop can keep busy.
func turns(loop *kernel.Loop) dim.Expr {
	most, first := dim.Expr{}, map[dim.Expr]dim.Expr{}
	walk([]kernel.Stmt{loop}, func(s kernel.Stmt) {
		switch s := s.(type) {
		case *kernel.Let:
			first[s.Var] = s.Value.Substitute(first)
		case *kernel.Loop:
			first[s.Var] = s.From.Substitute(first)
			if n := s.To.Sub(s.From).Substitute(first); s.Vector && goesByFours(s) {
				most = dim.Max(most, n.CeilDiv(dim.Const(4)))
			} else if s.Vector {
				most = dim.Max(most, n)
			}
		}
	})
	return most
}

func (p *printer) vectorLoop(loop *kernel.Loop) {
	if goesByFours(loop) {
		p.loopByFours(loop)
		return
	}
	v := variable(loop.Var)
	p.open("for (idx %s = %s; %s < %s; %s += %s.width)", v, p.plus(loop.From, p.team+".member"), v, p.index(loop.To), v, p.team)
	p.statements(loop.Body)
	p.close()
}
