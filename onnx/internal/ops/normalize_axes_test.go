package ops_test

import (
	"testing"

	"github.com/smelt/smelt/onnx/internal/optest"
)

func TestLpNormalizationOfAnyMagnitude(t *testing.T) {
	optest.Check(t, `g(float[3,2] x) => (y) { y = LpNormalization(x) }`,
		`float[3,2] {3e30, 4e30, 3e-30, -4e-30, 0, 0}`, `float[3,2] {0.6, 0.8, 0.6, -0.8, 0, 0}`)
}

func TestOldMeanVarianceNormalization(t *testing.T) {
	optest.Check(t, `<opset: 8> g(float[1,2,2] x) => (each, centred, whole) { each = MeanVarianceNormalization(x)
		centred = MeanVarianceNormalization<normalize_variance=0>(x)  whole = MeanVarianceNormalization<across_channels=1>(x) }`,
		`float[1,2,2] {-7, -1, 1, 7}`, `float[1,2,2] {-1, 1, -1, 1}, float[1,2,2] {-3, 3, -3, 3}, float[1,2,2] {-1.4, -0.2, 0.2, 1.4}`)
}

func TestStashTypeWidensANorm(t *testing.T) {
	optest.Check(t, `g(float[1,1,2] x) => (rms, layer, group) <float[1] one = {1}, float[1] zero = {0}> {
		rms = RMSNormalization<stash_type=11>(x, one)  layer = LayerNormalization<stash_type=11>(x, one)
		group = GroupNormalization<stash_type=11, num_groups=1>(x, one, zero) }`,
		`float[1,1,2] {1e30, -1e30}`, `float[1,1,2] {1, -1}, float[1,1,2] {1, -1}, float[1,1,2] {1, -1}`)
}

func TestBatchNormalizationOfEachPlace(t *testing.T) {
	optest.Check(t, `<opset: 7> g(float[2,1,2] x) => (y, mean) <float[1,2] one = {1, 1}, float[1,2] zero = {0, 0}> {
		y, mean = BatchNormalization<spatial=0, epsilon=0.0, momentum=0.0>(x, one, zero, zero, one) }`,
		`float[2,1,2] {1, 30, 3, 10}`, `float[2,1,2] {-1, 1, 1, -1}, float[1,2] {2, 20}`)
}
