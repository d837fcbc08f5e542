package importer

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// float16 and bfloat16 are storage types: inputs, outputs, weights and explicit casts round, and
// what flows between nodes keeps float32. Models rely on that, since the square in a norm can pass
// 65,504 on its way to a small result.
//
// Ops need not know. A computed value has the type that ONNX gives it, as a cast of a float32, and
// whatever computes with it next takes the float32. The cast stays only where the narrow bits are
// wanted: by an output, a library call or a bitcast. So the graph spells out every rounding, and no
// pass or target decides one.

func isStorage(t graph.Type) bool {
	return t.Kind == value.Tensor && (t.Elem == dtype.Float16 || t.Elem == dtype.BFloat16)
}

// unroundedType is the type that unrounded gives a value of type t.
func unroundedType(t graph.Type) graph.Type {
	if isStorage(t) {
		t.Elem = dtype.Float32
	}
	return t
}

// A provenance says where the elements of a value of a storage type come from.
type provenance uint8

const (
	stored   provenance = iota // a weight or an explicit cast: the narrow bits are all there is
	fed                        // the same, from an input of the graph
	cache                      // an input with new elements put in, which is an output too: a KV cache
	computed                   // some are float32, and yet to be rounded
)

// storage is what an import knows of values of storage types.
type storage struct {
	provenances map[*graph.Value]provenance
	givesOutput bool // the node being imported gives an output of its graph
}

// movedOperands returns the operands of storage types, if n only moves their elements.
func movedOperands(n *graph.Node) []*graph.Value {
	switch op := n.Op.(type) {
	case graph.View, graph.Pad, graph.Store, graph.Concat, graph.Gather, graph.Scatter:
	case graph.Pointwise:
		if op.Op != graph.Row("where") {
			return nil
		}
	default:
		return nil
	}
	return slices.DeleteFunc(slices.Clone(n.In), func(v *graph.Value) bool { return !isStorage(v.Type) })
}

func (s *storage) provenance(v *graph.Value) provenance {
	p, known := s.provenances[v]
	if known {
		return p
	}
	if v.Def == nil {
		return fed
	}
	extendsInput := false
	for _, operand := range movedOperands(v.Def) {
		from := s.provenance(operand)
		p, extendsInput = max(p, from), extendsInput || from == fed || from == cache
	}
	// A cache stays narrow, so that a run reads of it what the next will, and copies none of it wide.
	if p == computed && extendsInput && s.givesOutput {
		p = cache
	}
	s.provenances[v] = p
	return p
}

// givenNames returns the names under which g has its outputs.
func givenNames(g *onnxpb.Graph) map[string]bool {
	given := map[string]bool{}
	for _, info := range g.Outputs {
		given[info.Name] = true
	}
	for _, node := range slices.Backward(g.Nodes) {
		if node.Op == "Identity" && len(node.Inputs) == 1 && len(node.Outputs) == 1 && given[node.Outputs[0]] {
			given[node.Inputs[0]] = true
		}
	}
	return given
}

// watchStorage notes whether n gives an output of its scope. When it is built, done settles the
// provenance of its results while that is still known.
func (n *Node) watchStorage(in *scope) (done func()) {
	s := &n.im.storage
	outer := s.givesOutput
	s.givesOutput = slices.ContainsFunc(n.outputs, func(name string) bool { return in.gives[name] })
	return func() {
		for _, v := range n.results {
			if v != nil && n.isComputed(v) {
				n.unrounded(v) // here, and not in each iteration of a loop that reads it
			}
		}
		s.givesOutput = outer
	}
}

// unrounded returns v as float32 if it has a storage type, and else as it is.
func (n *Node) unrounded(v *graph.Value) *graph.Value {
	if !isStorage(v.Type) {
		return v
	}
	// A subgraph widens stored values for itself, so that they reach it narrow.
	isComputed := n.isComputed(v)
	for f := n.im.frame; f == n.im.frame || f != nil && isComputed; f = f.outer {
		if wide, ok := f.unrounded[v]; ok {
			return wide
		}
	}
	var wide *graph.Value
	switch {
	case !isComputed:
		wide = n.converted(v, dtype.Float32)
	case movedOperands(v.Def) == nil:
		wide = n.shapedLike(v, n.converted(v.Def.In[0], dtype.Float32))
	default:
		wide = n.Op(v.Def.Op, convert(v.Def.In, n.unrounded)...)
		wide.Def.Origins = v.Def.Origins
	}
	n.im.frame.unrounded[v] = wide
	return wide
}

// Cast converts the elements of x. To a storage type it does so in name only: see Round.
func (n *Node) Cast(x *graph.Value, to dtype.Type) *graph.Value {
	y := n.Round(x, to)
	if y != x && isStorage(y.Type) && !graph.Is[graph.Const](y) {
		n.im.storage.provenances[y] = computed
	}
	return y
}

// Round is Cast for where a model asks for one. All that reads the result sees it rounded.
func (n *Node) Round(x *graph.Value, to dtype.Type) *graph.Value {
	if x.Elem == to {
		return x
	}
	return n.converted(n.unrounded(x), to)
}

// converted is the primitive cast or, for a tensor whose rank only a run can tell, a library call.
func (n *Node) converted(x *graph.Value, to dtype.Type) *graph.Value {
	if !x.AnyRank || x.Elem == to {
		return n.Builder.Cast(x, to)
	}
	return n.shapedLike(x, n.Call("ConvertFloats", graph.Type{Elem: to, AnyRank: true}, x, n.Of(to, 0)))
}

// shapedLike gives y, if its rank is unknown, the possible shapes of x.
func (n *Node) shapedLike(x, y *graph.Value) *graph.Value {
	if possible := n.im.possibleTypes(x); y.AnyRank && possible != nil {
		n.OneOf(y, convert(possible, func(t graph.Type) graph.Type { t.Elem = y.Elem; return t }))
	}
	return y
}

// unconverted returns the tensor of unknown rank that v is a conversion of, or else v.
func unconverted(v *graph.Value) *graph.Value {
	if call, ok := graph.DefinedBy[graph.Call](v); ok && call.Name == "ConvertFloats" {
		return v.Def.In[0]
	}
	return v
}

// isComputed reports whether v has a storage type, and is yet to be rounded.
func (n *Node) isComputed(v *graph.Value) bool {
	return isStorage(v.Type) && n.im.storage.provenance(v) == computed
}

// reshapingCalls are the library's functions that give their first operand another shape.
var reshapingCalls = []string{"Copy", "Squeeze", "Flatten", "Unflatten"}

// inFloat32 applies a pointwise op to terms, which it widens if they share a storage type.
func (n *Node) inFloat32(terms []Term, apply func([]*graph.Value) *graph.Value) *graph.Value {
	narrow, wide := dtype.Invalid, slices.Clone(terms)
	for i, x := range terms {
		if v, ok := x.(*graph.Value); ok {
			if !isStorage(v.Type) || narrow != dtype.Invalid && v.Elem != narrow {
				return apply(n.values(terms))
			}
			narrow, wide[i] = v.Elem, n.unrounded(v)
		}
	}
	y := apply(n.values(wide))
	if y.Elem != dtype.Float32 || narrow == dtype.Invalid {
		return y
	}
	return n.Cast(y, narrow)
}

// renamed casts each of wide to the storage type of the value that it stands for.
func (n *Node) renamed(wide, like []*graph.Value) []*graph.Value {
	out := slices.Clone(wide)
	for i, v := range like {
		if isStorage(v.Type) && wide[i].Elem == dtype.Float32 {
			out[i] = n.Cast(wide[i], v.Elem)
		}
	}
	return out
}

// widenBranches makes two branches give float32 for what either has computed. It returns what gives
// the results of their If the types that they had.
func (n *Node) widenBranches(a, b *graph.Graph) (restore func([]*graph.Value) []*graph.Value) {
	given, widens := a.Outputs, make([]bool, len(a.Outputs))
	for i, x := range a.Outputs {
		if y := b.Outputs[i]; isStorage(x.Type) && x.Elem == y.Elem {
			from := []provenance{n.im.storage.provenance(x), n.im.storage.provenance(y)}
			widens[i] = slices.Contains(from, computed) && !slices.Contains(from, cache)
		}
	}
	for _, g := range []*graph.Graph{a, b} {
		end := n.subgraph(func() []*graph.Value {
			outputs := slices.Clone(g.Outputs)
			for i, v := range outputs {
				if widens[i] {
					outputs[i] = n.unrounded(v)
				}
			}
			return outputs
		})
		g.Nodes, g.Outputs = append(g.Nodes, end.Nodes...), end.Outputs
	}
	return func(results []*graph.Value) []*graph.Value { return n.renamed(results, given) }
}

// widenLoop makes a loop carry and stack float32 in place of storage types. restore gives its
// results the types that they had.
func (n *Node) widenLoop(initial []*graph.Value, body Body) (_ []*graph.Value, _ Body, restore func([]*graph.Value) []*graph.Value) {
	var stacked []*graph.Value
	wide := func(count *graph.Value, carried []*graph.Value) (*graph.Value, []*graph.Value, []*graph.Value) {
		more, next, scanned := body(count, n.renamed(carried, initial))
		stacked = scanned
		return more, convert(next, n.unrounded), convert(scanned, n.unrounded)
	}
	return convert(initial, n.unrounded), wide, func(results []*graph.Value) []*graph.Value {
		return n.renamed(results, slices.Concat(initial, stacked))
	}
}

// gather reads x at indices. From a table that was only widened, it widens just what it reads.
func (n *Node) gather(from []int, x, indices *graph.Value) *graph.Value {
	if op, ok := graph.DefinedBy[graph.Pointwise](x); ok && op.Op == graph.Row("cast") && x.Elem == dtype.Float32 && isStorage(x.Def.In[0].Type) {
		return n.Builder.Cast(n.Op(graph.Gather{From: from}, x.Def.In[0], indices), x.Elem)
	}
	return n.Op(graph.Gather{From: from}, x, indices)
}
