package ops_test

import (
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/onnx/internal/optest"
)

func imported(t *testing.T, model string) *graph.Graph {
	t.Helper()
	g, err := optest.Parse(t, model).Import(specialise.Options{}, specialise.Spec{})
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// Each of these would be right in any layout, but would cost the next convolution a transposing copy.
func TestChannelsStayLast(t *testing.T) {
	for _, node := range []string{
		`Resize(c, "", scales)`, `Resize<mode="cubic">(c, "", scales)`, `Resize<mode="linear", antialias=1>(c, "", scales)`,
		`Pad(c, pads)`, `Pad<mode="reflect">(c, pads)`, `ConvTranspose<strides=[2,2], pads=[1,1,0,0]>(c, w)`,
		`InstanceNormalization(c, v, v)`, `GroupNormalization<num_groups=2>(c, v, v)`, `LRN<size=3>(c)`,
		`DepthToSpace<blocksize=2>(c)`, `SpaceToDepth<blocksize=2>(c)`, `GridSample(c, grid)`,
	} {
		g := imported(t, `g(float[N,8,H,W] x, float[8,8,3,3] w, float[8] v, float[4] scales, int64[8] pads, float[N,5,5,2] grid) => (y) {
			c = Conv(x, w)  y = `+node+` }`)
		if order := g.Outputs[0].Order(); !slices.Equal(order, []int{0, 2, 3, 1}) {
			t.Errorf("%s has its axes in the order %v", node, order)
		}
	}
}

func TestConvTransposeMultipliesNoInsertedZeros(t *testing.T) {
	g := imported(t, `g(float[1,4,100] x, float[4,3,16] w) => (y) { y = ConvTranspose<strides=[8], pads=[4,4]>(x, w) }`)
	var products dim.Expr
	for _, n := range g.Nodes {
		if graph.IsContraction(n.Op) {
			products = products.Add(n.Out[0].Shape[1].Mul(n.In[1].Len()))
		}
	}
	if want := dim.Const(101 * 4 * 3 * 16); products != want {
		t.Errorf("it takes %v products, want %v", products, want)
	}
}
