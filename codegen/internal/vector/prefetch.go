package vector

import (
	"github.com/smelt/smelt/codegen/internal/mach"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// Packed weights come from memory, and the first tile that uses a panel would wait for it. So the
// tiles of one group of panels share the fetching of the next, which is worth 10 to 20% of a
// network's time on Zen 3. A wrong guess costs only bandwidth.

const (
	cacheLine = 64
	// Weights that every task uses stay in the second cache if they are smaller than this.
	cached = 128 << 10
)

// planPrefetch guesses where the weights of the next Contract start: at the next turn of the
// innermost loop that has one, or else, in the next task, where these end.
func (p *contraction) planPrefetch(c *kernel.Contract) {
	whole := p.product(p.poly(p.panels), p.bPanel)
	_, shared := c.B.Offset.Const()
	size, known := whole.constant()
	p.prefetches = c.B.Buffer != kernel.Scratch && p.bDepth.is(int64(p.perPanel*p.Width)) && !(shared && known && size < cached)
	if !p.prefetches {
		return
	}
	step := whole
	for _, l := range p.scalarLoops {
		stride, _ := p.strideIn(c.B.Offset, l.Var, noBlock)
		if stride = stride.times(c.Type.Size()); !stride.is(0) {
			at := p.eval(l.Var)
			outer := step.add(p.product(at.add(p.eval(l.From), -1), stride), -1)
			step = p.either(p.Word(mach.Eq, p.value(at.plus(1)), p.word(l.To)), outer, stride)
		}
	}
	p.leap = step.add(whole, -1)
}

// either returns yes if the Word holds is 1, and no if it is 0.
func (s *selector) either(holds mach.Value, yes, no poly) poly {
	return s.compact(no.add(s.product(s.poly(holds), s.compact(yes.add(no, -1))), 1))
}

// lookAhead returns where in the first of the next panels the nth of the tiles prefetches at depth 0, and how
// many bytes further on at each next, or 0 for not at all. In each turn of its loop it asks for one line of
// each panel, since panels lie apart when a Contract has only a block of their depth.
func (p *contraction) lookAhead(panel poly, panels, unroll int, n, tiles mach.Value) (ahead, pace poly) {
	if !p.prefetches || tiles == p.Int(1) {
		return ahead, pace
	}
	next := panel.plus(panels)
	ahead = p.b.add(p.product(next, p.bPanel), 1).add(p.either(p.Word(mach.Eq, p.value(next), p.panels), p.leap, poly{}), 1)
	share := p.FloorDiv(p.WordN(mach.Add, tiles, p.perPanel*p.Width-1), tiles, true)
	pace = p.poly(p.WordN(mach.Min, share, cacheLine/unroll))
	return p.compact(ahead.add(p.product(p.poly(n), p.product(pace, p.poly(p.depth))), 1)), pace
}

func (s *selector) prefetch(p *kernel.Prefetch) {
	fetch, at := s.Prefetch, s.locate(kernel.Access{Address: p.From}, p.Type)
	if p.Once {
		fetch = s.PrefetchOnce
	}
	for offset := 0; offset < p.Count*p.Type.Size(); offset += cacheLine {
		fetch(at.Plus(offset))
	}
}
