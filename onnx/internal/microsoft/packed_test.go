package microsoft_test

import (
	"testing"

	"github.com/smelt/smelt/onnx/internal/optest"
)

func TestOffsetsOfPackedSequences(t *testing.T) {
	const wrong = `error: must rise from 0 to the count of tokens, 3`
	optest.Check(t, `g(int32[3] offsets) => (y, state) <float[3,1] x = {1, 2, 3}, float[1,1,2] w = {10, 1}, float[2,1,1] past = {7, 8}> {
		y, state = com.microsoft.VarlenCausalConvWithState(x, w, offsets, "", past) }`,
		`int32[3] {0, 2, 3}`, `float[3,1] {71, 12, 83}, float[2,1,1] {2, 3}`,
		`int32[3] {0, 0, 3}`, `float[3,1] {81, 12, 23}, float[2,1,1] {7, 3}`,
		`int32[3] {1, 2, 3}`, wrong,
		`int32[3] {0, 4, 3}`, wrong,
		`int32[3] {0, 1, 2}`, wrong)
}
