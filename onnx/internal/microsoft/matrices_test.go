package microsoft_test

import (
	"testing"

	"github.com/smelt/smelt/onnx/internal/optest"
)

func TestDistancesFarFromTheOrigin(t *testing.T) {
	optest.Check(t, `g(float[1,2] a, float[2,2] b) => (y) { y = com.microsoft.CDist<metric="euclidean">(a, b) }`,
		`float[1,2] {100000, 100000}, float[2,2] {100000, 100000, 100003, 100004}`, `float[1,2] {0, 5}`)
}

func TestInverse(t *testing.T) {
	optest.Check(t, `g(float[B,M,N] x) => (y) { y = com.microsoft.Inverse(x) }`,
		`float[2,2,2] {0, 2, 4, 0, 1, 2, 2, 4}`, `float[2,2,2] {0, 0.25, 0.5, 0, nan, nan, nan, nan}`,
		`float[1,1,2] {1, 2}`, `error: a matrix of 1 by 2 is not square`)
}
