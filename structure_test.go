package smelt_test

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/casetest"
	"github.com/smelt/smelt/internal/testing/onnxtext"
	"github.com/smelt/smelt/runtime"
)

const (
	constants = `<int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] step = {1}, int64[1] flat = {-1}, float least = {0}>`
	// kept holds the positive elements of x, and found is a scalar if there is just one.
	detect = ` good = Greater(x, least)  kept = Compress(x, good)  found = Squeeze(kept) `
	// This is how TorchScript exports q = kept.squeeze(0).
	guardedSqueeze = ` dims = Shape(kept)  rows = Gather(dims, zero)  lone = Equal(rows, one)
		q = If<then_branch = t() => (p) { p = Squeeze(kept, first) }, else_branch = e() => (kept) {}>(lone) `
	// The ints of a vector v that only a run can tell, with a length that only a run can tell.
	computedInts = ` whole = Cast<to=7>(v)  valid = Less(whole, hundred)  ints = Compress(whole, valid)  hundred = Constant<value_int=100>() `
)

// runTimeStructure has models whose sizes, ranks or axes only a run can tell, and pairs of inputs and
// results. Those that are not deferred compile to one graph, which runtime.Open can run.
var runTimeStructure = []struct {
	name, signature, nodes string
	deferred               bool
	pairs                  []string
}{
	{name: "one detection", signature: `g(float[N] x) => (y, found)`, nodes: detect + `twice = Add(found, found)  y = Reshape(twice, flat)`,
		pairs: []string{`float[3] {1, -1, 2}`, `float[2] {2, 4}, float[2] {1, 2}`, `float[2] {-1, 3}`, `float[1] {6}, float {3}`, `float[1] {-1}`, `float[0] {}, float[0] {}`}},
	{name: "a guarded squeeze", signature: `g(float[N] x) => (y, ones)`,
		nodes: detect + guardedSqueeze + `y = Unsqueeze(q, first)  s = Shape(q)  ones = ConstantOfShape<value = float[1] {1}>(s)`,
		pairs: []string{`float[3] {1, -1, 2}`, `float[1,2] {1, 2}, float[2] {1, 1}`, `float[2] {-1, 3}`, `float[1] {3}, float {1}`}},
	{name: "a rank that the next node cannot take", signature: `g(float[N] x) => (y)`, nodes: detect + `y = Concat<axis=0>(found, x)`,
		pairs: []string{`float[2] {1, 2}`, `float[4] {1, 2, 1, 2}`, `float[1] {1}`, `error: Concat "y": its input 0 has rank 0`}},
	{name: "strings of either rank", signature: `g(float[N] x, string[N] names) => (y)`,
		nodes: `good = Greater(x, least)  at = NonZero(good)  few = Squeeze(at)  y = Gather(names, few)`,
		pairs: []string{`float[2] {1, 2}, string[2] {"a", "b"}`, `string[2] {"a", "b"}`, `float[2] {-1, 2}, string[2] {"a", "b"}`, `string {"b"}`}},
	{name: "float16 of either rank", signature: `g(float[N] x, int64 n) => (y)`,
		nodes: detect + `h = Cast<to=10>(found)  y = Loop<body = b(i, c, u) => (c, w) { w = Add(u, h) }>(n, "", h)`, deferred: true,
		pairs: []string{`float[2] {1, 2}, int64 {2}`, `float16[2] {3, 6}`, `float[2] {-1, 2}, int64 {1}`, `float16 {4}`}},
	{name: "a condition of either rank", signature: `g(float[N] x) => (y)`,
		nodes: detect + `c = Less(least, found)  y = If<then_branch = t() => (x) {}, else_branch = e() => (kept) {}>(c)`,
		pairs: []string{`float[2] {-1, 2}`, `float[2] {-1, 2}`}},
	{name: "stacks of either rank", signature: `g(float[T,N] all, int64 n) => (y, counts)`,
		nodes: `z, counts = Loop<body = b(i, c) => (c, found, i) { x = Gather(all, i) ` + detect + `}>(n, "")  y = Neg(z)`,
		pairs: []string{
			`float[2,2] {1, -1, -1, 2}, int64 {2}`, `float[2] {-1, -2}, int64[2] {0, 1}`,
			`float[2,2] {1, 3, 4, 2}, int64 {2}`, `float[2,2] {-1, -3, -4, -2}, int64[2] {0, 1}`,
			`float[2,2] {1, 3, 4, 2}, int64 {0}`, `float[0] {}, int64[0] {}`,
			`float[2,2] {1, 3, -4, 2}, int64 {2}`, `error: node Loop "z"`}},
	{name: "an axis from the count", signature: `g(float[2,2] x, int64 n) => (y, sums)`,
		nodes: `y, sums = Loop<body = b(i, c, u) => (c, w, sum) { w = CumSum(u, i)  axes = Unsqueeze(i, first)  sum = ReduceSum<keepdims=0>(x, axes) }>(n, "", x)`,
		pairs: []string{`float[2,2] {1, 2, 3, 4}, int64 {2}`, `float[2,2] {1, 3, 4, 10}, float[2,2] {4, 6, 3, 7}`,
			`float[2,2] {1, 2, 3, 4}, int64 {3}`, `error: CumSum "w": its input 1 names axis 2`}},
	{name: "bounds sliced from data", signature: `g(float[N,2] x, int64[B] bounds, int64 n) => (y)`,
		nodes: `y = Loop<body = b(i, c) => (c, sum) { a = Reshape(i, flat)  b = Add(a, step)  d = Add(b, step)
			from = Slice(bounds, a, b)  to = Slice(bounds, b, d)  bag = Slice(x, from, to)  sum = ReduceSum<keepdims=0>(bag, first) }>(n, "")`,
		pairs: []string{`float[3,2] {1, 2, 3, 4, 5, 6}, int64[4] {0, 2, 2, 3}, int64 {3}`, `float[3,2] {4, 6, 0, 0, 5, 6}`}},
	{name: "pads, repeats and pieces of a length from data", signature: `g(float[A,B] x, float[K] v) => (p, t, s, r)`,
		nodes: computedInts + `four = Concat<axis=0>(ints, ints)  p = Pad(x, four)  t = Tile(x, ints)  s, rest = Split<axis=1>(x, ints)  r = Resize(x, "", "", ints)`,
		pairs: []string{`float[1,2] {1, 2}, float[3] {1, 100, 1}`, `float[3,4] {0, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 0}, float[1,2] {1, 2}, float[1,1] {1}, float[1,1] {1}`}},
	{name: "a shape of a length from data", signature: `g(float[N] x, float[K] v) => (y, z)`,
		nodes: computedInts + `r = Reshape(x, ints)  t = Transpose(r)  y = Add(t, t)  z = Reshape(y, flat)`, deferred: true,
		pairs: []string{
			`float[4] {1, 2, 3, 4}, float[3] {2, 100, 2}`, `float[2,2] {2, 6, 4, 8}, float[4] {2, 6, 4, 8}`,
			`float[4] {1, 2, 3, 4}, float[3] {4, 1, 1}`, `float[1,1,4] {2, 4, 6, 8}, float[4] {2, 4, 6, 8}`,
			`float[2] {1, 2}, float[2] {1, -1}`, `float[2,1] {2, 4}, float[2] {2, 4}`,
			`float[1] {1}, float[0] {}`, `float {2}, float[1] {2}`,
			`float[1] {1}, float[1] {3}`, `error: node Reshape "r": .*cannot reshape 1 elements`}},
	{name: "axes from data", signature: `g(float[A,B,C] x, float[2] v) => (y)`,
		nodes: `axes = Cast<to=7>(v)  s = ReduceSum<keepdims=0>(x, axes)  y = Unsqueeze(s, axes)`, deferred: true,
		pairs: []string{
			`float[2,1,2] {1, 2, 3, 4}, float[2] {0, 1}`, `float[1,1,2] {4, 6}`,
			`float[2,1,2] {1, 2, 3, 4}, float[2] {-1, 1}`, `float[2,1,1] {3, 7}`,
			`float[2,1,2] {1, 2, 3, 4}, float[2] {0, 3}`, `error: axis 3 is out of range`}},
	{name: "a rank that grows in a loop", signature: `g(float[N] x, int64 n) => (y)`,
		nodes: `z = Loop<body = b(i, c, u) => (c, w) { w = Unsqueeze(u, first) }>(n, "", x)  y = Mul(z, z)`, deferred: true,
		pairs: []string{`float[2] {2, 3}, int64 {3}`, `float[1,1,1,2] {4, 9}`, `float[1] {2}, int64 {0}`, `float[1] {4}`}},
	{name: "a scan over a rank from data", signature: `g(float[N] x, float[K] v) => (y)`,
		nodes: computedInts + `r = Reshape(x, ints)  top = ReduceMax<keepdims=0>(x)
			y = Scan<num_scan_inputs=1, body = b(row) => (out) { out = Sub(top, row) }>(r)`, deferred: true,
		pairs: []string{`float[4] {1, 2, 3, 4}, float[2] {2, 2}`, `float[2,2] {3, 2, 1, 0}`, `float[2] {1, 2}, float[1] {2}`, `float[2] {1, 0}`}},
	{name: "tuples of a length from data", signature: `g(float[2,2] x, float[K] v) => (y)`, nodes: computedInts + `y = GatherND(x, ints)`, deferred: true,
		pairs: []string{`float[2,2] {1, 2, 3, 4}, float[2] {1, 0}`, `float {3}`, `float[2,2] {1, 2, 3, 4}, float[2] {1, 100}`, `float[2] {3, 4}`}},
	{name: "a computed 0 or -1", signature: `g(float[A,B] x, float[C] like) => (y, z)`,
		nodes: `c = Shape(like)  s = Concat<axis=0>(c, flat)  y = Reshape(x, s)  less = Sub(c, step)  z = Reshape(x, less)`,
		pairs: []string{`float[2,1] {1, 2}, float[0] {}`, `float[2,1] {1, 2}, float[2] {1, 2}`, `float[2,1] {1, 2}, float[1] {0}`, `float[1,2] {1, 2}, float[2] {1, 2}`}},
	{name: "an empty piece", signature: `g(float[A,B] a, float[C,D] b) => (y)`, nodes: `y = Concat<axis=0>(a, b)`,
		pairs: []string{
			`float[0,5] {}, float[1,2] {1, 2}`, `float[1,2] {1, 2}`, `float[1,2] {1, 2}, float[0,0] {}`, `float[1,2] {1, 2}`,
			`float[0,3] {}, float[0,3] {}`, `float[0,3] {}`, `float[1,1] {1}, float[1,2] {1, 2}`, `error: sizes 1 and 2 differ on axis 1`}},
	{name: "an empty item", signature: `g(float[A,B] a, float[C,D] b, int64 n) => (y, z)`,
		nodes: `two = SequenceConstruct(a, b)  y = ConcatFromSequence<axis=1>(two)
			more = Loop<body = body(i, c, s) => (c, t) { t = SequenceInsert(s, b) }>(n, "", two)  z = ConcatFromSequence<axis=1>(more)`,
		pairs: []string{`float[5,0] {}, float[2,1] {1, 2}, int64 {1}`, `float[2,1] {1, 2}, float[2,2] {1, 1, 2, 2}`}},
	{name: "dims of one name that differ", signature: `g(float[B,E] past, float[B,E] source) => (y)`, nodes: `y = Concat<axis=1>(past, source)`,
		pairs: []string{`float[1,0] {}, float[2,1] {1, 2}`, `float[2,1] {1, 2}`, `float[1,1] {1}, float[1,1] {2}`, `float[1,2] {1, 2}`}},
}

func TestStructureFromARun(t *testing.T) {
	for _, c := range runTimeStructure {
		t.Run(c.name, func(t *testing.T) {
			text := c.signature + constants + "{" + c.nodes + "}"
			for _, target := range targets {
				checkPairs(t, compile(t, text, smelt.Target(target)), c.pairs)
			}
			path := build(t, text)
			model, err := runtime.Open(path)
			if c.deferred {
				expectError(t, err, "open it with smelt.Open")
				model, err = smelt.Open(path)
			}
			if err != nil {
				t.Fatal(err)
			}
			defer model.Close()
			checkPairs(t, model, c.pairs)
		})
	}
}

// checkPairs runs each pair twice, the second time on what the first has compiled.
func checkPairs(t *testing.T, model *smelt.Model, pairs []string) {
	t.Helper()
	for pair := range slices.Chunk(slices.Concat(pairs, pairs), 2) {
		inputs := smelt.Values{}
		for i, v := range onnxtext.Values(pair[0]) {
			inputs[model.Inputs()[i].Name] = (*smelt.Value)(value.Hide(v))
		}
		outputs, err := model.Run(t.Context(), inputs)
		if pattern, fails := strings.CutPrefix(pair[1], "error: "); fails {
			if err == nil || !regexp.MustCompile(pattern).MatchString(err.Error()) {
				t.Errorf("on %s: got the error %v, want %q", pair[0], err, pattern)
			}
			continue
		}
		if err == nil {
			var got []*value.Value
			for _, port := range model.Outputs() {
				got = append(got, (*value.Opaque)(outputs[port.Name]).Reveal())
			}
			err = casetest.Tolerance{}.CompareAll(got, onnxtext.Values(pair[1]))
		}
		if err != nil {
			t.Errorf("on %s: %v", pair[0], err)
		}
	}
}

func TestAShapeErrorNamesItsInputs(t *testing.T) {
	for _, target := range targets {
		_, err := compile(t, `g(float[A] a, float[B] b, float[3] c) => (y, a) { y = Add(b, c) }`, smelt.Target(target)).
			Run(t.Context(), smelt.Values{"a": floats(1), "b": floats(1, 2), "c": floats(1, 2, 3)})
		if blamed, ok := errors.AsType[*smelt.Error](err); !ok || blamed.Input != "b" || blamed.Kind != smelt.ErrInput {
			t.Errorf("%s: got %#v", target, err)
		}
	}
	for _, c := range []struct{ model, inputs, message string }{
		{`g(float[B,S] ids) => (y) <float[3] table = {1, 2, 3}> { y = Add(ids, table) }`,
			`float[1,2] {1, 2}`, `sizes 2 and 3 do not broadcast, where input "ids" has shape \[1 2\]$`},
		{`g(float[N] a, float[M] b, bool c) => (y) { y = If<then_branch = t() => (s) { s = Add(a, b) }, else_branch = e() => (a) {}>(c) }`,
			`float[2] {1, 2}, float[3] {1, 2, 3}, bool {true}`, `where input "a" has shape \[2\] and input "b" has shape \[3\]$`},
		{`g(float[4] x, int64[1] s) => (y) { y = Reshape(x, s) }`, `float[4] {1, 2, 3, 4}, int64[1] {3}`, `where input "s" gives the sizes$`},
	} {
		for _, target := range targets {
			checkPairs(t, compile(t, c.model, smelt.Target(target)), []string{c.inputs, "error: " + c.message})
		}
	}
}
