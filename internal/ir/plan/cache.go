package plan

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

// Cache is an input of a graph that an output extends along one axis, as a decoder does its keys
// and values. Its memory has room to spare along that axis, so it can grow where it is.
//
// A program with caches takes a last input of shape [capacity, 0], and gives that in their place.
type Cache struct {
	Input, Output, Axis int
	Added               dim.Expr
}

// CacheOf returns the cache that an input and an output of g form, if they do.
func CacheOf(g *graph.Graph, input, output int) (Cache, bool) {
	past, present := g.Inputs[input], g.Outputs[output]
	op, ok := graph.DefinedBy[graph.Concat](present)
	if !ok || present.Def.In[0] != past || !present.Dense().Equal(graph.Tensor(past.Elem, graph.With(past.Shape, op.Axis, present.Shape[op.Axis])...)) {
		return Cache{}, false
	}
	for _, v := range present.Def.In[1:] {
		if v == past {
			return Cache{}, false
		}
	}
	return Cache{input, output, op.Axis, present.Shape[op.Axis].Sub(past.Shape[op.Axis])}, true
}
