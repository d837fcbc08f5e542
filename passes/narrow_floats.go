package passes

import (
	"math"
	"sync"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// beforeWidening returns the float16 or bfloat16 weights that w is cast from, in w's order of axes; or else w.
func (b *viewer) beforeWidening(w *graph.Value) *graph.Value {
	if op, ok := view[graph.Transpose](w); ok {
		return b.transpose(b.beforeWidening(w.Def.In[0]), op.Perm)
	} else if in := graph.Applied(w, "cast"); in != nil && halves[in[0].Elem] != nil {
		return in[0]
	}
	return w
}

// halves has each value of the floats of 16 bits, since decoding millions of weights one by one is slow.
var halves = map[dtype.Type]func() *[math.MaxUint16 + 1]float32{dtype.Float16: allValues(dtype.Float16), dtype.BFloat16: allValues(dtype.BFloat16)}

func allValues(t dtype.Type) func() *[math.MaxUint16 + 1]float32 {
	return sync.OnceValue(func() *[math.MaxUint16 + 1]float32 {
		all := new([math.MaxUint16 + 1]float32)
		for bits := range all {
			all[bits] = float32(t.Float(uint64(bits)))
		}
		return all
	})
}

// widened returns the elements of a constant of float32, or of a float of 16 bits.
func widened(elem dtype.Type, data []byte) []float32 {
	if elem == dtype.Float32 {
		return value.Cast[float32](data)
	}
	all, wide := halves[elem](), make([]float32, len(data)/2)
	for i, bits := range value.Cast[uint16](data) {
		wide[i] = all[bits]
	}
	return wide
}
