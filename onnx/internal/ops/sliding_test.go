package ops_test

import (
	"testing"

	"github.com/smelt/smelt/onnx/internal/optest"
)

func TestSamePaddingOnAnyLength(t *testing.T) {
	optest.Check(t, `g(float[1,1,N] x) => (upper, lower) <float[1,1,2] w = {1, 10}> {
		upper = Conv<auto_pad="SAME_UPPER", strides=[2]>(x, w)  lower = Conv<auto_pad="SAME_LOWER", strides=[2]>(x, w) }`,
		`float[1,1,3] {1, 2, 3}`, `float[1,1,2] {21, 3}, float[1,1,2] {10, 32}`,
		`float[1,1,2] {1, 2}`, `float[1,1,1] {21}, float[1,1,1] {21}`)
}

func TestDepthwiseWithSeveralFilters(t *testing.T) {
	optest.Check(t, `g(float[1,C,N] x) => (y) <float[4,1,2] w = {1, 0, 0, 1, 1, 1, 1, -1}, float[4] b = {0, 0, 0, 100}> {
		y = Conv<group=2, dilations=[2]>(x, w, b) }`,
		`float[1,2,3] {1, 2, 3, 4, 5, 6}`, `float[1,4,1] {1, 3, 10, 98}`,
		`float[1,1,3] {1, 2, 3}`, `error: has size 1 on axis 2, but must have 2`)
}

// As in PyTorch and ONNX Runtime, what a last window overhangs is never counted.
func TestCeilMode(t *testing.T) {
	const window = `kernel_shape=[3], strides=[2], pads=[1,1], ceil_mode=1`
	optest.Check(t, `g(float[1,1,N] x) => (with, without, top, at) {
		with = AveragePool<count_include_pad=1, `+window+`>(x)  without = AveragePool<`+window+`>(x)  top, at = MaxPool<`+window+`>(x) }`,
		`float[1,1,4] {-3, -3, -6, -12}`,
		`float[1,1,3] {-2, -7, -6}, float[1,1,3] {-3, -7, -12}, float[1,1,3] {-3, -3, -12}, int64[1,1,3] {0, 1, 3}`)
	optest.Check(t, `g(float[1,1,N] x) => (y) { y = MaxPool<kernel_shape=[1], strides=[2], ceil_mode=1>(x) }`,
		`float[1,1,2] {1, 2}`, `float[1,1,1] {1}`)
}

func TestPoolWindowLargerThanItsInput(t *testing.T) {
	const window = `kernel_shape=[4], strides=[2]`
	optest.Check(t, `g(float[1,1,N] x) => (mean, top) { mean = AveragePool<`+window+`>(x)  top = MaxPool<`+window+`>(x) }`,
		`float[1,1,5] {1, 2, 3, 6, 9}`, `float[1,1,1] {3}, float[1,1,1] {6}`,
		`float[1,1,3] {-1, -2, -3}`, `float[1,1,1] {-2}, float[1,1,1] {-1}`,
		`float[1,1,2] {1, 2}`, `float[1,1,0] {}, float[1,1,0] {}`,
		`float[1,1,0] {}`, `error: a window of 4 does not fit in a padded dim of 0`)
}

// Were the taps in the padding visited, these would take hours.
func TestHugeWindowsAreClippedToTheImage(t *testing.T) {
	const all = `kernel_shape=[100000,100000], strides=[100000,100000], ceil_mode=1`
	optest.Check(t, `g(float[1,1,H,W] x) => (mean, top) { mean = AveragePool<`+all+`>(x)  top = MaxPool<`+all+`>(x) }`,
		`float[1,1,2,2] {-1, -2, -3, -6}`, `float[1,1,1,1] {-3}, float[1,1,1,1] {-1}`)
	const wide = `kernel_shape=[41], dilations=[2], pads=[40,40]`
	optest.Check(t, `g(float[1,1,N] x) => (mean, top, at) { mean = AveragePool<`+wide+`>(x)  top, at = MaxPool<`+wide+`>(x) }`,
		`float[1,1,5] {1, 8, 5, 2, 3}`, `float[1,1,5] {3, 5, 3, 5, 3}, float[1,1,5] {5, 8, 5, 8, 5}, int64[1,1,5] {2, 1, 2, 1, 2}`,
		`float[1,1,1] {4}`, `float[1,1,1] {4}, float[1,1,1] {4}, int64[1,1,1] {0}`)
}

func TestCol2ImAddsShiftedPlanes(t *testing.T) {
	optest.Check(t, `g(float[1,2,L] x, int64[1] size) => (y) <int64[1] block = {2}> { y = Col2Im<dilations=[2], pads=[1,0]>(x, size, block) }`,
		`float[1,2,3] {1, 2, 3, 10, 20, 30}, int64[1] {4}`, `float[1,1,4] {2, 13, 20, 30}`)
}
