package inspect

import (
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/model/compiler"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/report"
	"github.com/smelt/smelt/internal/testing/onnxtext"
)

func open(t *testing.T, model *onnxpb.Model, skip ...string) Subject {
	t.Helper()
	s := &settings.Settings{Target: "auto", Skip: skip}
	source, err := compiler.Parse(model.Encode(), s)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { source.Close() })
	return Subject{Source: source, Settings: s}
}

func TestWhy(t *testing.T) {
	for _, c := range []struct{ nodes, skip, want string }{
		{nodes: `v = Exp(x) y = Neg(v)`, want: "fused: it stays within its kernel"},
		{nodes: `v = Exp(x) y = Neg(v)`, skip: "fuse_pointwise", want: "stored: fuse_pointwise is skipped"},
		{nodes: `v = Exp(x) y = Neg(v)`, skip: "fuse", want: "stored: fusion has no rule for it, or is skipped"},
		{nodes: `v = Exp(x) y = Identity(v)`, want: "stored: it is an output"},
		{nodes: `e = Exp(x) v = Identity(e) y = MatMul(v, w)`, want: "stored: a matmul or convolution reads it"},
		{nodes: `v = MatMul(x, w) y = Relu(v)`, want: "fused"},
		{nodes: `v = MatMul(x, w) u = MatMul(w, x) y = Add(v, u)`, want: "stored: its reader's kernel has a matmul"},
		{nodes: `v = MatMul(x, w) y = Softmax(v)`, want: "stored: its reader's kernel reduces whole rows"},
		{nodes: `s = MatMul(x, w) v = Softmax(s) y = MatMul(v, w)`, want: "fused: it stays within its kernel\n"},
		{nodes: `v = Exp(x) y = Gather(v, i)`, want: "stored: its reader needs it in memory"},
		{nodes: `v = Exp(x) u = Transpose(v) y = Add(v, u)`, want: "stored: its reader's kernel takes it at several different places"},
		{nodes: `v = Exp(row) y = Add(x, v)`, want: "stored: its reader takes each element many times"},
		{nodes: `v = Neg(row) y = Add(x, v)`, want: "fused"},
		{nodes: `v = Exp(x) y = Unique(v)`, want: "stored: its first reader takes whole tensors"},
		{nodes: `v = NonZero(x) y = Neg(v)`, want: "stored: it comes from a library call"},
		{nodes: `v = Concat<axis = 0>(x, w) y = Neg(v)`, want: "stored: its parts are written side by side"},
		{nodes: `v = ScatterElements(row, i, row) y = Neg(v)`, want: "stored"},
		{nodes: `v = Transpose(x) y = Exp(v)`, want: "view"},
		{nodes: `v = Shape(x) y = Reshape(w, v)`, want: "constant"},
		{nodes: `u = Exp(x) v = Exp(x) y = Add(u, v)`, want: "removed: the pass common_subexpressions"},
		{nodes: `y = If<then_branch = a() => (r) { v = Exp(x) r = MatMul(v, w) }, else_branch = b() => (r) { r = Neg(x) }>(c)`, want: "stored: a matmul"},
	} {
		model := onnxtext.Model(`g(float[32,32] x, float[32,32] w, float[32] row, int64[32] i, bool c) => (y) {` + c.nodes + `}`)
		view, err := open(t, model, strings.Fields(c.skip)...).Why("v")
		if err != nil {
			t.Errorf("%s: %v", c.nodes, err)
			continue
		}
		var text strings.Builder
		if view.Data.Print(&text); !strings.Contains(text.String(), "\n"+c.want) {
			t.Errorf("%s: got\n%swant %q", c.nodes, &text, c.want)
		}
	}
}

func TestWhyFindsANodeByItsName(t *testing.T) {
	model := onnxtext.Model(`g(float[4] x) => (y) { v = Exp(x) y = Neg(v) }`)
	model.Graph.Nodes[0].Name = "/block/Exp"
	view, err := open(t, model).Why("/block/Exp")
	if err != nil || view.Data.(*Fate).Value != "v" {
		t.Errorf("got %+v, %v", view.Data, err)
	}
	if _, err := open(t, model).Why("Exp"); err == nil || !strings.Contains(err.Error(), `"/block/Exp"`) {
		t.Errorf("got %v, want a hint", err)
	}
}

// Both layers multiply by one constant, which is named for the first.
func TestAKernelNamesOnlyItsOwnNodes(t *testing.T) {
	view, err := open(t, onnxtext.Model(`g(float[8,8] x) => (y) <float k = {3}> { a = Mul(x, k) b = MatMul(a, x) y = Mul(b, k) }`)).Overview()
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, k := range view.Data.(*report.Report).Kernels {
		got = append(got, "|")
		for _, node := range k.Nodes {
			got = append(got, node.Name)
		}
	}
	if strings.Join(got, " ") != "| a | b y" {
		t.Errorf("got %q", got)
	}
}

func TestValuesHaveTheSameNamesInJSONAndIR(t *testing.T) {
	view, err := open(t, onnxtext.Model(branching)).fused()
	if err != nil {
		t.Fatal(err)
	}
	top := view.Data.(*report.Graph)
	var check func(*report.Graph)
	check = func(g *report.Graph) {
		for _, n := range g.Nodes {
			if last := n.Outputs[len(n.Outputs)-1]; !strings.Contains(top.IR, last.Name+": "+last.Type+" = "+n.Op+"(") {
				t.Errorf("there is no %v = %s in\n%s", last, n.Op, top.IR)
			}
			for _, attribute := range n.Attributes {
				if sub, ok := attribute.(*report.Graph); ok {
					check(sub)
				}
			}
		}
	}
	check(top)
}
