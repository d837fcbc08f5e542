package cudasrc

import (
	"fmt"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// goesByFours reports whether a lane should take four neighbouring iterations of a vector loop at
// a time: whether it is straight code whose stores, and some access, are contiguous.
func goesByFours(loop *kernel.Loop) bool {
	some, stored := false, map[int]bool{}
	for _, s := range loop.Body {
		switch s := s.(type) {
		case *kernel.Loop, *kernel.Let:
			return false
		case *kernel.Load:
			if stored[s.From.Buffer] {
				return false
			}
			some = some || len(s.Guards) == 0 && contiguous(s.From, loop)
		case *kernel.Store:
			if !contiguous(s.To, loop) {
				return false
			}
			some, stored[s.To.Buffer] = true, true
		}
	}
	return some
}

func contiguous(a kernel.Access, loop *kernel.Loop) bool {
	stride, _, linear := a.Offset.Linear(loop.Var)
	return linear && stride == dim.One && len(a.Lookups) == 0
}

// loopByFours moves the contiguous loads of a loop's body ahead of it, and the stores behind it.
func (p *printer) loopByFours(loop *kernel.Loop) {
	v := variable(loop.Var)
	p.open("for (idx %s = %s; %s < %s; %s += 4*%s)", v, p.plus(loop.From, "4*"+p.team+".member"), v, p.index(loop.To), v, p.team+".width")
	p.line("const int count = least(%s, 4);", p.index(loop.To.Sub(loop.Var)))
	moved, stores := map[kernel.Stmt]string{}, []string{}
	for _, s := range loop.Body {
		four := fmt.Sprintf("v%d", len(moved))
		switch s := s.(type) {
		case *kernel.Load:
			if len(s.Guards) == 0 && contiguous(s.From, loop) {
				p.line("const auto %s = load_four(&%s, count);", four, p.element(s.From.Address, s.Dst.Type))
				moved[s] = fmt.Sprintf("const %s %v = %s.at[e];", typeName(s.Dst.Type), s.Dst, four)
			}
		case *kernel.Store:
			p.line("Four<%s> %s = {};", typeName(s.Src.Type), four)
			moved[s] = fmt.Sprintf("%s.at[e] = %v;", four, s.Src)
			stores = append(stores, fmt.Sprintf("store_four(&%s, %s, count);", p.element(s.To.Address, s.Src.Type), four))
		}
	}
	p.line("#pragma unroll")
	p.open("for (int e = 0; e < 4; e++)")
	p.line("if (e >= count) break;")
	p.byFours = loop.Var
	for _, s := range loop.Body {
		if text, ok := moved[s]; ok {
			p.line("%s", text)
		} else {
			p.statement(s)
		}
	}
	p.byFours = dim.Expr{}
	p.close()
	for _, store := range stores {
		p.line("%s", store)
	}
	p.close()
}
