package ops_test

import (
	"testing"

	"github.com/smelt/smelt/onnx/internal/optest"
)

func TestPadCropsBeforeItExtends(t *testing.T) {
	optest.Check(t, `g(int32[N] x, int64[2] p) => (edge, mirror, ring) {
		edge = Pad<mode="edge">(x, p)  mirror = Pad<mode="reflect">(x, p)  ring = Pad<mode="wrap">(x, p) }`,
		`int32[4] {9, 1, 2, 3}, int64[2] {-1, 5}`,
		`int32[8] {1, 2, 3, 3, 3, 3, 3, 3}, int32[8] {1, 2, 3, 2, 1, 2, 3, 2}, int32[8] {1, 2, 3, 1, 2, 3, 1, 2}`,
		`int32[1] {7}, int64[2] {1, 0}`, `int32[2] {7, 7}, int32[2] {7, 7}, int32[2] {7, 7}`,
		`int32[0] {}, int64[2] {0, 0}`, `int32[0] {}, int32[0] {}, int32[0] {}`,
		`int32[0] {}, int64[2] {1, 0}`, `error: no element on axis 0 to pad with`,
		`int32[1] {7}, int64[2] {-2, 0}`, `error: Pad.*-1`)
}

func TestPadStrings(t *testing.T) {
	optest.Check(t, `g(string[N] x) => (plain, given, edge) <int64[2] p = {1, 0}, string z = {"z"}> {
		plain = Pad(x, p)  given = Pad(x, p, z)  edge = Pad<mode="edge">(x, p) }`,
		`string[1] {"a"}`, `string[2] {"", "a"}, string[2] {"z", "a"}, string[2] {"a", "a"}`)
}

func TestPadErrors(t *testing.T) {
	optest.Check(t, `g(float[1,1] x) => (y) <int64[2] p = {1, 0}> { y = Pad(x, p) }`,
		`float[1,1] {1}`, `error: the list of pads has 2 entries, but must have 4`)
}
