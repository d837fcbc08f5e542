package weights

import (
	"runtime/debug"
	"sync/atomic"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/spread"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
)

// A promise is a copy that is yet to be written.
type promise struct {
	to, from []byte
	fill     func(to, from []byte)
}

// PackLater is Pack, but nothing may read the copy before the next Fill.
func (c *Cache) PackLater(source *value.Value, l Layout, form value.Value, fill func(to, from []byte)) *value.Value {
	// A large one has all threads to itself, and its source is evicted before the others take their memory.
	if len(source.Data) >= 8<<20 {
		return c.Pack(source, l, form, fill)
	}
	return c.Pack(source, l, form, func(to, from []byte) { c.later = append(c.later, promise{to, from, fill}) })
}

// Fill writes the copies that PackLater has promised. Side by side, even small ones keep all threads busy.
// If the graph at hand is given, each owned constant that it has lost is released after its last copy.
func (c *Cache) Fill(g *graph.Graph) {
	later := c.later
	if c.later = nil; len(later) == 0 {
		return
	}
	var dead blocks
	if g != nil && len(c.owned) > 0 {
		c.owned, dead = c.owned.split(g)
	}
	readers := make([]atomic.Int32, len(dead))
	count := func(from []byte, by int32) {
		for i, end := dead.overlapping(from); i < end; i++ {
			if readers[i].Add(by) == 0 {
				memory.Release(dead[i])
			}
		}
	}
	for _, p := range later {
		count(p.from, 1)
	}
	for i, block := range dead {
		if readers[i].Load() == 0 { // it was packed at once
			memory.Release(block)
		}
	}
	if err := spread.Each(len(later), func(i int) (err error) {
		defer fault.Contain(&err, debug.SetPanicOnFault(true)) // the weights' file may have been cut short
		later[i].fill(later[i].to, later[i].from)
		count(later[i].from, -1)
		return nil
	}); err != nil {
		clear(c.packed) // or another program would take what was never written
		panic(err)
	}
}
