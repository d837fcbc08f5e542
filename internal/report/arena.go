package report

import (
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/support/memory"
)

// Arena is where the temporaries of all segments lie, one segment's after another's, and for how long.
type Arena struct {
	Bytes   float64  `json:"bytes"`
	Tenants []Tenant `json:"tenants"`
}

// Tenant is a temporary buffer.
type Tenant struct {
	Type   string  `json:"type"`
	Offset float64 `json:"offset"`
	Bytes  float64 `json:"bytes"`
	First  int     `json:"first"` // the box that writes it first
	Last   int     `json:"last"`  // the box that reads it last
}

// NewArena lays out the temporaries of p, whose diagram d is. It guesses the sizes that symbols lacks.
func NewArena(p *plan.Program, d Diagram, symbols map[dim.Expr]int64) Arena {
	type life struct{ first, last int }
	lives, blocks := map[*plan.Buffer]life{}, []*plan.Block{p.Main}
	touch := func(at int, buffers []*plan.Buffer) {
		for _, b := range buffers {
			if l, seen := lives[b]; seen {
				lives[b] = life{l.first, at}
			} else {
				lives[b] = life{at, at}
			}
		}
	}
	for i, box := range d {
		if box.Step != nil {
			a := anatomyOf(box.Step)
			touch(i, slices.Concat(a.reads, a.writes))
			for _, inner := range a.blocks {
				touch(i, buffersOf(inner.Outputs))
			}
			blocks = append(blocks, a.blocks...)
		}
	}
	touch(len(d)-1, buffersOf(p.Main.Outputs))

	size := func(e dim.Expr) float64 {
		if n, err := e.Eval(symbols); err == nil {
			return float64(n)
		}
		return e.Estimate()
	}
	arena := Arena{Tenants: []Tenant{}}
	for _, block := range blocks {
		for _, segment := range block.Segments {
			offsets := each(segment.Regions, func(region dim.Expr) float64 {
				offset := arena.Bytes
				arena.Bytes += math.Ceil(size(region)/memory.Line) * memory.Line
				return offset
			})
			for _, b := range segment.Buffers {
				if l, used := lives[b]; used && b.Home == plan.Temporary {
					arena.Tenants = append(arena.Tenants, Tenant{b.Type.String(), offsets[b.Place], size(b.Type.Bytes()), l.first, l.last})
				}
			}
		}
	}
	return arena
}
