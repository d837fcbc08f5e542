package importer

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

// A type forgets much where control flow joins: a tensor of rank 1 or 2 has any rank, and a size of 1
// or 2 is a new symbol. The importer remembers the possibilities beside the type, so that a later node
// needs a case only for those.

// mostSizes bounds the values that are remembered for one size.
const mostSizes = graph.MaxRank + 1

// possibleTypes returns the ranked types of which v must have one, or nil if those are not known.
func (im *importer) possibleTypes(v *graph.Value) []graph.Type {
	if v.IsRanked() {
		return []graph.Type{v.Dense()}
	}
	return im.possible[v]
}

// eitherOf returns the types that a value can have if it is one of values, or nil.
func (im *importer) eitherOf(values ...*graph.Value) (types []graph.Type) {
	for _, v := range values {
		if im.possibleTypes(v) == nil {
			return nil
		}
		types = append(types, im.possibleTypes(v)...)
	}
	return types
}

// JoinByRank joins the types that have the same rank.
func JoinByRank(types []graph.Type) (joined []graph.Type) {
	for _, t := range types {
		if i, found := slices.BinarySearchFunc(joined, t, func(a, b graph.Type) int { return a.Rank() - b.Rank() }); found {
			joined[i] = Join(joined[i], t)
		} else {
			joined = slices.Insert(joined, i, t)
		}
	}
	return joined
}

// OneOf notes that v, a result whose type was declared, has one of types. It returns v.
func (n *Node) OneOf(v *graph.Value, types []graph.Type) *graph.Value {
	im := n.im
	if types == nil {
		return v
	}
	if v.AnyRank {
		im.possible[v] = JoinByRank(convert(types, im.visible))
		return v
	}
	for axis, d := range v.Shape {
		s, isSymbol := im.sources[d]
		if !isSymbol || slices.ContainsFunc(types, func(t graph.Type) bool { return t.Shape[axis] == d }) {
			continue
		}
		var among []int64
		for _, t := range types {
			sizes := im.possibleSizes(t.Shape[axis])
			if among = append(among, sizes...); sizes == nil {
				among = nil
				break
			}
		}
		s.among = few(among)
		im.sources[d] = s
	}
	return v
}

// possibleSizes returns the values that d can take, or nil if those are not known or not few.
func (im *importer) possibleSizes(d dim.Expr) []int64 {
	if d == graph.AnySize {
		return nil
	}
	if lowest, highest := d.Bounds(); 0 <= lowest && highest < mostSizes && !FromData(d) && len(d.Symbols()) > 0 {
		return convert(Span(int(lowest), int(highest)+1), func(size int) int64 { return int64(size) })
	}
	open := []dim.Expr{d}
	for _, symbol := range d.Symbols() {
		among := im.sources[symbol].among
		if among == nil || len(open)*len(among) > mostSizes*mostSizes {
			return nil
		}
		var next []dim.Expr
		for _, e := range open {
			for _, size := range among {
				next = append(next, e.Substitute(map[dim.Expr]dim.Expr{symbol: dim.Const(size)}))
			}
		}
		open = next
	}
	return few(convert(open, func(e dim.Expr) int64 { return max(e.Offset(), 0) }))
}

func few(sizes []int64) []int64 {
	slices.Sort(sizes)
	if sizes = slices.Compact(sizes); len(sizes) > mostSizes {
		return nil
	}
	return sizes
}
