package ops

import (
	"cmp"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() { register(importer.Ops{"TfIdfVectorizer": {9: tfIdfVectorizer}}) }

// A trie holds the n-grams to count, with a level for each length. A prefix is known by its place
// in its level, and a token by its place in the sorted vocabulary.
type trie []struct {
	edges  []int64 // ascending: the prefix before, times the size of the vocabulary, plus the last token
	counts []int64 // the column that counts each prefix, or -1; and a last -1, for those not found
}

// newTrie takes the pool of n-grams as tokens, where those of each length start, and their columns.
func newTrie(pool []int64, vocabulary int64, starts, columns []int) trie {
	var grams [][]int64 // ever longer
	for i, start := range starts {
		end := len(pool)
		if i+1 < len(starts) {
			end = starts[i+1]
		}
		if start < 0 || start > end || end > len(pool) || (end-start)%(i+1) != 0 {
			graph.Failf("its ngram_counts do not mark whole %d-grams in a pool of %d", i+1, len(pool))
		}
		grams = slices.AppendSeq(grams, slices.Chunk(pool[start:end], i+1))
	}
	if len(columns) != len(grams) || len(grams) == 0 || slices.Min(columns) < 0 {
		graph.Failf("it has %d ngram_indexes for %d n-grams, and needs one that is not negative for each", len(columns), len(grams))
	}
	t, prefixes := make(trie, len(grams[len(grams)-1])), make([]int64, len(grams))
	for depth := range t {
		for i, gram := range grams {
			prefixes[i] = prefixes[i]*vocabulary + gram[depth]
		}
		level := &t[depth]
		level.edges, prefixes = numbered(prefixes)
		level.counts = slices.Repeat([]int64{-1}, len(level.edges)+1)
		for len(grams) > 0 && len(grams[0]) == depth+1 {
			level.counts[prefixes[0]] = int64(columns[0])
			grams, prefixes, columns = grams[1:], prefixes[1:], columns[1:]
		}
	}
	return t
}

// numbered returns the distinct items in order, and the place of each item among them.
func numbered[T cmp.Ordered](items []T) (distinct []T, places []int64) {
	distinct = slices.Compact(slices.Sorted(slices.Values(items)))
	for _, item := range items {
		place, _ := slices.BinarySearch(distinct, item)
		places = append(places, int64(place))
	}
	return distinct, places
}

// tokenize numbers the elements of x and of the node's pool by the vocabulary of that pool.
func tokenize(n *Node, x *Value) (tokens *Value, pool []int64, vocabulary int64) {
	if x.Elem == dtype.String {
		words, pool := numbered(n.Texts("pool_strings"))
		return n.Find(x, n.Strs(words...)), pool, int64(len(words))
	}
	given := n.Tensor("pool_int64s")
	if given.Elem != dtype.Int64 || !x.Elem.IsInt() {
		graph.Failf("it cannot look for %v in a pool of %v", x.Type, given.Elem)
	}
	words, pool := numbered(value.Elems[int64](given))
	return n.Find(n.Cast(x, dtype.Int64), importer.List(n, words)), pool, int64(len(words))
}

// tfIdfVectorizer walks down the trie from every token with every skip at once.
func tfIdfVectorizer(n *Node) {
	n.Expect("mode", "min_gram_length", "max_gram_length", "max_skip_count")
	x, columns, skips := n.In(0), n.Ints("ngram_indexes"), n.Int("max_skip_count", 0)
	shortest, longest := n.Int("min_gram_length", 0), n.Int("max_gram_length", 0)
	if x.Rank() > 2 || shortest < 1 || longest < shortest || skips < 0 {
		graph.Failf("it cannot count grams of %d to %d tokens, with up to %d skipped, in %v", shortest, longest, skips, x.Type)
	}
	tokens, pool, vocabulary := tokenize(n, x)
	t, width := newTrie(pool, vocabulary, n.Ints("ngram_counts"), columns), dim.Const(slices.Max(columns)).Plus(1)

	tokens = n.Reshape(tokens, graph.Lift(x.Shape, 2)...)
	batch, length := tokens.Shape[0], tokens.Shape[1]
	strides := n.Add(n.Unsqueeze(n.Iota(dim.Min(dim.Const(skips), length).Plus(1)), 1), 1)
	counts, prefixes := n.Full(dtype.Int32, 0, batch, width.Plus(1)), n.Of(dtype.Int64, 0) // the last column takes the misses
	for depth, level := range t[:min(longest, len(t))] {
		token := n.Unsqueeze(tokens, 1) // [batch, skip, start]; a single token has no skips
		if depth > 0 {
			at := n.Add(n.Iota(length), n.Mul(strides, depth))
			token = n.Where(n.Less(at, length), n.Take(tokens, 1, n.Min(at, length.Plus(-1))), -1)
		}
		prefixes = n.Search(graph.Match, importer.List(n, level.edges), n.Where(n.Less(token, 0), -1, n.Add(n.Mul(prefixes, vocabulary), token)))
		if depth+1 >= shortest {
			column := n.Take(importer.List(n, level.counts), 0, prefixes)
			counts = n.Op(graph.Scatter{From: []int{0, graph.Indexed}, By: graph.Sum}, counts, n.Full(dtype.Int32, 1, column.Shape...), column)
		}
	}
	y := n.Cast(n.Slice(counts, 1, dim.Expr{}, width), dtype.Float32)
	mode := n.Choice("mode", "TF", "IDF", "TFIDF")
	if mode == "IDF" {
		y = n.Min(y, 1)
	}
	if mode != "TF" && len(n.Floats("weights")) > 0 {
		// The weights are in the order of the pool, and not of the columns.
		at := n.Const(n.Tensor("ngram_indexes"))
		weights := n.Conform(n.Const(n.Tensor("weights")), "the list of weights", at.Shape...)
		y = n.Mul(y, n.Op(graph.Scatter{From: []int{graph.Indexed}}, n.Full(dtype.Float32, 0, width), weights, at))
	}
	n.Return(n.Reshape(y, y.Shape[2-max(x.Rank(), 1):]...))
}
