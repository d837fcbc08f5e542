package onnx_test

import (
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/optest"
)

// Each body takes p, which is past the range of float16, to a q that must be the same.
func TestValuesBetweenNodesKeepFloat32(t *testing.T) {
	for name, body := range map[string]string{
		"pointwise":     `a = Neg(p)  q = Abs(a)`,
		"views":         `a = Unsqueeze(p, first)  b = Transpose(a)  q = Squeeze(b)`,
		"concat":        `a = Concat<axis=0>(p, x)  q, rest = Split<num_outputs=2>(a)`,
		"gather":        `q = Gather(p, both)`,
		"scatter":       `q = ScatterElements(x, both, p)`,
		"where":         `q = Where(go, p, x)`,
		"pad":           `a = Pad(p, both)  q = Gather(a, both)`,
		"reduction":     `a = Unsqueeze(p, first)  q = ReduceSum<keepdims=0>(a, first)`,
		"product":       `q = MatMul(p, eye)`,
		"same cast":     `q = Cast<to=10>(p)`,
		"function":      `q = local.Same(p)`,
		"list":          `list = SequenceConstruct(p, x)  q = SequenceAt(list, zero)`,
		"branch":        `q = If<then_branch = a() => (u) { u = Abs(p) }, else_branch = b() => (x) {}>(go)`,
		"inner branch":  `q = If<then_branch = a() => (u) { u = If<then_branch = c() => (p) {}, else_branch = d() => (x) {}>(go) }, else_branch = b() => (x) {}>(go)`,
		"carried":       `q = Loop<body = l(i, c, u) => (c, v) { v = Max(u, p) }>(two, go, x)`,
		"stacked":       `a = Loop<body = l(i, c) => (c, v) { v = Abs(p) }>(two, go)  q = Gather(a, zero)`,
		"unknown rank":  `kept = Compress(p, m)  a = Squeeze(kept)  b = Abs(a)  q = Reshape(b, flat)`,
		"ranks differ":  `a = If<then_branch = a() => (u) { u = Unsqueeze(p, first) }, else_branch = b() => (p) {}>(late)  b = Abs(a)  q = Reshape(b, flat)`,
		"compiled late": `row = Unsqueeze(p, first)  axes = Compress(first, m)  a = ReduceSum<noop_with_empty_axes=1>(row, axes)  b = Abs(a)  q = Reshape(b, flat)`,
		"scanned":       `q = Scan<num_scan_inputs=1, body = l(u) => (v) { v = Abs(u) }>(p)`,
	} {
		t.Run(name, func(t *testing.T) {
			optest.Check(t, `g(float16[2] x, bool go) => (y, p, wide)
				<int64[1] first = {0}, int64[1] flat = {-1}, int64[2] both = {0, 1}, int64 zero = {0}, int64 two = {2}, float16[2,2] eye = {1, 0, 0, 1}> {
				p = Mul(x, x)  s = MatMul(x, eye)  m = Less(s, p)  late = ReduceMax<keepdims=0>(m)
				`+body+`  y = Div(q, x)  wide = Cast<to=1>(q) }
				local.Same(a) => (b) { b = Abs(a) }`,
				`float16[2] {300, 3}, bool {1}`, `float16[2] {300, 3}, float16[2] {inf, 9}, float[2] {90000, 9}`)
		})
	}
	optest.Check(t, `g(bfloat16 x, bfloat16 d) => (y) { a = Add(x, d)  y = Sub(a, x) }`, `bfloat16 {1024}, bfloat16 {1}`, `bfloat16 {1}`)
}

func TestExplicitCastsRound(t *testing.T) {
	optest.Check(t, `g(float[2] x) => (y, z) { h = Cast<to=10>(x)  y = Cast<to=1>(h)  b = Cast<to=16>(h)  z = Add(b, b) }`,
		`float[2] {90000, 2049}`, `float[2] {inf, 2048}, bfloat16[2] {inf, 4096}`)
	optest.Check(t, `g(float16 x) => (y) { p = Mul(x, x)  y = BitCast<to=4>(p) }`, `float16 {300}`, `uint16 {31744}`)
}

func TestCachesAndTablesStayNarrow(t *testing.T) {
	const step = `k = Mul(x, x)  all = Concat<axis=0>(past, k)  present = Identity(all)  y = ReduceSum<keepdims=0>(all)`
	for name, model := range map[string]string{
		"plain": `g(float16[P] past, float16[1] x, bool go) => (present, y) { ` + step + ` }`,
		"in a branch": `g(float16[P] past, float16[1] x, bool go) => (kept, sum) { kept, sum = If<then_branch = a() => (present, y) { ` + step + ` },
			else_branch = b() => (u, v) { u = Neg(x)  v = ReduceSum<keepdims=0>(u) }>(go) }`,
	} {
		t.Run(name, func(t *testing.T) {
			optest.Check(t, model, `float16[1] {-60000}, float16[1] {300}, bool {1}`, `float16[2] {-60000, inf}, float16 {inf}`)
			g, err := optest.Parse(t, model).Import(specialise.Options{}, specialise.Spec{})
			if err != nil {
				t.Fatal(err)
			}
			if plan.CachesOf(g, plan.Link{}) == nil && !graph.Is[graph.If](g.Outputs[0]) {
				t.Errorf("the cache does not stay narrow:\n%v", g)
			}
		})
	}
	model := `g(int64[N] ids) => (y) <float16[2] table = {1, 2}> { wide = Cast<to=1>(table)  y = Gather(wide, ids) }`
	g, err := optest.Parse(t, model).Import(specialise.Options{}, specialise.Spec{})
	if err != nil || !slices.ContainsFunc(g.Nodes, func(n *graph.Node) bool { return graph.Is[graph.Gather](n.Out[0]) && n.In[0].Elem == dtype.Float16 }) {
		t.Errorf("the whole table is widened (%v):\n%v", err, g)
	}
}
