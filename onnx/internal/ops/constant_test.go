package ops_test

import (
	"testing"

	"github.com/smelt/smelt/onnx/internal/optest"
)

func TestFloatRangeStopsBeforeItsLimit(t *testing.T) {
	optest.Check(t, `g(float start, float limit, float step) => (y) { y = Range(start, limit, step) }`,
		`float {-1}, float {-0.4}, float {0.2}`, `float[3] {-1, -0.8, -0.6}`,
		`float {1}, float {0.4}, float {-0.2}`, `float[3] {1, 0.8, 0.6}`)
}
