package vector

import (
	. "github.com/smelt/smelt/codegen/internal/mach" //lint:ignore ST1001 the formulas are all of its names
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
)

const (
	// longestRun is how many terms are summed before their scales are applied. With codes of 4 bits,
	// sums of that many still fit in 16-bit lanes.
	longestRun = 32
	// Higher tiles would share each unpacked vector among more rows, but by then that is a small part of the work.
	maxBlockRows = 8
	// fewestChains is how many sums keep the FMA units busy beside the unpacking.
	fewestChains = 4
	// fetchAhead is how many bytes of codes are on their way from memory: its latency times its
	// bandwidth. On a Zen 3, half or twice as many are slower.
	fetchAhead = 2048
)

// A blockProduct is a kernel.BlockContract with its addresses in bytes.
type blockProduct struct {
	*selector
	*kernel.BlockContract
	unpacker
	run, perPanel                            int // terms, and vectors
	c, a, aScales, aSums, b, bScales, bZeros poly
	cRow                                     poly
}

// blockContract goes down the rows for one group of panels after the other, so each weight comes
// from memory once.
func (s *selector) blockContract(c *kernel.BlockContract) {
	if c.Blocks*c.Block > 1<<22 {
		refuse("a sum of %d blocks of %d", c.Blocks, c.Block) // its strides would not fit in an address
	}
	at := func(a kernel.Address, t dtype.Type) poly { return s.compact(s.pointer(a.Buffer, a.Offset, t.Size())) }
	p := &blockProduct{
		selector: s, BlockContract: c, unpacker: s.unpacker(c), run: min(c.Block&-c.Block, longestRun), perPanel: kernel.Panel / s.lanes,
		c: at(c.C, dtype.Float32), a: at(c.A, c.Left), aScales: at(c.AScales, dtype.Float32), aSums: at(c.ASums, dtype.Float32),
		b: at(c.B, dtype.Uint32), bScales: at(c.BScales, c.ScaleType), bZeros: at(c.BZeros, c.ZeroType), cRow: s.compact(s.eval(c.CRow)).times(4),
	}
	rows, panels, done := s.word(c.Rows), s.word(c.Panels), s.Int(0)
	_, mostRows := c.Rows.Bounds()
	for group := max(2/p.perPanel, 1); group > 0; group-- {
		vectors := group * p.perPanel
		perRow := vectors // registers
		if p.addLane != nil {
			perRow++
		}
		highest := min((len(s.Registers[Vector])-vectors-2-p.temporaries)/perRow, maxBlockRows, int(min(mostRows, maxBlockRows)))
		limit := s.WordN(Sub, panels, group-1)
		if group > 1 { // few rows wait for memory, which is quickest when read from start to end
			limit = s.Word(Mul, limit, s.Word(Lt, s.Int(2), rows))
		}
		done = s.For(done, limit, group, func(panel Value) {
			row := s.Int(0)
			for height := highest; height > 0; height = lowerTile(height) {
				row = s.For(row, s.WordN(Sub, rows, height-1), height, func(row Value) { p.tile(s.poly(row), height, s.poly(panel), group) })
			}
		})
	}
}

// lowerTile returns the greatest power of two below height, or 0.
func lowerTile(height int) int {
	for height--; height&(height-1) != 0; {
		height--
	}
	return height
}

// tile computes some rows of some panels. The sums of a run take all the registers, so their totals
// stay in the frame.
func (p *blockProduct) tile(row poly, rows int, panel poly, panels int) {
	vectors, depth := panels*p.perPanel, p.Blocks*p.Block
	total := func(r, v int) Address { return p.Stage(r*vectors+v, p.Width) }
	for i := range rows * vectors {
		p.Write(F32, p.Width, total(0, i), p.Lanes(F32, 0), 0)
	}
	termBytes := kernel.Panel * p.Bits / 8 // of a panel
	a, b := p.compact(p.a.add(row, int64(depth*p.Left.Size()))), p.compact(p.b.add(panel, int64(depth*termBytes)))
	ofRow := func(start poly, block Value) Address {
		return p.address(p.compact(start.add(row, int64(4*p.Blocks))).add(p.poly(block), 4))
	}
	ofPanel := func(start poly, t dtype.Type, block Value) Address {
		size := int64(kernel.Panel * t.Size())
		return p.address(p.compact(start.add(panel, int64(p.Blocks)*size)).add(p.poly(block), size))
	}
	p.For(p.Int(0), p.Int(int64(p.Blocks)), 1, func(block Value) {
		f := blockFactors{aSums: ofRow(p.aSums, block), bScales: ofPanel(p.bScales, p.ScaleType, block)}
		if p.Left == dtype.Int8 {
			f.aScales = ofRow(p.aScales, block)
		}
		if p.ZeroType != dtype.Invalid {
			f.bZeros = ofPanel(p.bZeros, p.ZeroType, block)
		}
		fetch := func(at Address, t dtype.Type) {
			for i := range panels {
				p.PrefetchOnce(at.Plus((i*p.Blocks + 1 + fetchAhead/(p.Block*termBytes)) * kernel.Panel * t.Size()))
			}
		}
		if fetch(f.bScales, p.ScaleType); p.ZeroType != dtype.Invalid {
			fetch(f.bZeros, p.ZeroType)
		}
		p.For(p.Int(0), p.Int(int64(p.Block/p.run)), 1, func(run Value) {
			term := p.poly(block).times(p.Block).add(p.poly(run), int64(p.run))
			sums := p.sumRun(a.add(term, int64(p.Left.Size())), rows, b.add(term, int64(termBytes)), panels)
			p.addScaled(sums, vectors, f, total)
		})
	})
	for r := range rows {
		at := p.address(p.c.add(p.product(row.plus(r), p.cRow), 1).add(panel, 4*kernel.Panel))
		for v := range vectors {
			p.Write(F32, p.Width, at.Plus(v*p.Width), p.Read(Load, F32, p.Width, total(r, v), 0), 0)
		}
	}
}

// sumRun returns the sums of one run's products, row by row, as the unpacker has them.
func (p *blockProduct) sumRun(a poly, rows int, b poly, panels int) []Value {
	const wordBytes = 4 * kernel.Panel // of a panel
	vectors, depth := panels*p.perPanel, p.Blocks*p.Block
	rowBytes, panelBytes, words := depth*p.Left.Size(), depth/p.PerWord()*wordBytes, p.run/p.PerWord()
	leftBytes := p.PerWord() * p.Left.Size() // that go with a word
	// On Arm a load is an instruction of its own, so a tile with registers to spare loads each word once.
	keepsWords := p.Arch == "arm64" && rows <= maxBlockRows/2
	chains, unroll := 1, words
	if p.Left == dtype.Float32 {
		chains, unroll = max(fewestChains/(rows*vectors), 1), min(max(fewestChains/rows, 1), words)
	}
	sums := make([]Value, chains*rows*vectors)
	for i := range sums {
		sums[i] = p.start()
	}
	p.For(p.Int(0), p.Int(int64(words)), unroll, func(word Value) {
		left, right := p.address(a.add(p.poly(word), int64(leftBytes))), p.address(b.add(p.poly(word), wordBytes))
		lanes, loaded := make([]Value, rows), make([]Value, vectors)
		for w := range unroll {
			for i := range panels {
				p.PrefetchOnce(right.Plus(i*panelBytes + fetchAhead))
			}
			for i, part := range p.parts {
				codes, chain := make([]Value, vectors), sums[i%chains*rows*vectors:]
				for v := range codes {
					if i == 0 || !keepsWords {
						loaded[v] = p.Read(Load, I32, p.Width, right.Plus(v/p.perPanel*panelBytes+v%p.perPanel*p.Width), 0)
					}
					codes[v] = part.right(loaded[v])
				}
				for r := range rows {
					offset := w*leftBytes + part.offset
					at := left.Plus(r*rowBytes + offset)
					if p.addLane != nil {
						if offset%p.Width == 0 {
							lanes[r] = p.Read(Load, I32, min(unroll*leftBytes, p.Width), at, 0)
						}
						for v, code := range codes {
							p.addLane(lanes[r], offset%p.Width/4, code, chain[r*vectors+v])
						}
						continue
					}
					x := part.left(p.Read(Splat, I32, 4, at, 0))
					for v, code := range codes {
						chain[r*vectors+v] = p.unpacker.add(x, code, chain[r*vectors+v])
					}
				}
			}
			right = right.Plus(wordBytes)
		}
	})
	for i, sum := range sums[rows*vectors:] {
		sums[i%(rows*vectors)] = p.Op(Add, F32, sums[i%(rows*vectors)], sum)
	}
	return sums[:rows*vectors]
}

// blockFactors says where the scales, sums and zeros of one block lie, for a tile's first row and panel.
type blockFactors struct{ aScales, aSums, bScales, bZeros Address }

// addScaled adds scale * (sum - zero * the sum of the left operand) to each total. A block of several
// runs takes off an equal part of that for each.
func (p *blockProduct) addScaled(sums []Value, vectors int, f blockFactors, total func(r, v int) Address) {
	share := float64(p.run) / float64(p.Block)
	floats := func(at Address, t dtype.Type, v int) Value {
		at = at.Plus((v/p.perPanel*p.Blocks*kernel.Panel + v%p.perPanel*p.lanes) * t.Size())
		return p.cast(p.readVectors(at, t, nil), t, dtype.Float32).at(0)
	}
	scales, minusZeros := make([]Value, vectors), make([]Value, vectors)
	for v := range scales {
		scales[v], minusZeros[v] = floats(f.bScales, p.ScaleType, v), p.float(F32, float64(p.bias-p.MiddleCode())*share)
		if p.ZeroType != dtype.Invalid {
			minusZeros[v] = p.Op(FMA, F32, floats(f.bZeros, p.ZeroType, v), p.float(F32, -share), p.float(F32, float64(p.bias)*share))
		}
	}
	for r := range len(sums) / vectors {
		var leftScale Value
		leftSum := p.Read(Splat, F32, 4, f.aSums.Plus(4*r*p.Blocks), 0)
		if p.Left == dtype.Int8 {
			leftScale = p.Read(Splat, F32, 4, f.aScales.Plus(4*r*p.Blocks), 0)
		}
		for v, sum := range sums[r*vectors:][:vectors] {
			switch sum = p.toFloats(sum); {
			case leftScale == 0:
				sum = p.Op(FMA, F32, leftSum, minusZeros[v], sum)
			case p.Arch == "arm64": // whose FMA overwrites its addend, which a row's vectors would share
				sum = p.Op(FMA, F32, leftSum, minusZeros[v], p.Op(Mul, F32, sum, leftScale))
			default:
				sum = p.Op(FMA, F32, sum, leftScale, p.Op(Mul, F32, leftSum, minusZeros[v]))
			}
			p.Write(F32, p.Width, total(r, v), p.Op(FMA, F32, sum, scales[v], p.Read(Load, F32, p.Width, total(r, v), 0)), 0)
		}
	}
}
