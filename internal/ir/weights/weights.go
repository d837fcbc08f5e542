package passes

import (
	"maps"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
)

// packedWeights lets the programs of one model share them.
type packedWeights struct {
	memory.Slabs
	made map[packing]*value.Value
}

// A packing identifies a view of a constant's memory, and the form that it is given.
type packing struct {
	data *byte
	form string
}

func (w *packedWeights) once(key packing, pack func() *value.Value) *value.Value {
	if w.made == nil {
		w.made = map[packing]*value.Value{}
	}
	if w.made[key] == nil {
		w.made[key] = pack()
	}
	return w.made[key]
}

// keepFor forgets what was packed from other memory, such as that of a folded constant, which no
// later program will have.
func (w *packedWeights) keepFor(sources map[*byte]bool) {
	maps.DeleteFunc(w.made, func(key packing, _ *value.Value) bool { return !sources[key.data] })
}

func constantsOf(g *graph.Graph, found map[*byte]bool) map[*byte]bool {
	for _, n := range g.Nodes {
		if op, ok := n.Op.(graph.Const); ok {
			found[unsafe.SliceData(op.Value.Data)] = true
		}
		for _, sub := range graph.Subgraphs(n.Op) {
			constantsOf(sub, found)
		}
	}
	return found
}
