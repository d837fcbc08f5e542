package numbered

import (
	"maps"
	"slices"
	"sort"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/runner"
)

// Port describes an input or an output to a runner.
func Port(name string, t graph.Type) runner.Port {
	return runner.Port{Name: name, Type: t.Declared(), Dims: each(t.Shape, dim.Expr.String)}
}

// Ports describes those of g. The inputs have Ties, from which a stream works out the shapes that its
// caches start with.
func Ports(g *graph.Graph) (inputs, outputs []runner.Port) {
	for i, v := range g.Outputs {
		outputs = append(outputs, Port(g.OutputNames[i], v.Dense()))
	}
	t := tiesOf(g)
	for i, v := range g.Inputs {
		port := Port(g.InputNames[i], v.Dense())
		port.Ties = each(v.Shape, t.of)
		inputs = append(inputs, port)
	}
	return inputs, outputs
}

// ties is a union-find of the symbols of a graph's inputs.
type ties struct {
	number  map[dim.Expr]int // of each symbol, from 1
	parents []int
	sizes   []int // by root
}

func tiesOf(g *graph.Graph) *ties {
	t := &ties{number: map[dim.Expr]int{}}
	for _, symbol := range graph.BareSymbols(g.Inputs) {
		if t.number[symbol] == 0 {
			t.number[symbol] = len(t.number) + 1
		}
	}
	t.parents, t.sizes = graph.Axes(len(t.number)+1), make([]int, len(t.number)+1)
	violations, outputDims := alwaysChecked(g), map[dim.Expr]bool{}
	for _, v := range g.Outputs {
		for _, d := range v.Shape {
			outputDims[d] = true
		}
	}
	for _, d := range inOrder(outputDims) {
		if a := d.Atom(); a != nil && a.Op == dim.OpBroadcast {
			t.tie(d)
		}
	}
	for _, violation := range inOrder(violations) {
		for _, symbol := range violation.Symbols() {
			if t.number[symbol] == 0 {
				continue
			}
			if stride, base, linear := violation.Linear(symbol); linear && stride.Terms() == nil && stride.Offset() != 0 {
				if size, exact := base.Neg().DivExactly(stride); exact {
					t.tie(symbol, size)
				}
			} else if least := leastOf(violation, symbol); least > 1 && outputDims[symbol] {
				t.tie(symbol, dim.Const(least))
			}
		}
	}
	return t
}

func inOrder(set map[dim.Expr]bool) []dim.Expr {
	all := slices.Collect(maps.Keys(set))
	texts := make(map[dim.Expr]string, len(all))
	for _, e := range all {
		texts[e] = e.String()
	}
	sort.Slice(all, func(i, j int) bool { return texts[all[i]] < texts[all[j]] })
	return all
}

// alwaysChecked returns the violations of the shape constraints that a run of g checks whichever
// branches it takes. A branch may be there just for the case that a cache is empty.
func alwaysChecked(g *graph.Graph) map[dim.Expr]bool {
	checked := map[dim.Expr]bool{}
	for _, n := range g.Nodes {
		for _, c := range n.Constraints {
			checked[c.Violation] = true
		}
		if op, ok := n.Op.(graph.If); ok {
			otherwise := alwaysChecked(op.Else)
			for violation := range alwaysChecked(op.Then) {
				if otherwise[violation] {
					checked[violation] = true
				}
			}
		}
	}
	return checked
}

// leastOf returns n if a constraint says just that symbol is n or more, as a sliding window does of its cache.
func leastOf(violation, symbol dim.Expr) int64 {
	var least int64
	violation.Contains(func(a *dim.Atom) bool {
		for _, n := range []int64{a.A.Offset(), a.B.Offset()} {
			if n > 1 && violation == graph.Exceeds(dim.Const(n), symbol) {
				least = n
			}
		}
		return least > 0
	})
	return least
}

// tie notes that some dims have one size, if each is a number, an input's symbol or a broadcast of such.
func (t *ties) tie(dims ...dim.Expr) {
	var roots []int
	size := 0
	for i := 0; i < len(dims); i++ {
		d := dims[i]
		if n, fixed := d.Const(); fixed && n > 0 {
			size = int(n)
		} else if a := d.Atom(); a != nil && a.Op == dim.OpBroadcast {
			dims = append(dims, a.A, a.B)
		} else if t.number[d] != 0 {
			roots = append(roots, t.root(t.number[d]))
		} else {
			return
		}
	}
	for _, root := range roots {
		t.parents[root], t.sizes[roots[0]] = roots[0], max(size, t.sizes[root], t.sizes[roots[0]])
	}
}

func (t *ties) root(i int) int {
	for t.parents[i] != i {
		t.parents[i], i = t.parents[t.parents[i]], t.parents[i]
	}
	return i
}

func (t *ties) of(d dim.Expr) runner.Tie {
	root := t.root(t.number[d])
	return runner.Tie{Group: root, Size: t.sizes[root]}
}
