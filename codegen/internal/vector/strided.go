package vector

import (
	"slices"

	"github.com/smelt/smelt/codegen/internal/mach"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
)

// These load and store elements that lie a stride apart. Every target can shuffle bytes within a
// chunk of 16, so where elements lie close together, whole chunks are moved and then shuffled.
const chunk = 16

// collect loads the first n lanes of a span from elements that lie a stride apart, straight into
// registers. That spares the wait of a vector's load on the stores of its parts.
func (s *selector) collect(first, stride poly, t dtype.Type, n int) vec {
	size := t.Size()
	if step, near := stride.near(); near {
		at, offset := s.address(first), func(lane int) int { return min(lane, n-1) * int(step) }
		low, high := min(offset(n), 0), max(offset(n), 0)+size
		if int(max(step, -step))+size <= chunk && high-low >= chunk && size < 8 { // a chunk holds two or more
			return s.eachRegister(t, func(first, lanes int) mach.Value {
				return s.shuffled(at, lanes, size, func(lane int) int { return offset(first + lane) }, func(wanted int) int { return min(wanted, high-chunk) })
			})
		}
		return s.insertLanes(t, func(lane int) mach.Address { return at.Plus(offset(lane)) })
	}
	// Any stride that is a parameter may come here and seldom does, so the code is kept short.
	k, bytes, next := memoryKind(t), min(s.Width, s.lanes*size), s.stepper(first, stride)
	s.For(s.Int(0), s.Int(int64(n*size)), bytes, func(offset mach.Value) {
		s.Write(k, bytes, element(s.area(0), offset, dtype.Uint8), s.assemble(k, bytes, func(int) mach.Address { return next() }, 0), 0)
	})
	return s.readVectors(s.area(0), t, nil)
}

// everyOther loads elements of 4 bytes that lie two apart, as a window with a stride of 2 reads them. Each
// register comes from two whole vectors, which overlap by a lane so as to end with its last element.
func (s *selector) everyOther(at mach.Address, t dtype.Type) vec {
	read := func(first int) mach.Value {
		if s.span.active == 0 {
			return s.Read(mach.Load, kindOf(t), s.Width, at.Plus(4*first), 0)
		}
		left := s.poly(s.span.active).times(2).plus(-1 - first)
		return s.Read(mach.LoadMasked, kindOf(t), s.Width, at.Plus(4*first), s.prefix(s.value(left)).at(0))
	}
	return s.eachRegister(t, func(first, lanes int) mach.Value {
		return s.Op(mach.Skips, kindOf(t), read(2*first), read(2*first+lanes-1))
	})
}

// stepper returns a function that gives the addresses from first on, each valid until the next call.
func (s *selector) stepper(first, stride poly) func() mach.Address {
	step, pointer := s.value(stride), s.Var(mach.Word, s.value(first.add(stride, -1)))
	return func() mach.Address {
		s.Set(pointer, s.Word(mach.Add, pointer, step))
		return mach.Address{Base: pointer}
	}
}

// eachRegister makes a span's value of type t. load gives some of its lanes as they would lie in memory.
func (s *selector) eachRegister(t dtype.Type, load func(first, lanes int) mach.Value) vec {
	out, lanes := vec{regs: make([]mach.Value, s.size(t)), varying: true}, s.lanes/parts(t)
	for i := range out.regs {
		out.regs[i] = s.unpack(t, load(i*lanes, lanes))
	}
	return out
}

// insertLanes reads each lane of a span from an address of its own, in order.
func (s *selector) insertLanes(t dtype.Type, at func(lane int) mach.Address) vec {
	return s.eachRegister(t, func(first, lanes int) mach.Value { return s.assemble(memoryKind(t), lanes*t.Size(), at, first) })
}

// assemble fills some bytes of a register with the lanes from first on, which it reads in order.
func (s *selector) assemble(k mach.Kind, bytes int, at func(lane int) mach.Address, first int) mach.Value {
	return s.joinChunks(bytes, 0, func(i int) (v mach.Value) {
		for lane := range min(bytes, chunk) / k.Size() {
			v = s.Read(mach.Insert, k, lane, at(first+i*chunk/k.Size()+lane), v)
		}
		return v
	})
}

// joinChunks fills some bytes of a register with the chunks from first on, which it makes in order.
func (s *selector) joinChunks(bytes, first int, part func(i int) mach.Value) mach.Value {
	if half := bytes / 2; half >= chunk {
		return s.OpN(mach.Join, mach.F32, half, s.joinChunks(half, first, part), s.joinChunks(half, first+half/chunk, part))
	}
	return part(first)
}

// shuffled returns a register with count elements of a size, which lie at offsets from an address.
// window gives the start of a chunk that may be read, and that holds the element at an offset.
func (s *selector) shuffled(at mach.Address, count, size int, offset func(i int) int, window func(wanted int) int) (all mach.Value) {
	const nothing = 0x80 // in a table of Shuffle
	perChunk, chunks := chunk/size, max(count*size/chunk, 1)
	missing := make([][]int, chunks) // the elements that each chunk of the result still lacks
	for i := range count {
		missing[i/perChunk] = append(missing[i/perChunk], i)
	}
	for slices.ContainsFunc(missing, func(elements []int) bool { return len(elements) > 0 }) {
		table, start := slices.Repeat([]uint64{nothing}, s.Width), window(offset(0))
		source := s.joinChunks(chunks*chunk, 0, func(c int) mach.Value {
			if len(missing[c]) > 0 {
				start = window(offset(slices.MinFunc(missing[c], func(i, j int) int { return offset(i) - offset(j) })))
			}
			missing[c] = slices.DeleteFunc(missing[c], func(i int) bool {
				within := offset(i) - start
				if within < 0 || within+size > chunk {
					return false
				}
				for b := range size {
					table[i*size+b] = uint64(within + b)
				}
				return true
			})
			return s.Read(mach.Load, mach.F32, chunk, at.Plus(start), 0)
		})
		if part := s.Op(mach.Shuffle, mach.U8, source, s.Lanes(mach.U8, table...)); all == 0 {
			all = part
		} else {
			all = s.Op(mach.Or, mach.I32, all, part)
		}
	}
	return all
}

// mostInterleaved is the most stores that are merged. Each takes an area of the frame.
const mostInterleaved = 8

// interleaved returns the stores of a short loop within a vector loop whose turns fill each other's
// gaps, as those of a pixel's colours do. They are held back, and merged into whole vectors.
func (s *selector) interleaved(l *kernel.Loop, turns int) (stores []*kernel.Store) {
	if s.span == nil || s.span.active != 0 || turns < 2 || turns > mostInterleaved {
		return nil
	}
	for _, stmt := range l.Body {
		if st, ok := stmt.(*kernel.Store); ok && len(st.To.Lookups) == 0 && accesses(l.Body, st.To.Buffer) == 1 {
			step, base, linear := st.To.Offset.Linear(l.Var)
			if linear && step.Offset() == 1 && len(step.Terms()) == 0 && !hasLet(l.Body) {
				if stride, linear := s.stride(base); linear && stride.is(int64(turns)) {
					stores = append(stores, st)
				}
			}
		}
	}
	return stores
}

// storeInterleaved writes the first element of each of values, then the second of each, and so on.
func (s *selector) storeInterleaved(to mach.Address, t dtype.Type, values []vec) {
	for i, v := range values {
		s.stage(i, t, v)
	}
	size, pitch := t.Size(), int(s.area(1).Offset-s.area(0).Offset)
	total := len(values) * s.span.vectors * s.lanes
	for first, count := 0, s.Width/size; first < total; first += count {
		for count > total-first {
			count /= 2
		}
		v := s.shuffled(s.area(0), count, size, func(i int) int {
			return (first+i)%len(values)*pitch + (first+i)/len(values)*size
		}, func(wanted int) int { return wanted &^ (chunk - 1) }) // as it was stored, or the load would wait
		s.Write(mach.F32, count*size, to.Plus(first*size), v, 0)
	}
}

// accesses counts the loads and stores of a buffer.
func accesses(body []kernel.Stmt, buffer int) (n int) {
	walk(body, func(stmt kernel.Stmt) {
		if load, ok := stmt.(*kernel.Load); ok && load.From.Buffer == buffer {
			n++
		} else if store, ok := stmt.(*kernel.Store); ok && store.To.Buffer == buffer {
			n++
		}
	})
	return n
}

func hasLet(body []kernel.Stmt) bool {
	return slices.ContainsFunc(body, func(stmt kernel.Stmt) bool { _, ok := stmt.(*kernel.Let); return ok })
}
