package graph

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/support/dtype"
)

// laidOutOperands are values of the dims [N, 3, 4], each named for its layout.
const laidOutOperands = `graph(%rows "a": float32[N, 3, 4], %a "b": float32[N, 4, 3], %b "c": float32[4, 3, N],
	%c "d": float32[N, 3, 8], %d "e": float32[N, 8, 3], %e "f": float32[1, 3, 1], %f "g": float32[4, 3, 1]) {
	%last: float32[N, 3, 4]{0, 2, 1} = transpose(%a) {perm: [0, 2, 1]}
	%reversed: float32[N, 3, 4]{2, 1, 0} = transpose(%b) {perm: [2, 1, 0]}
	%gaps: float32[N, 3, 4]{neither} = slice(%c) {axis: 2, step: 2, size: 4}
	%dt = transpose(%d) {perm: [0, 2, 1]}
	%lastGaps: float32[N, 3, 4]{0, 2, 1, neither} = slice(%dt) {axis: 2, step: 2, size: 4}
	%bias: float32[N, 3, 4]{broadcast} = broadcast(%e) {shape: [N, 3, 4]}
	%ft = transpose(%f) {perm: [2, 1, 0]}
	%lastBias: float32[N, 3, 4]{0, 2, 1, broadcast} = broadcast(%ft) {shape: [N, 3, 4]}
`

func layoutOf(t *testing.T, node string) string {
	t.Helper()
	return mustParse(t, laidOutOperands+`%y = `+node+` return(%y "y") }`).Outputs[0].Layout.String()
}

func TestBinaryLayoutRule(t *testing.T) {
	for _, c := range []struct{ rule, a, b, want string }{
		{"the same, and packed", "last", "last", "{0, 2, 1}"},
		{"the same, and packed", "rows", "rows", ""},
		{"exactly one is packed", "reversed", "lastGaps", "{2, 1, 0}"},
		{"exactly one is packed", "last", "bias", "{0, 2, 1}"},
		{"exactly one is packed", "rows", "lastBias", ""},
		{"exactly one is broadcast", "lastGaps", "bias", "{0, 2, 1}"},
		{"exactly one is broadcast", "gaps", "lastBias", ""},
		{"otherwise", "last", "reversed", ""},
		{"otherwise", "lastGaps", "lastGaps", ""},
		{"otherwise", "lastBias", "lastBias", ""},
	} {
		for _, node := range []string{fmt.Sprintf("add(%%%s, %%%s)", c.a, c.b), fmt.Sprintf("less(%%%s, %%%s)", c.b, c.a)} {
			if got := layoutOf(t, node); got != c.want {
				t.Errorf("%s: %s has the layout %q, want %q", c.rule, node, got, c.want)
			}
		}
	}
}

func TestLayoutsOfOtherOps(t *testing.T) {
	for node, want := range map[string]string{
		"neg(%lastGaps)":                           "{0, 2, 1}",
		"clip(%last, %bias, %bias)":                "{0, 2, 1}",
		"concat(%last, %last) {axis: 1}":           "{0, 2, 1}",
		`reduce(%last) {by: "add", axes: [2]}`:     "",
		"slice(%rows) {step: 1, size: 1}":          "",
		"slice(%last) {axis: 1, step: 1, size: 2}": "{0, 2, 1, neither}",
		"reshape(%last) {shape: [N, 3, 2, 2]}":     "{0, 2, 3, 1}",
		"reshape(%last) {shape: [N, 12]}":          "",
	} {
		if got := layoutOf(t, node); got != want {
			t.Errorf("%s has the layout %q, want %q", node, got, want)
		}
	}
}

func TestBinaryOps(t *testing.T) {
	const rows = "add sub mul div rem mod pow min max atan2 and or xor shl shr equal not_equal less less_equal greater greater_equal"
	for name := range strings.FieldsSeq(rows) {
		op, elem := Pointwise{Op: Row(name)}, dtype.Int32
		if name == "atan2" {
			elem = dtype.Float32
		}
		build := func(types ...Type) (text string, err error) {
			defer Catch(&err)
			var b Builder
			var in []*Value
			for _, t := range types {
				in = append(in, b.Input(t))
			}
			return b.Finish(b.Op(op, in...)).String(), nil
		}
		x := Tensor(elem, dim.Size("N"))
		text, err := build(x, x)
		if want := name + "(%0, %1) {pointwise: true, point_op: " + strconv.Quote(op.Op.PointOp()) + "}"; !strings.Contains(text, want) {
			t.Errorf("got %s (%v), want %s", text, err, want)
		}
		_, err = build(x, Tensor(dtype.Float64, x.Shape...))
		wantError(t, err, name+" needs operands of one type")
		for _, other := range []Type{Tensor(elem), Tensor(elem, dim.One), Tensor(elem, dim.Size("M"))} {
			_, err = build(x, other)
			wantError(t, err, name+" needs operands of the same dims")
		}
		_, err = build(x, x, x)
		wantError(t, err, name+" takes 2 operands, but got 3")
	}
}

// A view's strides must find the elements that the view means.
func TestStridesThroughViews(t *testing.T) {
	for nodes, want := range map[string]string{
		`%y = transpose(%x) {perm: [1, 0]}`:                                     "{0 [1 6]}",
		`%y = reshape(%x) {shape: [2*N, 1, 3]}`:                                 "{0 [3 0 1]}",
		`%y = slice(%x) {axis: 1, start: 5, step: -2, size: 3}`:                 "{5 [6 -2]}",
		`%y = window(%x) {axis: 1, size: 2, stride: 2, dilation: 3}`:            "{0 [6 2 3]}",
		`%y = broadcast(%x) {shape: [5, 6]}`:                                    "{0 [6*min(max(N-1, 0), 1) 1]}",
		`%t = transpose(%x) {perm: [1, 0]} %y = reshape(%t) {shape: [2, 3, N]}`: "{0 [3 1 6]}",
		`%t = transpose(%x) {perm: [1, 0]} %y = reshape(%t) {shape: [6*N]}`:     "a copy",
	} {
		g := mustParse(t, withNodes(nodes))
		placed, ok := Stored(g.Inputs[0].Type), true
		for _, n := range g.Nodes {
			placed, ok = placed.Through(n.Op.(View), n.In[0].Type, n.Out[0].Rank())
		}
		got := "a copy"
		if ok {
			got = fmt.Sprint(placed)
		}
		if got != want {
			t.Errorf("%s is %s, want %s", nodes, got, want)
		}
	}
}
