package onnx_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/onnx/internal/optest"
)

func imported(t *testing.T, text string, options specialise.Options, spec specialise.Spec) *graph.Graph {
	t.Helper()
	g, err := optest.Parse(t, text).Import(options, spec)
	if err == nil {
		err = graph.Verify(g)
	}
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestSignatures(t *testing.T) {
	const pair = `g(float[N,None] a, float[N,None] b, float[2] w = {1, 2}) => (y) { t = Neg(a)  y = Concat<axis=1>(t, b) }`
	for name, c := range map[string]struct {
		model   string
		options specialise.Options
		spec    specialise.Spec
		want    string
	}{
		"placeholders stay apart": {model: pair, want: "[float32[N, a_1] float32[N, b_1]] [float32[N, a_1+b_1]]"},
		"parted": {model: pair, spec: specialise.Spec{Parted: true},
			want: "[float32[a_0, a_1] float32[b_0, b_1]] [float32[n2, a_1+b_1]]"},
		"fixed and fed": {model: pair, spec: specialise.Spec{Shapes: map[string][]int{"b": {3, 4}}, Fed: []string{"w"}},
			want: "[float32[N, a_1] float32[3, 4] float32[2]] [float32[3, a_1+4]]"},
		"renamed and cut": {model: pair, options: specialise.Options{
			Dims: map[string]int{"N": 5}, Renames: map[specialise.Axis]string{{Input: "a", Axis: 1}: "b_1"}, Outputs: []string{"t"},
		}, want: "[float32[5, b_1] float32[5, b_11]] [float32[5, b_1]]"},
		"an exporter's expand": {model: `g(float[B,S] x) => (y) <int64[1] zero = {0}, int64[2] rest = {-1, 3}, int64 minus = {-1}, float[1,4,1] w = {1, 2, 3, 4}> {
			s = Shape(x)  b = Gather(s, zero)  to = Concat<axis=0>(b, rest)  n = Shape(to)
			ones = ConstantOfShape<value = int64[1] {1}>(n)  m = Mul(ones, minus)  is = Equal(to, m)  shape = Where(is, ones, to)
			y = Expand(w, shape) }`, want: "[float32[B, S]] [float32[B, 4, 3]{broadcast}]"},
		"constants beside data": {model: `g(float[B,12] x, int64[1] n) => (y) <int64[1] four = {4}> {
			s = Concat<axis=0>(n, four)  y = ConstantOfShape(s) }`, want: "[float32[B, 12] int64[1]] [float32[n2, 4]{broadcast}]"},
		"a loop keeps what it does not change": {model: `g(int64 n, float[B,2] x) => (y, z) {
			y, z = Loop<body = b(i, c, p, q) => (c, more, q) { more = Concat<axis=1>(p, q) }>(n, "", x, x) }`,
			want: "[int64[] float32[B, 2]] [float32[B, n2] float32[B, 2]]"},
	} {
		g := imported(t, c.model, c.options, c.spec)
		if got := fmt.Sprint(graph.Types(g.Inputs), graph.Types(g.Outputs)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestNeedsComeTogether(t *testing.T) {
	m := optest.Parse(t, `g(float[A,B] x, int64[1] axes, int64[1] end, float[] any, float[C] v) => (p, q, r) <int64[1] zero = {0}> {
		head = Slice(x, zero, end)  a = Neg(axes)  s = ReduceSum(head, a)  p = Neg(s)  q = Neg(any)  r = Squeeze(v) }`)
	_, err := m.Import(specialise.Options{}, specialise.Spec{})
	needs, _ := errors.AsType[*specialise.Needs](err)
	if diff := cmp.Diff(&specialise.Needs{Values: []string{"axes"}, Shapes: []string{"any"}, Counts: []specialise.Axis{{Input: "v"}}}, needs); diff != "" {
		t.Errorf("got %v:\n%s", err, diff)
	}
}

func TestStructure(t *testing.T) {
	optest.Check(t, `g(float[N] x) => (y, x, y) { y = Add(a, b)  b = Neg(x)  dead = local.Unknown(x)  a = Mul(x, x) }`,
		`float[1] {3}`, `float[1] {6}, float[1] {3}, float[1] {6}`)
	optest.Check(t, `g(float[N] x) => (y) { t = local.F<k=0.5>(x)  y = local.F(t) }
		local.F<k=3.0>(x, limit) => (y) { t = local.G<slope=@k>(x)  y = Clip(t, limit) }
		local.G<slope>(x) => (y) { y = LeakyRelu<alpha=@slope>(x) }`,
		`float[2] {-2, 1}`, `float[2] {-3, 1}`)
	optest.Check(t, `g(float[N] a, float[N] b) => (y) { y = Concat<axis=0>(a, b) }`,
		`float[1] {1}, float[2] {2, 3}`, `float[3] {1, 2, 3}`)
}

func TestRefusals(t *testing.T) {
	doubling := `g(float x) => (y) { y = local.F40(x) } local.F0(x) => (y) { y = Neg(x) }`
	for i := range 40 {
		doubling += fmt.Sprintf(" local.F%d(x) => (y) { t = local.F%d(x)  y = local.F%[2]d(t) }", i+1, i)
	}
	for model, want := range map[string]string{
		`g(float x) => (y) { a = local.Frob(x)  y = If<then_branch = t() => (b) { b = Twiddle(a) }>(x) }`: `ai.onnx.Twiddle, local.Frob`,

		`g(float x) => (y) { y = Add(x, ghost) }`:                                   `nothing defines the value "ghost"`,
		`g(float x) => (y) { a = Add(x, y)  y = Neg(a) }`:                           `cycle`,
		`g(float x) => (y) { y = Neg(x)  y = Abs(x) }`:                              `"y" is defined twice`,
		`g(float x) => (y) { y = local.F(x) } local.F(x) => (y) { y = local.F(x) }`: `"F" calls itself`,
		`g(float x) => (y) { y = Add(x) }`:                                          `node Add "y": it lacks input 1`,
		`g(float x) => (z) { y, z = Neg(x) }`:                                       `it has no output 1`,
		`g(float x) => (y) { y = Elu<alpha="big">(x) }`:                             `attribute "alpha" must be`,
		`g(float x) => (y) <int64 k = {1}> { y = Add(x, k) }`:                       `node Add "y": .*float32 and int64`,
		`g(float x) => (y) { y = local.F(x) } local.F(x) => (y) { y = Softmax(x) }`: `node F "y": node Softmax "y/y": axis -1`,
		doubling: `more nodes than the limit`,
	} {
		optest.Check(t, model, `float {1}`, "error: "+want)
	}
}

func TestCustomOps(t *testing.T) {
	lerp, err := point.Define("lerp", "${0} + ${2} * (${1} - ${0})")
	if err != nil {
		t.Fatal(err)
	}
	options := specialise.Options{Custom: map[specialise.OpName]specialise.Custom{
		{Domain: "my", Op: "Lerp"}: {Point: lerp, Attributes: []string{"t"}},
		{Domain: "my", Op: "Tail"}: {
			Func: func(args []*value.Value) ([]*value.Value, error) {
				tail := slices.Clone(value.Elems[float64](args[0])[1:])
				return []*value.Value{value.Of(tail, len(tail))}, nil
			},
			Results: func(in []graph.Type) ([]graph.Type, error) {
				return []graph.Type{graph.Tensor(in[0].Elem, graph.AnySize)}, nil
			},
		},
	}}
	optest.CheckWith(t, options, `g(double[N] a, double b) => (y) { t = my.Tail(a)  y = my.Lerp<t=0.25>(t, b) }`,
		`double[3] {9, 0, 4}, double {8}`, `double[2] {2, 5}`,
		`double[0] {}, double {8}`, `error: node Tail "t": the custom op failed`)
}

// Each slice of a slice would otherwise double the text of its dim.
func TestDimsStayShort(t *testing.T) {
	var nodes strings.Builder
	for i := range 60 {
		fmt.Fprintf(&nodes, ` x%d = Slice(x%d, from, to, "", step)`, i+1, i)
	}
	model := `g(float[N] x0) => (x60) <int64[1] from = {-9}, int64[1] to = {-100}, int64[1] step = {-1}> {` + nodes.String() + `}`
	if text := imported(t, model, specialise.Options{}, specialise.Spec{}).String(); len(text) > 200_000 {
		t.Errorf("the graph takes %d bytes of text", len(text))
	}
	optest.Check(t, model, `float[3] {1, 2, 3}`, `float[1] {1}`)
}

func BenchmarkImportChain(b *testing.B) {
	for _, length := range []int{10_000, 100_000} {
		var nodes strings.Builder
		for i := length - 1; i >= 0; i-- {
			fmt.Fprintf(&nodes, " x%d = Add(x%d, one)", i+1, i)
		}
		m := optest.Parse(b, fmt.Sprintf("g(float[N,8] x0) => (x%d) <float one = {1}> {%s}", length, &nodes))
		b.Run(strconv.Itoa(length), func(b *testing.B) {
			for b.Loop() {
				if _, err := m.Import(specialise.Options{}, specialise.Spec{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
