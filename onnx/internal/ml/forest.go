package ml

import (
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/library"
	"github.com/smelt/smelt/onnx/internal/importer"
)

// A forest is a tree ensemble, whichever op spelled it.
type forest struct {
	nodes   []treeNode
	roots   []int
	targets int
}

type treeNode struct {
	mode      mode
	feature   int
	threshold float64
	members   []float64
	nanIsTrue bool
	yes, no   int
	votes     []vote // of a leaf
}

type vote struct {
	target int
	weight float64
}

// A mode is the test that a node makes. TreeEnsemble numbers them in this order.
type mode int

const (
	atMost mode = iota
	below
	atLeast
	over
	equal
	unequal
	member
	leaf
)

// aggregates are the values of aggregate_function, in the order in which TreeEnsemble numbers them.
var aggregates = []string{"AVERAGE", "SUM", "MIN", "MAX"}

// predict returns the votes of all trees for each sample, aggregated by target.
func (f *forest) predict(n *Node, aggregate string) *Value {
	x := samples(n, n.In(0), precision(n.In(0)))
	if f.targets < 1 || f.targets > math.MaxInt32 {
		graph.Failf("it cannot have %d targets", f.targets)
	}
	l := layout{forest: f, done: make([]fork, len(f.nodes)), isDone: make([]bool, len(f.nodes)), keepsZeros: aggregate == "MIN" || aggregate == "MAX", features: 1}
	l.forks, l.spans = make([]library.Fork[float64], 0, len(f.nodes)), make([]uint32, 0, 2*len(f.nodes))
	l.targets, l.weights = make([]uint32, 0, len(f.nodes)), make([]float64, 0, len(f.nodes))
	roots := make([]uint32, len(f.roots))
	for i, root := range f.roots {
		roots[i] = l.place(l.node(root, 0))
	}
	for i := range f.nodes { // a cycle can cut itself off from what then passes for the root
		l.node(i, 0)
	}
	n.Require(graph.Exceeds(dim.Const(l.features), x.Shape[1]), "its trees read {} features, but its input has {}", dim.Const(l.features), x.Shape[1])

	forks, weights := library.ForkTable(l.forks), n.Cast(importer.List(n, l.weights), x.Elem)
	var narrowed []library.Fork[float32]
	if x.Elem == dtype.Float32 {
		narrowed = narrow(l.forks)
		forks = library.ForkTable(narrowed)
	}
	scores := graph.Tensor(x.Elem, x.Shape[0], dim.Const(f.targets))
	call := func(name string, weights *Value) *Value {
		spans := n.Reshape(importer.List(n, l.spans), dim.Consts(len(l.forks), 2)...)
		return n.Call(name, scores, x, n.Const(forks), importer.List(n, roots), spans, importer.List(n, l.targets), weights, n.Of(dtype.Int64, f.targets))
	}
	sum := func() *Value {
		args := []*Value{x}
		if narrowed != nil {
			for _, table := range library.PackForest(narrowed, roots, l.spans, l.targets, l.weights, f.targets) {
				args = append(args, n.Const(table))
			}
		}
		if len(args) == 1 {
			return call("SumForest", weights)
		}
		return n.Call("SumPackedForest", scores, args...)
	}
	orZero := func(scores *Value) *Value { return n.Where(n.Apply("isnan", scores), 0, scores) }
	switch aggregate {
	case "AVERAGE":
		return n.Div(sum(), len(roots))
	case "MIN":
		return orZero(n.Neg(call("MaxForest", n.Neg(weights))))
	case "MAX":
		return orZero(call("MaxForest", weights))
	}
	return sum()
}

// narrow rounds the bounds inwards, so that each test has the same result for every float32.
func narrow(forks []library.Fork[float64]) []library.Fork[float32] {
	up := func(x float64) float32 {
		if rounded := float32(x); float64(rounded) < x {
			return math.Nextafter32(rounded, float32(math.Inf(1)))
		}
		return float32(x)
	}
	out := make([]library.Fork[float32], len(forks))
	for i, f := range forks {
		out[i] = library.Fork[float32]{Low: up(f.Low), High: -up(-f.High), Feature: f.Feature, Next: f.Next}
	}
	return out
}

// maxDepth bounds the recursion. Trained trees are dozens deep, and a chain that spells a set has a
// node for each member.
const maxDepth = 100_000

// A layout turns a forest into the library's tables, in which every test is for an interval and
// children lie side by side before their parent.
type layout struct {
	*forest
	keepsZeros bool   // a vote of zero counts, as it does not in a sum
	done       []fork // by node, since several parents may share one
	isDone     []bool
	features   int

	forks          []library.Fork[float64]
	spans, targets []uint32
	weights        []float64
}

// A fork is a node that has no place yet. It can be given several, and each shares its children.
type fork struct {
	library.Fork[float64]
	isLeaf bool
	votes  [2]uint32
}

func (l *layout) place(f fork) uint32 {
	at := uint32(len(l.forks))
	if f.isLeaf {
		f.Low, f.High, f.Next = math.NaN(), math.NaN(), at
	}
	l.forks, l.spans = append(l.forks, f.Fork), append(l.spans, f.votes[:]...)
	return at
}

func (l *layout) node(i, depth int) fork {
	if depth > min(len(l.nodes), maxDepth) {
		graph.Failf("one of its trees has a cycle, or is deeper than the limit of %d", maxDepth)
	}
	switch node := &l.nodes[i]; {
	case l.isDone[i]:
	case node.mode == leaf:
		l.done[i] = l.leaf(node.votes)
	default:
		l.done[i] = l.branch(node, l.node(node.yes, depth+1), l.node(node.no, depth+1))
	}
	l.isDone[i] = true
	return l.done[i]
}

func (l *layout) leaf(votes []vote) fork {
	first := uint32(len(l.targets))
	for _, v := range votes {
		if v.target < 0 || v.target >= l.forest.targets {
			graph.Failf("a leaf votes for target %d, but there are %d", v.target, l.forest.targets)
		}
		if v.weight != 0 || l.keepsZeros {
			l.targets, l.weights = append(l.targets, uint32(v.target)), append(l.weights, v.weight)
		}
	}
	return fork{isLeaf: true, votes: [2]uint32{first, uint32(len(l.targets))}}
}

// branch has to choose intervals such that NaN, which lies in none, goes the right way.
func (l *layout) branch(node *treeNode, yes, no fork) fork {
	if node.feature < 0 || node.feature >= math.MaxInt32 {
		graph.Failf("a node reads feature %d", node.feature)
	}
	l.features = max(l.features, node.feature+1)
	var between func(low, high float64, inside, outside fork) fork
	between = func(low, high float64, inside, outside fork) fork {
		if low > math.Inf(-1) && high < math.Inf(1) { // a packed fork has one bound
			inside, high = between(math.Inf(-1), high, inside, outside), math.Inf(1)
		}
		next := l.place(outside)
		l.place(inside)
		return fork{Fork: library.Fork[float64]{Low: low, High: high, Feature: uint32(node.feature), Next: next}}
	}
	t, inf, members := node.threshold, math.Inf(1), node.members
	switch {
	case node.mode == unequal:
		return between(t, t, no, yes)
	case node.mode == equal:
		members = []float64{t}
	case node.mode != member && !math.IsNaN(t):
		mode := node.mode
		if node.nanIsTrue { // the opposite test, with the children swapped
			mode, yes, no = over-mode, no, yes
		}
		bounds := [...][2]float64{atMost: {-inf, t}, below: {-inf, beyond(t, -inf)}, atLeast: {t, inf}, over: {beyond(t, inf), inf}}[mode]
		return between(bounds[0], bounds[1], yes, no)
	}
	var bisect func(sorted []float64) fork
	bisect = func(sorted []float64) fork {
		switch half := len(sorted) / 2; len(sorted) {
		case 0:
			return no
		case 1:
			return between(sorted[0], sorted[0], yes, no)
		default:
			return between(sorted[half], inf, bisect(sorted[half:]), bisect(sorted[:half]))
		}
	}
	test := bisect(slices.Sorted(slices.Values(members)))
	if node.nanIsTrue {
		return between(-inf, inf, test, yes)
	}
	return test
}

// beyond returns the next number from x towards an infinity, or NaN if there is none.
func beyond(x, infinity float64) float64 {
	if x == infinity {
		return math.NaN()
	}
	return math.Nextafter(x, infinity)
}
