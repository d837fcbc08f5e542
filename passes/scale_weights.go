package passes

import (
	"math"

	folding "github.com/smelt/smelt/internal/ir/fold"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/mapfile"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
)

// scaleWeights moves a factor for each output channel, as a batch norm has, into the constant weights
// of the convolution or matmul before it, and into the bias between them.
func scaleWeights(_ *Optimizer, g *graph.Graph) *graph.Graph {
	var folder folding.Folder
	var slabs memory.Slabs
	uses, roots := g.Uses(), constantRoots{}
	// channels returns the constant vector that v repeats along all axes but the last.
	channels := func(v *graph.Value) *graph.Value {
		if _, ok := view[graph.Broadcast](v); !ok || roots.of(v) == nil || v.Def.In[0].Len() != v.Shape[v.Rank()-1] {
			return nil
		}
		if vector := v.Def.In[0]; vector.Shape[v.Rank()-1] == vector.Len() {
			return vector
		}
		return nil
	}
	// binary returns the operands of v, which nothing else uses, if it applies op with such a vector.
	binary := func(v *graph.Value, op string) (x, vector *graph.Value) {
		if p, ok := graph.DefinedBy[graph.Pointwise](v); ok && p.Op == graph.Row(op) {
			for i, x := range v.Def.In {
				if vector := channels(v.Def.In[1-i]); vector != nil && uses[x] == 1 {
					return x, vector
				}
			}
		}
		return nil, nil
	}
	return graph.Rewrite(g, func(r *graph.Rewriter, n *graph.Node) []*graph.Value {
		if len(n.Out) != 1 {
			return nil
		}
		product, scale := binary(n.Out[0], "mul")
		if product == nil {
			return nil
		}
		unbiased, bias := binary(product, "add")
		if unbiased != nil {
			product = unbiased
		}
		if product.Def == nil || !graph.IsContraction(product.Def.Op) || roots.of(product.Def.In[1]) == nil || !isOrdinary(&folder, scale) {
			return nil
		}
		factors := r.Reshape(r.New(scale), scale.Len())
		r.Origins = append(append([]graph.Origin{}, product.Def.Origins...), n.Origins...)
		var w *graph.Value
		old := product.Def.In[1]
		if uses[old] == 1 && uses[roots.of(old)] == 1 { // copies of a shared one are left to folding, which has a budget
			w = scaledAsStored(&r.Builder, &slabs, &folder, r.New(old), factors)
		}
		if w == nil {
			w = r.Apply("mul", r.New(old), factors)
		}
		scaled := r.Op(product.Def.Op, r.New(product.Def.In[0]), w)
		if bias != nil {
			scaled = r.Apply("add", scaled, r.Apply("mul", r.New(bias), r.New(scale)))
		}
		return one(scaled)
	})
}

// scaledAsStored multiplies the columns of w, if that is a float32 constant with its axes in some order. It
// makes one copy in the constant's own order, where folding would first copy the view and the repeated factors.
func scaledAsStored(b *graph.Builder, slabs *memory.Slabs, folder *folding.Folder, w, factors *graph.Value) *graph.Value {
	root, axis := w, w.Rank()-1
	transpose, isTransposed := view[graph.Transpose](w)
	if isTransposed {
		root, axis = w.Def.In[0], transpose.Perm[axis]
	}
	source, isConstant := graph.DefinedBy[graph.Const](root)
	scale, _ := folder.Constant(factors)
	if !isConstant || w.Elem != dtype.Float32 || scale == nil || source.Value.Len() == 0 || source.Value.Shape[axis] != scale.Len() {
		return nil
	}
	defer mapfile.Evict(source.Value.Data)
	scaled := &value.Value{Elem: w.Elem, Shape: source.Value.Shape, Data: slabs.Aligned(len(source.Value.Data))}
	to, from, run := value.Elems[float32](scaled), value.Elems[float32](source.Value), int(root.Dense().Strides()[axis].Offset())
	for at := 0; at < len(to); {
		for _, factor := range value.Elems[float32](scale) {
			for end := at + run; at < end; at++ {
				to[at] = from[at] * factor
			}
		}
	}
	if isTransposed {
		return b.Op(transpose, b.Const(scaled))
	}
	return b.Const(scaled)
}

// isOrdinary reports whether no factor is so small or large that applying it early could lose a
// weight, or turn an infinity into NaN.
func isOrdinary(folder *folding.Folder, factors *graph.Value) bool {
	const extreme = 1 << 40
	v, ok := folder.Constant(factors)
	if !ok || !v.Elem.IsFloat() {
		return false
	}
	for i := range v.Len() {
		if size := math.Abs(v.Elem.Float(v.Elem.Load(v.Data, i))); !(1.0/extreme < size && size < extreme) {
			return false
		}
	}
	return true
}
