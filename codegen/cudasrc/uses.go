package cudasrc

import (
	"maps"

	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/support/dtype"
)

// uses is what some statements do that matters to other lanes. The zero value is nothing.
type uses struct {
	reads, writes map[int]bool       // by buffer
	types         map[int]dtype.Type // of the first access to each buffer
	looksUp       bool
}

func usesOf(body []kernel.Stmt) uses {
	u := uses{reads: map[int]bool{}, writes: map[int]bool{}, types: map[int]dtype.Type{}}
	note := func(buffers map[int]bool, a kernel.Access, t dtype.Type) {
		buffers[a.Buffer] = true
		if _, ok := u.types[a.Buffer]; !ok {
			u.types[a.Buffer] = t
		}
		u.looksUp = u.looksUp || len(a.Lookups) > 0
	}
	walk(body, func(s kernel.Stmt) {
		switch s := s.(type) {
		case *kernel.Load:
			note(u.reads, s.From, s.Dst.Type)
		case *kernel.Lookup:
			u.looksUp = true
		case *kernel.Store:
			note(u.writes, s.To, s.Src.Type)
		}
	})
	return u
}

// walk visits every statement of body, however deep, in order.
func walk(body []kernel.Stmt, visit func(kernel.Stmt)) {
	for _, s := range body {
		visit(s)
		switch s := s.(type) {
		case *kernel.Loop:
			walk(s.Body, visit)
		case *kernel.Routine:
			for _, c := range s.Callbacks {
				walk(c.Body, visit)
			}
		}
	}
}

func (u uses) touches(buffer int) bool { return u.reads[buffer] || u.writes[buffer] }

// conflicts reports whether one of u and v writes a buffer that the other touches.
func (u uses) conflicts(v uses) bool {
	overwrites := func(u, v uses) bool {
		for buffer := range u.writes {
			if v.touches(buffer) {
				return true
			}
		}
		return false
	}
	return overwrites(u, v) || overwrites(v, u)
}

// and returns the reads and writes of both.
func (u uses) and(v uses) uses {
	both := uses{reads: map[int]bool{}, writes: map[int]bool{}}
	for _, w := range []uses{u, v} {
		maps.Copy(both.reads, w.reads)
		maps.Copy(both.writes, w.writes)
	}
	return both
}
