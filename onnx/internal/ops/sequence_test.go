package ops_test

import (
	"testing"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/onnx/internal/optest"
)

func TestSequencePositions(t *testing.T) {
	optest.Check(t, "g(seq(int64[?]) s, int64 at, int64[N] x) => (y, z) { y = SequenceInsert(s, x, at)  z = SequenceErase(y) }",
		"seq(int64[1] {1}), int64 {-1}, int64[2] {2, 3}", "seq(int64[2] {2, 3}, int64[1] {1}), seq(int64[2] {2, 3})",
		"seq(), int64 {0}, int64[0] {}", "seq(int64[0] {}), seq()",
		"seq(int64[1] {1}), int64 {2}, int64[0] {}", "error: SequenceInsert.*position 2 is out of range for a sequence of 1")
	optest.Check(t, "g(float[N] x) => (y) <int64 at = {1}> { s = SequenceConstruct(x)  y = SequenceAt(s, at) }",
		"float[1] {1}", "error: SequenceAt.*position 1 is out of range")
	optest.Check(t, "g(float[N] x) => (y) { y = SequenceLength(x) }", "float[1] {1}", "error: must be a sequence")
}

func TestSplitAndConcatOfSequences(t *testing.T) {
	optest.Check(t, "g(int64[2,N] x, int64 c) => (s, y) { s = SplitToSequence<axis = 1>(x, c)  y = ConcatFromSequence<axis = -1>(s) }",
		"int64[2,3] {1, 2, 3, 4, 5, 6}, int64 {2}", "seq(int64[2,2] {1, 2, 4, 5}, int64[2,1] {3, 6}), int64[2,3] {1, 2, 3, 4, 5, 6}",
		"int64[2,0] {}, int64 {2}", "error: the sequence is empty",
		"int64[2,1] {1, 2}, int64 {0}", "error: pieces of 0")
	optest.Check(t, "g(string[N,2] x) => (y) { s = SplitToSequence<keepdims = 0>(x)  y = ConcatFromSequence<axis = -1, new_axis = 1>(s) }",
		`string[2,2] {"a", "b", "c", "d"}`, `string[2,2] {"a", "c", "b", "d"}`)
	optest.Check(t, "g(seq(float[?]) s) => (y) { y = ConcatFromSequence<axis = 0, new_axis = 1>(s) }",
		"seq(float[1] {1}, float[2] {2, 3})", `error: item 1 is float32\[2\], which cannot join float32\[1\]`)
}

func TestListsKeepTheirSymbolicDims(t *testing.T) {
	m := optest.Parse(t, `g(float[N,3] x) => (y) <int64 last = {-1}> {
		s = SplitToSequence<axis = 1, keepdims = 0>(x)  a = SequenceAt(s, last)  e = SequenceErase(s)
		i = SequenceInsert(e, a)  y = ConcatFromSequence<axis = 1, new_axis = 1>(i) }`)
	g, err := m.Import(specialise.Options{}, specialise.Spec{})
	if err != nil {
		t.Fatal(err)
	}
	if y := g.Outputs[0]; !graph.Is[graph.Concat](y) || !y.Dense().Equal(g.Inputs[0].Type) {
		t.Errorf("the output is %v, from %T", y.Type, y.Def.Op)
	}
}

func TestSequenceMap(t *testing.T) {
	optest.Check(t, `g(seq(int64[?]) a, seq(int64[?]) b) => (y) {
		y = SequenceMap<body = f(p, q) => (r) { r = Concat<axis = 0>(p, q) }>(a, b) }`,
		"seq(int64[1] {1}, int64[0] {}), seq(int64[1] {2}, int64[1] {3})", "seq(int64[2] {1, 2}, int64[1] {3})",
		"seq(), seq()", "seq()",
		"seq(), seq(int64[1] {2})", "error: lengths 0 and 1")
}

func TestOptional(t *testing.T) {
	optest.Check(t, "g(optional(float[?]) o) => (y) { y = OptionalGetElement(o) }",
		"optional(float[1] {4})", "float[1] {4}", "optional()", "error: OptionalGetElement.*empty")
}

func TestConcatIgnoresTheConstantDimsOfAnEmptyPiece(t *testing.T) {
	optest.Check(t, "g(float[T,2] a, float[N,1] b) => (y) { y = Concat<axis = 0>(a, b) }",
		"float[0,2] {}, float[2,1] {1, 2}", "float[2,1] {1, 2}",
		"float[1,2] {1, 2}, float[0,1] {}", "float[1,2] {1, 2}",
		"float[1,2] {1, 2}, float[1,1] {3}", "error: differ on axis 1")
}
