package ml

import (
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"TreeEnsemble":           {5: treeEnsemble},
		"TreeEnsembleClassifier": {1: treeClassifier},
		"TreeEnsembleRegressor":  {1: treeRegressor},
	})
}

// modeNames are the values of nodes_modes in the two older ops.
var modeNames = map[string]mode{
	"BRANCH_LEQ": atMost, "BRANCH_LT": below, "BRANCH_GTE": atLeast, "BRANCH_GT": over,
	"BRANCH_EQ": equal, "BRANCH_NEQ": unequal, "LEAF": leaf,
}

// reals returns an attribute that is floats or a tensor, under either of its names, or nil.
func reals(n *Node, name string) []float64 {
	for _, name := range []string{name + "_as_tensor", name} {
		if n.Has(name) {
			return n.ConstFloats(n.Const(n.Tensor(name)))
		}
	}
	return nil
}

// column returns an attribute that has an entry for each of count nodes or votes.
func column[T any](name string, count int, read func(name string) []T) []T {
	entries := read(name)
	if len(entries) != count {
		graph.Failf("its attribute %q has %d entries, but must have %d", name, len(entries), count)
	}
	return entries
}

// entry returns the entry of a list that an attribute numbers.
func entry[T any](list []T, what string, i int) T {
	if i < 0 || i >= len(list) {
		graph.Failf("it refers to %s %d, but there are %d", what, i, len(list))
	}
	return list[i]
}

// readNodes reads what all three ops say of their nodes in the same way.
func readNodes(n *Node, thresholds []float64) []treeNode {
	nodes := make([]treeNode, len(thresholds))
	tracks := n.IntsOf("nodes_missing_value_tracks_true", len(nodes), 0)
	for i, feature := range column("nodes_featureids", len(nodes), n.Ints) {
		nodes[i] = treeNode{feature: feature, threshold: thresholds[i], nanIsTrue: tracks[i] != 0}
	}
	return nodes
}

// readByID reads the trees of the older ops, which name a node by its tree and an id. The names of
// the attributes that hold the votes start with prefix.
func readByID(n *Node, prefix string, targets int) *forest {
	f := &forest{nodes: readNodes(n, reals(n, "nodes_values")), targets: targets}
	ofNodes := func(name string) []int { return column(name, len(f.nodes), n.Ints) }
	trees := ofNodes("nodes_treeids")
	place := placesOf(trees, ofNodes("nodes_nodeids"))
	yes, no, isChild := ofNodes("nodes_truenodeids"), ofNodes("nodes_falsenodeids"), make([]bool, len(f.nodes))
	for i, name := range column("nodes_modes", len(f.nodes), n.Texts) {
		node, known := &f.nodes[i], false
		if node.mode, known = modeNames[name]; !known {
			graph.Failf("one of its nodes has the unknown mode %q", name)
		}
		if node.mode != leaf {
			node.yes, node.no = place(trees[i], yes[i]), place(trees[i], no[i])
			isChild[node.yes], isChild[node.no] = true, true
		}
	}
	rooted := map[int]bool{}
	for i, tree := range trees {
		if !isChild[i] && !rooted[tree] {
			f.roots, rooted[tree] = append(f.roots, i), true
		}
	}
	if i := slices.IndexFunc(trees, func(tree int) bool { return !rooted[tree] }); i >= 0 {
		graph.Failf("tree %d has a cycle", trees[i])
	}

	weights := reals(n, prefix+"_weights")
	ofVotes := func(name string) []int { return column(prefix+name, len(weights), n.Ints) }
	trees, ids := ofVotes("_treeids"), ofVotes("_nodeids")
	firsts := make([]vote, len(weights)) // most leaves have one vote, which then takes no allocation
	for i, target := range ofVotes("_ids") {
		node := &f.nodes[place(trees[i], ids[i])]
		if node.votes == nil {
			node.votes = firsts[i : i : i+1]
		}
		node.votes = append(node.votes, vote{target, weights[i]})
	}
	return f
}

// placesOf returns a function that finds a node in the lists. Most exporters number those of a tree
// in order, so only the rest need a table, which for a large forest would take most of the import.
func placesOf(trees, ids []int) func(tree, id int) int {
	first, strays := map[int]int{}, map[[2]int]int{}
	find := func(tree, id int) (int, bool) {
		if i := first[tree] + id; i >= 0 && i < len(ids) && trees[i] == tree && ids[i] == id {
			return i, true
		}
		i, ok := strays[[2]int{tree, id}]
		return i, ok
	}
	for i, tree := range trees {
		if _, seen := first[tree]; !seen {
			first[tree] = i
		}
		if at, ok := find(tree, ids[i]); !ok {
			strays[[2]int{tree, ids[i]}] = i
		} else if at != i {
			graph.Failf("tree %d has two nodes with the id %d", tree, ids[i])
		}
	}
	return func(tree, id int) int {
		i, ok := find(tree, id)
		if !ok {
			graph.Failf("tree %d has no node %d", tree, id)
		}
		return i
	}
}

// based adds base values to the columns of scores, if there are any.
func based(n *Node, scores *Value, base []float64) *Value {
	if len(base) == 0 {
		return scores
	}
	if len(base) > 1 && dim.Const(len(base)) != scores.Shape[1] {
		graph.Failf("it has %d base values for %v targets", len(base), scores.Shape[1])
	}
	return n.Add(scores, n.Cast(importer.List(n, base), scores.Elem))
}

func treeRegressor(n *Node) {
	scores := readByID(n, "target", n.Int("n_targets", 1)).predict(n, n.Choice("aggregate_function", "SUM", "AVERAGE", "MIN", "MAX"))
	n.Return(regress(n, transformOf(n), n.Cast(based(n, scores, reals(n, "base_values")), dtype.Float32)))
}

func treeClassifier(n *Node) {
	labels, base, ids := labelsOf(n), reals(n, "base_values"), n.Ints("class_ids")
	f := readByID(n, "class", labels.Len())
	if labels.Len() != 2 || len(ids) == 0 || slices.Min(ids) != slices.Max(ids) {
		scores := based(n, f.predict(n, "SUM"), base)
		classify(n, labels, best(n, scores), scores)
		return
	}
	// Exporters give two classes one score. It is for the second, though most call it class 0, and
	// only the weights tell a random forest's share of votes from a boosted margin.
	isShare, threshold := slices.Min(reals(n, "class_weights")) >= 0, 0.0
	if isShare && !exponential(n) {
		threshold = 0.5
	}
	if ids[0] != 0 {
		scores := based(n, f.predict(n, "SUM"), base)
		classify(n, labels, above(n, n.Slice(scores, 1, dim.One, dim.One), threshold), scores)
		return
	}
	f.targets = 1
	score := based(n, f.predict(n, "SUM"), base[:min(len(base), 1)])
	classify(n, labels, above(n, score, threshold), bothClasses(n, score, isShare))
}

// treeEnsemble lists branches and leaves apart, and refers to each by its place.
func treeEnsemble(n *Node) {
	n.Expect("n_targets", "tree_roots", "nodes_modes")
	nodes, weights := readNodes(n, reals(n, "nodes_splits")), reals(n, "leaf_weights")
	branches, leaves := graph.Axes(len(nodes)), importer.Span(len(nodes), len(nodes)+len(weights))
	children := func(side string) []int {
		ids, isLeaf := column("nodes_"+side+"nodeids", len(branches), n.Ints), column("nodes_"+side+"leafs", len(branches), n.Ints)
		for i, id := range ids {
			if isLeaf[i] != 0 {
				ids[i] = entry(leaves, "leaf", id)
			} else {
				ids[i] = entry(branches, "node", id)
			}
		}
		return ids
	}
	yes, no, members := children("true"), children("false"), reals(n, "membership_values")
	for i, m := range column("nodes_modes", len(branches), func(name string) []int { return n.ConstInts(n.Const(n.Tensor(name))) }) {
		if m < 0 || m >= int(leaf) {
			graph.Failf("one of its nodes has the unknown mode %d", m)
		}
		node := &nodes[i]
		if node.mode, node.yes, node.no = mode(m), yes[i], no[i]; node.mode == member {
			if len(members) == 0 {
				graph.Failf("it has no membership_values left for node %d", i)
			}
			if end := slices.IndexFunc(members, math.IsNaN); end >= 0 {
				node.members, members = members[:end], members[end+1:]
			} else {
				node.members, members = members, nil
			}
		}
	}
	for i, target := range column("leaf_targetids", len(weights), n.Ints) {
		nodes = append(nodes, treeNode{mode: leaf, votes: []vote{{target, weights[i]}}})
	}
	f := &forest{nodes: nodes, targets: n.Int("n_targets", 0)}
	for _, root := range n.Ints("tree_roots") {
		f.roots = append(f.roots, entry(branches, "node", root))
	}
	scores := f.predict(n, entry(aggregates, "aggregate_function", n.Int("aggregate_function", 1)))
	n.Return(n.Cast(regress(n, entry(transforms, "post_transform", n.Int("post_transform", 0)), scores), n.In(0).Elem))
}
