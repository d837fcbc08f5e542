package ops_test

import (
	"testing"

	"github.com/smelt/smelt/onnx/internal/optest"
)

func TestConvTransposeEdges(t *testing.T) {
	const head = `g(float[1,1,N] x) => (y) <float[1,1,2] w = {1, 10}, float[1] b = {100}> `
	optest.Check(t, head+`{ y = ConvTranspose<strides=[3], output_shape=[1,1,7]>(x, w, b) }`,
		`float[1,1,2] {1, 2}`, `float[1,1,7] {101, 110, 100, 102, 120, 100, 100}`)
	optest.Check(t, head+`{ y = ConvTranspose<strides=[2], pads=[5,0]>(x, w) }`,
		`float[1,1,3] {1, 2, 3}`, `float[1,1,1] {30}`,
		`float[1,1,2] {1, 2}`, `error: its output would have size -1 on axis 2`)
	optest.Check(t, head+`{ y = ConvTranspose<group=2>(x, w) }`, `float[1,1,1] {1}`, `error: 1 channels do not divide into 2 groups`)
}

func TestConvTransposeKeepsAnInfinityLocal(t *testing.T) {
	const head, x = `g(float[1,1,N] x) => (y) <float[1,1,3] w = {1, 2, 3}> `, `float[1,1,2] {inf, 1}`
	optest.Check(t, head+`{ y = ConvTranspose<strides=[2]>(x, w) }`, x, `float[1,1,5] {inf, inf, inf, 2, 3}`)
	optest.Check(t, head+`{ y = ConvTranspose<strides=[4]>(x, w) }`, x, `float[1,1,7] {inf, inf, inf, 0, 1, 2, 3}`)
	optest.Check(t, head+`{ y = ConvTranspose<strides=[3], dilations=[2]>(x, w) }`, x, `float[1,1,8] {inf, 0, inf, 1, inf, 2, 0, 3}`)
}
