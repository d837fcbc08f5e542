// Package weights lays constants out as kernels read them, and does so once for each.
//
// A constant and a Layout go in, and a packed copy comes out. A Cache keeps the copies, so that all
// the programs of a model share them. An artifact stores them too, and then leaves out each constant
// that a copy holds whole: such a constant is absent, with no Data, until something asks for it.
package weights

import (
	"fmt"
	"maps"
	"slices"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
)

// Layout says how a packed copy is made from a constant. Artifacts store it, so the meaning of a
// Form never changes: a new way to pack takes a new name.
type Layout struct {
	Form  string `json:"form"`
	Width int    `json:"width"` // of a panel, in columns

	// These give the view of the constant that is packed, counting in elements of Size bytes.
	Size    int   `json:"size"`
	Offset  int   `json:"offset,omitempty"`
	Shape   []int `json:"shape"`
	Strides []int `json:"strides"`
}

// Packed is a copy of the constant whose bytes are, or were, Source.
type Packed struct {
	Source []byte
	Layout Layout
	Data   []byte

	value *value.Value
}

// Cache holds a model's packed weights. The zero value is empty. It is not safe for many goroutines.
type Cache struct {
	slabs  memory.Slabs
	packed map[key]*Packed
	absent map[*byte]*Packed // the copy that holds each, by the address that stands for it
	later  []promise
	owned  blocks
}

type key struct {
	source *byte
	layout string
}

func keyOf(source []byte, l Layout) key { return key{unsafe.SliceData(source), fmt.Sprint(l)} }

// Pack returns source in a layout, as a tensor like form. Unless the cache has it, fill writes it
// into zeros.
func (c *Cache) Pack(source *value.Value, l Layout, form value.Value, fill func(to, from []byte)) *value.Value {
	bytes := form.Len() * form.Elem.Size()
	p := c.packed[keyOf(source.Data, l)]
	if p == nil || len(p.Data) != bytes {
		p = &Packed{Source: c.Contents(source), Layout: l, Data: c.slabs.Aligned(bytes)}
		fill(p.Data, p.Source)
		c.Add(p)
	}
	if p.value == nil || p.value.Elem != form.Elem || !slices.Equal(p.value.Shape, form.Shape) {
		form.Data = p.Data
		p.value = &form
	}
	return p.value
}

// Add takes in a copy that was made earlier.
func (c *Cache) Add(p *Packed) {
	if c.packed == nil {
		c.packed = map[key]*Packed{}
	}
	c.packed[keyOf(p.Source, p.Layout)] = p
}

// All returns the copies, in no order.
func (c *Cache) All() []*Packed { return slices.Collect(maps.Values(c.packed)) }

// KeepOnly forgets the copies of constants that g does not have. Those are the ones that folding
// made, and the next program will make them anew, at other addresses.
func (c *Cache) KeepOnly(g *graph.Graph) {
	kept := Addresses(g)
	c.owned = nil
	maps.DeleteFunc(c.packed, func(k key, _ *Packed) bool { return !kept[k.source] })
}

// Addresses returns where the constants of g and its subgraphs start.
func Addresses(g *graph.Graph) map[*byte]bool {
	found := map[*byte]bool{}
	eachConstant(g, func(v *value.Value) { found[unsafe.SliceData(v.Data)] = true })
	return found
}

func eachConstant(g *graph.Graph, visit func(*value.Value)) {
	for _, n := range g.Nodes {
		switch op := n.Op.(type) {
		case graph.Const:
			visit(op.Value)
		case graph.Fused:
			eachConstant(op.Body, visit)
		}
		for _, sub := range graph.Subgraphs(n.Op) {
			eachConstant(sub, visit)
		}
	}
}
