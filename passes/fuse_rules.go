package passes

import (
	"cmp"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

const (
	// mostMembers keeps a kernel's code within the instruction cache, and its compile time short.
	mostMembers = 96
	// mostRecomputed is the cost that a kernel may repeat in order to spare another launch.
	mostRecomputed = 4
	// longestFree bounds the chain of views that is copied into each kernel.
	longestFree = 12
)

// A fact is what fusion needs to know of the way to a value.
type fact struct {
	free    int         // how many free nodes in a row end in it
	anchor  *graph.Node // the last contraction or reduction that leads to it by aligned pointwise ops
	at      int         // the anchor's position
	expands bool        // it is a cheap function of narrower elements
	repeats bool        // it is a view of a broadcast, which its layout may no longer say
}

func survey(g *graph.Graph) map[*graph.Value]fact {
	facts, uses := map[*graph.Value]fact{}, g.Uses()
	for at, n := range g.Nodes {
		var k fact
		switch op := n.Op.(type) {
		case graph.MatMul, graph.Conv, graph.Winograd, graph.PackedMatMul, graph.Reduce:
			k = fact{anchor: n, at: at}
		case graph.Pointwise, graph.Store:
			// An op on repeated bytes alone takes the fields out of packed ones.
			k.expands = n.Cost() <= mostRecomputed && (n.Out[0].Elem.Size() == 1 || slices.ContainsFunc(n.In, func(v *graph.Value) bool { return facts[v].expands }))
			for _, v := range n.In {
				if from := facts[v]; from.anchor != nil && from.at >= k.at {
					k.anchor, k.at = from.anchor, from.at
				}
				k.expands = k.expands && (facts[v].expands || facts[v].repeats || v.Layout.Packing == graph.Broadcasted)
			}
			widens := len(n.In) == 1 && n.In[0].Elem.Size() < n.Out[0].Elem.Size()
			// Bytes that several nodes read are stored in any case, and are cheaper to widen again than to store wide as well.
			if k.expands = k.expands || widens; widens && n.In[0].Elem.Size() == 1 && n.In[0].Elem.IsInt() && uses[n.In[0]] > 1 {
				k.anchor, k.at = nil, 0
			}
		case graph.View, graph.Pad, graph.Unpack:
			from := facts[n.In[0]]
			k = fact{free: (from.free + 1) % longestFree, expands: from.expands, repeats: graph.Is[graph.View](n.Out[0]) && (from.repeats || n.In[0].Layout.Packing == graph.Broadcasted)}
			if graph.Is[graph.Broadcast](n.Out[0]) && from.anchor != nil && !graph.IsContraction(from.anchor.Op) {
				k.anchor, k.at = from.anchor, from.at
			}
		case graph.Iota:
			k.free = 1
		case graph.Dims:
			if len(op.Values) == 1 {
				k.free = 1
			}
		case graph.Const:
			if v := n.Out[0]; v.IsPlain() && v.Len() == dim.One && v.Elem.Size() <= 8 {
				k.free = 1
			}
		}
		for _, v := range n.Out {
			facts[v] = k
		}
	}
	return facts
}

// isFree reports whether n costs a kernel only arithmetic on indices.
func (f *fuser) isFree(n *graph.Node) bool { return len(n.Out) == 1 && f.facts[n.Out[0]].free > 0 }

// computes reports whether n can be a member of a kernel. Of a pointwise op it asks only for a template.
func computes(n *graph.Node) bool {
	switch op := n.Op.(type) {
	case graph.Pointwise:
		return op.Op.PointOp() != ""
	case graph.Store, graph.Reduce, graph.Gather, graph.Search, graph.MatMul, graph.Conv, graph.Winograd, graph.PackedMatMul:
		return true
	}
	return false
}

// mustBeStored reports whether n reads operand i at places that it chooses, or not at all.
func mustBeStored(n *graph.Node, i int) bool {
	switch op := n.Op.(type) {
	case graph.Gather, graph.Search, graph.Pad, graph.Unpack, graph.Winograd:
		return i == 0
	case graph.PackedMatMul:
		return true
	case graph.Conv:
		return i == 0 && slices.ContainsFunc(slices.Concat(op.Before, op.After), func(d dim.Expr) bool { return d != dim.Expr{} })
	}
	return false
}

// A refusal says why a value goes through memory, in words that follow "because". The rules give ""
// for consent, so cmp.Or of several is the first objection.
type refusal = string

func unless(ok bool, why refusal) refusal {
	if ok {
		return ""
	}
	return why
}

func (f *fuser) unlessSkipped(rule string) refusal { return unless(f.runs(rule), rule+" is skipped") }

const (
	misaligned = "its reader takes it through a view or a broadcast, not element for element"
	oneProduct = "its reader's kernel has a matmul or convolution already"
	readTwice  = "several kernels read it"
)

// host returns the group of n's first reader and n's path there, or else why n may not join it.
func (f *fuser) host(n *graph.Node, uses []use) (*group, path, refusal) {
	if len(uses) == 0 {
		return nil, path{}, "nothing reads it"
	}
	first := slices.MinFunc(uses, func(a, b use) int { return a.position() - b.position() })
	g, p, shared := first.group, first.path, false
	if g == nil {
		return nil, p, "its first reader takes whole tensors, as a concat, a scatter, a library call, a branch and a loop do"
	}
	why := unless(len(g.members) < mostMembers, "its reader's kernel is as long as one may be")
	for _, u := range uses {
		if u.group != g {
			shared = true
			continue
		}
		why = cmp.Or(why,
			unless(!u.stored, "its reader needs it in memory, to gather from it, to pad it or to merge axes that lie apart"),
			unless(u.id == p.id, "its reader's kernel takes it at several different places"))
	}
	if why == "" {
		why = f.admit(g, n, &p, len(uses), shared)
	}
	return g, p, why
}

// admit decides whether g takes in n, which it reaches by p. Other kernels read a shared value too.
func (f *fuser) admit(g *group, n *graph.Node, p *path, uses int, shared bool) refusal {
	v := n.Out[0]
	k, whole := f.facts[v], p.id == 0 && slices.Equal(v.Shape, g.shape)
	switch {
	case graph.IsContraction(n.Op):
		return cmp.Or(f.unlessSkipped(fuseEpilogues), unless(!g.contracts, oneProduct), unless(whole, misaligned),
			unless(g.rows == nil, "its reader's kernel reduces whole rows, and a product is made a tile at a time"))
	case graph.Is[graph.Reduce](v):
		return cmp.Or(unless(p.id == 0, misaligned), f.admitRows(g, n))
	case p.prologue:
		return cmp.Or(f.unlessSkipped(fuseEpilogues),
			unless(k.expands, "a matmul or convolution reads it, and would compute each element many times"), unless(!shared, readTwice))
	case k.expands && whole && !shared && g.contracts && f.runs(fuseEpilogues):
		// What passes between two products' kernels is then the narrow elements.
		p.repeats = false
	case k.anchor != nil && graph.IsContraction(k.anchor.Op) && f.runs(fuseEpilogues):
		// Once a value is summed, its own kernel has it at hand and any other must load it.
		return cmp.Or(unless(!g.contracts, "it is finished in the kernel of the product before it, and "+oneProduct), unless(whole, misaligned),
			unless(g.rows == nil || uses == 1, "it is finished in the kernel of the product before it, and a reduction reads it more than once"))
	case !f.runs(fusePointwise):
		return f.unlessSkipped(fusePointwise)
	case whole && shared && g.rows != nil && k.anchor != nil && f.admitRows(g, k.anchor) != "":
		// The kernel of its own reduction then stores nothing else.
		return readTwice
	case whole:
		p.repeats = false
	case p.id == 0 && k.anchor != nil && slices.Equal(v.Shape, k.anchor.Out[0].Shape) && f.admitRows(g, k.anchor) == "":
		// It is computed once for each row, as the reduction is.
		g.rows, p.repeats = k.anchor.Op.(graph.Reduce).Axes, false
	case p.id == 0 && g.rows != nil && slices.Equal(v.Shape, reducedShape(g)):
		p.repeats = false
	case shared:
		return readTwice
	case k.anchor != nil:
		return "it is finished in the kernel of the sum before it, and " + misaligned
	case p.repeats || p.id == 0:
		if g.recomputed+n.Cost() > mostRecomputed || v.Elem.Size() > 4 || n.In[0].Elem.Size() > 4 {
			return "its reader takes each element many times, and computing it again would cost more than loading it"
		}
		g.recomputed += n.Cost()
	}
	return ""
}

// admitRows decides whether g can hold a reduction whose result is aligned in it.
func (f *fuser) admitRows(g *group, n *graph.Node) refusal {
	op, reduces := n.Op.(graph.Reduce)
	if !reduces || g.contracts {
		return "a reduction cannot share a kernel with a matmul or convolution"
	}
	if g.rows != nil {
		return cmp.Or(f.unlessSkipped(fuseRows),
			unless(slices.Equal(g.rows, op.Axes) && slices.Equal(g.shape, n.In[0].Shape), "its reader's kernel reduces other rows"))
	}
	return cmp.Or(f.unlessSkipped(fuseRows),
		unless(slices.Equal(g.shape, n.In[0].Shape) || slices.Equal(g.shape, n.Out[0].Shape), "its reader has the shape of neither the reduction's operand nor its result"))
}

func reducedShape(g *group) []dim.Expr {
	shape := slices.Clone(g.shape)
	for _, axis := range g.rows {
		shape[axis] = dim.One
	}
	return shape
}
