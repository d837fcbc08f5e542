package microsoft_test

import (
	"testing"

	"github.com/smelt/smelt/onnx/internal/optest"
)

// The second expert's weights are NaN, which would spread if they were multiplied and then weighted by 0.
func TestOnlyChosenExpertsCount(t *testing.T) {
	optest.Check(t, `g(float[T,1] x, float[U,3] votes) => (y) <float[3,1,1] a = {2, nan, 3}, float[3,1,1] b = {10, nan, 100}> {
		y = com.microsoft.MoE<normalize_routing_weights=1>(x, votes, a, "", b) }`,
		`float[3,1] {1, 2, 4}, float[3,3] {0, 1, 2, 2, 1, 0, 0, 1, 2}`, `float[3,1] {300, 40, 1200}`,
		`float[0,1] {}, float[0,3] {}`, `float[0,1] {}`,
		`float[2,1] {1, 2}, float[1,3] {0, 1, 2}`, `error: a row for each token`)
}
