package weights

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
)

// HoldsAll reports whether p has each byte of its source just once, so that the source can be left out.
func (p *Packed) HoldsAll() bool {
	l := p.Layout
	if l.Form != Panels && (l.Form != Nibbles || l.Size != 4 || l.Width%2 != 0) || l.Offset != 0 || l.Width < 1 || l.Width > len(p.Data) || copiers[l.Size] == nil ||
		len(l.Shape) == 0 || len(l.Shape) != len(l.Strides) {
		return false
	}
	axes := graph.Axes(len(l.Shape))
	slices.SortFunc(axes, func(a, b int) int { return cmp.Compare(l.Strides[a], l.Strides[b]) })
	elements := 1
	for _, axis := range axes {
		size := l.Shape[axis]
		if size < 1 || size > len(p.Source)/elements || size > 1 && l.Strides[axis] != elements {
			return false
		}
		elements *= size
	}
	packed, err := value.Count(l.PackedShape())
	return err == nil && elements*l.Size == len(p.Source) && packed == len(p.Data)/l.Size && len(p.Data)%l.Size == 0
}

// AddAbsent takes in the copy of an absent constant, which must satisfy HoldsAll. The cache knows constants
// by their address, and an absent one has no memory: so it borrows the copy's, and p.Source starts at p.Data.
func (c *Cache) AddAbsent(p *Packed) {
	if c.absent == nil {
		c.absent = map[*byte]*Packed{}
	}
	c.absent[unsafe.SliceData(p.Source)] = p
	c.Add(p)
}

// Empty cuts the Data of g's absent constants to length 0. Until then it shows the packed copy's bytes,
// and a pass that forgot to ask for Contents would compute with those instead of failing.
func (c *Cache) Empty(g *graph.Graph) {
	eachConstant(g, func(v *value.Value) {
		if c.absent[unsafe.SliceData(v.Data)] != nil {
			v.Data = v.Data[:0]
		}
	})
}

// Contents returns the bytes of a constant, which it restores if it is absent.
func (c *Cache) Contents(v *value.Value) []byte {
	address := unsafe.SliceData(v.Data)
	p := c.absent[address]
	if p == nil || len(v.Data) > 0 || v.Len() == 0 {
		return v.Data
	}
	if unsafe.SliceData(p.Source) == address {
		restored, panels := memory.Aligned(len(p.Source)), p.Data
		if p.Layout.Form == Nibbles {
			panels = plainWords(panels)
		}
		p.Layout.copy(panels, restored, true)
		for _, other := range c.All() {
			if unsafe.SliceData(other.Source) == address {
				other.Source = restored
				c.Add(other)
			}
		}
		p.Source = restored
	}
	v.Data = p.Source
	return v.Data
}

// Restore gives their bytes to all the absent constants of g.
func (c *Cache) Restore(g *graph.Graph) {
	if c.absent != nil {
		eachConstant(g, func(v *value.Value) { c.Contents(v) })
	}
}
