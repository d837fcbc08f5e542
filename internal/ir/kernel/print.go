package kernel

import (
	"fmt"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
)

// String prints all of k: kernels that print the same are the same.
func (k *Kernel) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "kernel(%d buffers, %d params) {\n", k.Buffers, k.Params)
	if k.Library != nil {
		fmt.Fprintf(&b, "  or %v\n", k.Library)
	}
	printBody(&b, k.Body, "  ")
	b.WriteString("}\n")
	return b.String()
}

func printBody(b *strings.Builder, body []Stmt, indent string) {
	for _, s := range body {
		b.WriteString(indent)
		switch s := s.(type) {
		case *Loop:
			keyword := "for"
			if s.Vector {
				keyword = "vector for"
			}
			fmt.Fprintf(b, "%s %v in %v .. %v {\n", keyword, s.Var, s.From, s.To)
			printBody(b, s.Body, indent+"  ")
			b.WriteString(indent + "}")
		case *Let:
			fmt.Fprintf(b, "%v = %v", s.Var, s.Value)
		case *Compute:
			if len(s.Args) == 0 {
				fmt.Fprintf(b, "%v %v = %#x", s.Dst, s.Dst.Type, s.Bits)
			} else {
				fmt.Fprintf(b, "%v %v = %v%v", s.Dst, s.Dst.Type, s.Leaf, s.Args)
			}
		case *Index:
			fmt.Fprintf(b, "%v %v = %v", s.Dst, s.Dst.Type, s.Value)
		case *Load:
			fmt.Fprintf(b, "%v %v = %v", s.Dst, s.Dst.Type, s.From)
			if len(s.Guards) > 0 {
				fmt.Fprintf(b, " if %v else %v", s.Guards, s.Else)
			}
		case *Store:
			fmt.Fprintf(b, "%v = %v", s.To, s.Src)
		case *Prefetch:
			fmt.Fprintf(b, "prefetch %d %v at %v, once %v", s.Count, s.Type, s.From, s.Once)
		case *Lookup:
			b.WriteString(s.String())
		case *Accumulate:
			fmt.Fprintf(b, "%v %v= %v", s.Acc, s.Leaf, s.Src)
		case *Fold:
			fmt.Fprintf(b, "%v %v = fold %v %v", s.Dst, s.Dst.Type, s.Leaf, s.Acc)
		case *Routine:
			s.print(b, indent)
		case *BlockContract:
			b.WriteString(s.String())
		case *Contract:
			fmt.Fprintf(b, "contract %v rows %v, panels %v, depth %v, resume %v: %v row %v = %v row %v * %v panel %v depth %v",
				s.Type, s.Rows, s.Panels, s.Depth, s.Resume, s.C, s.CRow, s.A, s.ARow, s.B, s.BPanel, s.BDepth)
			if s.Small {
				b.WriteString(" small")
			}
			if (s.Half != dim.Expr{}) {
				fmt.Fprintf(b, " half %v", s.Half)
			}
		}
		b.WriteByte('\n')
	}
}

func (r Reg) String() string { return fmt.Sprintf("r%d", r.ID) }

func (g Guard) String() string { return fmt.Sprintf("0 <= %v < %v", g.Index, g.Extent) }

func (a Address) String() string {
	if a.Buffer == Scratch {
		return fmt.Sprintf("scratch[%v]", a.Offset)
	}
	return fmt.Sprintf("b%d[%v]", a.Buffer, a.Offset)
}

func (a Access) String() string {
	text := a.Address.String()
	for _, l := range a.Lookups {
		text += " with " + l.String()
	}
	return text
}

func (l Lookup) String() string {
	return fmt.Sprintf("%v = %v below %v at site %d", l.Var, l.From, l.Extent, l.Site)
}
