package vector

import (
	"github.com/smelt/smelt/codegen/internal/mach"
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
)

// Six rows of two vectors fill AVX2's registers, and six of four nearly fill AVX-512's. A tile that
// is one vector wide needs eight rows to cover the latency of an FMA.
const maxTileRows, maxThinRows = 6, 8

// A contraction is a kernel.Contract with its addresses and strides in bytes.
type contraction struct {
	*selector
	multiplier
	kind                       mach.Kind // of the sums, and of what one step takes of each row and column
	perPanel                   int       // vectors
	c, a, b                    poly
	cRow, aRow, bPanel, bDepth poly
	panels, depth, resume      mach.Value // depth counts steps

	prefetches bool
	leap       poly // from the end of B to the start of the next Contract's
}

// contract goes through the panels in the widest groups whose tile holds as many rows as there
// are, or maxTileRows: a product of few rows needs more columns to keep the FMA units busy.
func (s *selector) contract(c *kernel.Contract) {
	sum, operand, _ := c.Types()
	bytes := func(e dim.Expr, t dtype.Type) poly { return s.compact(s.eval(e)).times(t.Size()) }
	at := func(a kernel.Address, t dtype.Type) poly { return s.compact(s.pointer(a.Buffer, a.Offset, t.Size())) }
	p := &contraction{
		selector: s, multiplier: s.multiplier(c), kind: kindOf(sum), perPanel: kernel.Panel * sum.Size() / s.Width,
		c: at(c.C, sum), a: at(c.A, operand), b: at(c.B, operand),
		cRow: bytes(c.CRow, sum), aRow: bytes(c.ARow, operand), bPanel: bytes(c.BPanel, operand), bDepth: bytes(c.BDepth, operand),
		depth: s.FloorDiv(s.word(c.Depth), s.Int(int64(sum.Size()/operand.Size())), true), resume: s.word(c.Resume), panels: s.word(c.Panels),
	}
	p.planPrefetch(c)

	// Only the tiles that some sizes can come to are made.
	fewest, most := c.Rows.Bounds()
	fewest = max(fewest, 1)
	whole, half := c.Panels, dim.Expr{}
	if p.perPanel > 1 {
		whole, half = c.Panels.Sub(c.Half), c.Half
	}
	_, mostPanels := whole.Bounds()
	if half != (dim.Expr{}) {
		s.If(mach.NotEqual, s.word(half), s.Int(0), func() { p.share(s.eval(whole), p.perPanel/2, s.word(c.Rows), fewest, most) }, nil)
	}
	rows, done := s.word(c.Rows), s.Int(0)
	for group := 4; group > 0 && fewest <= most; group /= 2 {
		vectors := group * p.perPanel
		height := p.tileRows(vectors)
		once := group > 1 && height < maxTileRows
		if mostPanels < int64(group) || once && fewest > int64(height) {
			continue
		}
		limit := s.WordN(mach.Sub, s.word(whole), group-1)
		if once {
			limit = s.Word(mach.Mul, limit, s.WordN(mach.Lt, rows, height+1))
		}
		done = s.For(done, limit, group, func(panel mach.Value) {
			if once {
				p.columns(s.poly(panel), vectors, rows, s.Int(1), int(min(fewest, int64(height))), int(min(int64(height), most)), false)
			} else {
				p.share(s.poly(panel), vectors, rows, fewest, most)
			}
		})
		if n, known := whole.Const(); known && n%int64(group) == 0 {
			if fewest = int64(height) + 1; !once {
				break
			}
		}
	}
}

// tileRows returns how many rows of sums find registers, beside the operands of one step.
func (p *contraction) tileRows(vectors int) int {
	rows := maxTileRows
	if _, known := p.aRow.constant(); known && vectors == 1 { // else each row takes a register for its address
		rows = maxThinRows
	}
	free := len(p.Registers[mach.Vector]) - 1 - p.temporaries
	if p.bias != 0 {
		free -= vectors + 1
	}
	for rows > 0 && (rows*vectors+min(rows, vectors) > free || p.byLane != 0 && rows*vectors+rows > free) {
		rows--
	}
	return rows
}

// share computes some vectors of columns, in as few tiles as hold the rows.
func (p *contraction) share(panel poly, vectors int, rows mach.Value, fewest, most int64) {
	height := p.tileRows(vectors)
	tiles := p.FloorDiv(p.WordN(mach.Add, rows, height-1), p.Int(int64(height)), true)
	shared := p.bias != 0 && most > int64(height)
	if shared {
		b := p.compact(p.b.add(p.product(panel, p.bPanel), 1))
		for v, excess := range p.accumulate(nil, true, poly{}, b, panel, vectors, p.Int(0), p.Int(1)) {
			p.Write(p.kind, p.Width, p.Stage(v, p.Width), excess, 0)
		}
	}
	// Even shares of more rows than a tile holds are at least half as high.
	p.columns(panel, vectors, rows, tiles, int(min(fewest, int64(height+1)/2)), int(min(int64(height), most)), shared)
}

// columns shares the rows evenly among the tiles, so that none is much lower than the others.
func (p *contraction) columns(panel poly, vectors int, rows, tiles mach.Value, lowest, highest int, sharedExcess bool) {
	var row poly
	done := p.Int(0)
	for height := highest; height >= lowest; height-- {
		first := p.poly(done)
		high := p.Word(mach.Min, tiles, p.Word(mach.Sub, rows, p.WordN(mach.Mul, tiles, height-1)))
		done = p.For(done, high, 1, func(tile mach.Value) {
			p.tile(p.compact(row.add(p.poly(tile).add(first, -1), int64(height))), height, panel, vectors, tile, tiles, sharedExcess)
		})
		row = p.compact(row.add(p.poly(done).add(first, -1), int64(height)))
	}
}

// tile computes the sums of some rows and panels in registers. It is the nth of the tiles that
// share those panels. The excess, which is the products of the bias, is the same for them all, and
// with sharedExcess it lies in the frame.
func (p *contraction) tile(row poly, rows int, panel poly, vectors int, n, tiles mach.Value, sharedExcess bool) {
	c := p.compact(p.c.add(p.product(row, p.cRow), 1).add(panel, int64(kernel.Panel*p.kind.Size())))
	a := p.compact(p.a.add(p.product(row, p.aRow), 1))
	b := p.compact(p.b.add(p.product(panel, p.bPanel), 1))
	sums := make([]mach.Value, rows*vectors)
	eachSum := func(f func(sum mach.Value, at mach.Address)) {
		for r := range rows {
			at := p.address(c.add(p.cRow, int64(r)))
			for v, sum := range sums[r*vectors:][:vectors] {
				f(sum, at.Plus(v*p.Width))
			}
		}
	}
	for i := range sums {
		sums[i] = p.Declare(p.kind)
	}
	p.If(mach.Equal, p.resume, p.Int(0), func() {
		for _, sum := range sums {
			p.Copy(sum, p.Lanes(p.kind, 0))
		}
	}, func() {
		eachSum(func(sum mach.Value, at mach.Address) { p.Set(sum, p.Read(mach.Load, p.kind, p.Width, at, 0)) })
	})
	excess := p.accumulate(sums, p.bias != 0 && !sharedExcess, a, b, panel, vectors, n, tiles)
	if sharedExcess {
		for v := range vectors {
			excess = append(excess, p.Read(mach.Load, p.kind, p.Width, p.Stage(v, p.Width), 0))
		}
	}
	if len(excess) > 0 {
		for i, sum := range sums {
			p.Set(sum, p.Op(mach.Sub, p.kind, sum, excess[i%vectors]))
		}
	}
	eachSum(func(sum mach.Value, at mach.Address) { p.Write(p.kind, p.Width, at, sum, 0) })
}

// accumulate adds the products of the whole depth to sums. If asked, it also returns their excess.
func (p *contraction) accumulate(sums []mach.Value, withExcess bool, a, b, panel poly, vectors int, n, tiles mach.Value) []mach.Value {
	all, rows, panels := sums, len(sums)/vectors, (vectors+p.perPanel-1)/p.perPanel
	if withExcess {
		for range vectors {
			all = append(all, p.Var(p.kind, p.Lanes(p.kind, 0)))
		}
	}

	// The loop's own instructions must fit in the slots that the FMAs leave: on a processor that
	// issues four a cycle, that takes some 24 FMAs a turn.
	unroll := 1
	if p.byLane != 0 {
		unroll = p.Width / p.kind.Size() // a step for each lane
		// Arm's loads have short offsets, and would each need an addition for one far into scratch memory.
		a, b = p.poly(p.value(a)), p.poly(p.value(b))
	} else if rows > maxTileRows/2 && len(sums) <= 12 {
		unroll = 4 / len(p.passes)
	}
	ahead, pace := p.lookAhead(panel, panels, unroll, n, tiles)
	k := p.Int(0)
	for _, steps := range []int{unroll, 1}[:min(unroll, 2)] {
		k = p.For(k, p.WordN(mach.Sub, p.depth, steps-1), steps, func(k mach.Value) {
			if steps == unroll && !pace.is(0) {
				for _, at := range p.addresses(p.compact(ahead.add(p.product(p.poly(k), pace), 1)), p.bPanel, panels) {
					p.Prefetch(at)
				}
			}
			left := p.addresses(a.add(p.poly(k), int64(p.kind.Size())), p.aRow, rows)
			var lanes []mach.Value
			if p.byLane != 0 && steps > 1 {
				for _, at := range left {
					lanes = append(lanes, p.passes[0].left(p.Read(mach.Load, p.kind, p.Width, at, 0)))
				}
			}
			for i := range steps {
				right := p.addresses(b.add(p.product(p.poly(k).plus(i), p.bDepth), 1), p.bPanel, panels)
				if lanes != nil {
					p.laneStep(all, vectors, lanes, i, right)
					continue
				}
				for _, pass := range p.passes {
					p.step(pass, all, vectors, left, i*p.kind.Size(), right)
				}
			}
		})
	}
	return all[len(sums):]
}

func (p *contraction) addresses(first, stride poly, n int) []mach.Address {
	all := make([]mach.Address, n)
	for i := range all {
		all[i] = p.address(first.add(stride, int64(i)))
	}
	return all
}

// step adds the products at one depth. The operand that takes fewer registers stays in them, and
// the other passes through one.
func (p *contraction) step(pass pass, sums []mach.Value, vectors int, rows []mach.Address, depth int, panels []mach.Address) {
	left, right := make([]mach.Value, len(sums)/vectors), make([]mach.Value, vectors)
	if len(left) > len(rows) {
		left[len(rows)] = p.bias
	}
	for i := range sums {
		r, v := i/vectors, i%vectors
		if vectors > len(left) {
			r, v = i%len(left), i/len(left)
		}
		if right[v] == 0 {
			right[v] = pass.right(p.column(panels, v))
		}
		if left[r] == 0 {
			left[r] = pass.left(p.Read(mach.Splat, p.kind, p.kind.Size(), rows[r].Plus(depth), 0))
		}
		p.Set(sums[r*vectors+v], p.add(left[r], right[v], sums[r*vectors+v]))
	}
}

// laneStep is step where each row has a register with several depths, one in each lane. That spares
// the broadcasts, which on Arm take the same pipes as the products.
func (p *contraction) laneStep(sums []mach.Value, vectors int, rows []mach.Value, lane int, panels []mach.Address) {
	if len(sums) > len(rows)*vectors {
		rows = append(rows, p.bias)
	}
	for v := range vectors {
		right := p.column(panels, v)
		for r, left := range rows {
			p.Set(sums[r*vectors+v], p.OpN(p.byLane, p.kind, lane+1, right, left, sums[r*vectors+v]))
		}
	}
}

// column loads the vth vector of one step of the right operand.
func (p *contraction) column(panels []mach.Address, v int) mach.Value {
	return p.Read(mach.Load, p.kind, p.Width, panels[v/p.perPanel].Plus(v%p.perPanel*p.Width), 0)
}
