package cudasrc

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
)

// A callback is written element by element. Its accesses to neighbouring elements are gathered here
// into runs, each of which moves in one instruction.

// widestAccess is the most bytes that an instruction moves for a thread.
const widestAccess = 16

// A run is elements that lie side by side, from an offset that should be a multiple of their number.
type run struct {
	kernel.Address
	elem   dtype.Type
	stored []kernel.Reg // by element, if it is written
	size   int
	name   string // once it has been loaded
}

// findRuns returns the run of each load and store of body that is part of one.
func findRuns(body []kernel.Stmt) map[kernel.Stmt]*run {
	// Accesses of one family differ only by a constant in their offsets.
	type family struct {
		base   kernel.Address
		elem   dtype.Type
		guards string
		stores bool
	}
	families := map[family]map[int64][]kernel.Stmt{}
	note := func(s kernel.Stmt, a kernel.Access, f family) {
		if f.base = (kernel.Address{Buffer: a.Buffer, Offset: a.Offset.Sub(dim.Const(a.Offset.Offset()))}); len(a.Lookups) > 0 {
			return
		} else if families[f] == nil {
			families[f] = map[int64][]kernel.Stmt{}
		}
		families[f][a.Offset.Offset()] = append(families[f][a.Offset.Offset()], s)
	}
	for _, s := range body {
		switch s := s.(type) {
		case *kernel.Load:
			note(s, s.From, family{elem: s.Dst.Type, guards: fmt.Sprint(s.Guards, s.Else)})
		case *kernel.Store:
			note(s, s.To, family{elem: s.Src.Type, stores: true})
		}
	}

	runs := map[kernel.Stmt]*run{}
	for f, at := range families {
		for size := widestAccess / f.elem.Size(); size > 1; size /= 2 {
			// Parameters may yet make a term a multiple of the size. Shape checks those.
			if slices.ContainsFunc(f.base.Offset.Terms(), func(t dim.Term) bool { return t.Coef%int64(size) != 0 && !slices.ContainsFunc(t.Factors, isParam) }) {
				continue
			}
			for first := range at {
				whole := first%int64(size) == 0
				for i := range int64(size) {
					whole = whole && at[first+i] != nil && runs[at[first+i][0]] == nil
				}
				if !whole {
					continue
				}
				r := &run{Address: kernel.Address{Buffer: f.base.Buffer, Offset: f.base.Offset.Add(dim.Const(first))}, elem: f.elem, size: size}
				for i := range int64(size) {
					for _, s := range at[first+i] {
						runs[s] = r
					}
					if store, ok := at[first+i][0].(*kernel.Store); ok {
						r.stored = append(r.stored, store.Src)
					}
				}
			}
		}
	}
	return runs
}

func isParam(a *dim.Atom) bool { return a.Op == dim.OpInt }

// byRuns prints the body of a callback. A run is loaded where its first element is, and stored where its last is.
func (p *printer) byRuns(body []kernel.Stmt) {
	runs, last := findRuns(body), map[*run]kernel.Stmt{}
	for _, s := range body {
		last[runs[s]] = s
	}
	for _, s := range body {
		r := runs[s]
		if load, isLoad := s.(*kernel.Load); r == nil {
			p.statement(s)
		} else if isLoad {
			if r.name == "" {
				p.loadRun(r, load)
			}
			p.assign(load.Dst, fmt.Sprintf("%s.at[%v]", r.name, load.From.Offset.Sub(r.Offset)))
		} else if s == last[r] {
			p.line("store_aligned(&%s, %s);", p.element(r.Address, r.elem), runOf(r.stored))
			p.runs = append(p.runs, r)
		}
	}
}

func (p *printer) loadRun(r *run, one *kernel.Load) {
	r.name, p.runs = fmt.Sprint("v", len(p.runs)), append(p.runs, r)
	value := fmt.Sprintf("load_aligned<%d>(&%s)", r.size, p.element(r.Address, r.elem))
	if len(one.Guards) > 0 {
		value = fmt.Sprintf("%s ? %s : %s", p.guards(one), value, runOf(slices.Repeat([]kernel.Reg{one.Else}, r.size)))
	}
	p.line("const auto %s = %s;", r.name, value)
}
