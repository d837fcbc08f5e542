package tolerance

import (
	"testing"

	"github.com/smelt/smelt/internal/testing/onnxtext"
)

func TestCompare(t *testing.T) {
	for pair, same := range map[string]bool{
		`float[3] {100.05, nan, inf}, float[3] {100, nan, inf}`: true,
		`float[2] {100, 0.005}, float[2] {100, 0}`:              true,
		`float[2] {inf, 0.005}, float[2] {inf, 0}`:              false,
		`float {100.2}, float {100}`:                            false,
		`float {1e38}, float {inf}`:                             false,
		`float {nan}, float {1}`:                                false,
		`int64 {100001}, int64 {100000}`:                        false,
		`float[1] {1}, float {1}`:                               false,
		`double {1}, float {1}`:                                 false,
		`string {"a"}, string {"b"}`:                            false,
		`optional(seq(bool {true})), seq(bool {true})`:          true,
		`seq(bool {true}), seq()`:                               false,
		`optional(), seq()`:                                     false,
	} {
		v := onnxtext.Values(pair)
		if err := (Tolerance{Rtol: 1e-3, AtolOfMax: 1e-4}).Compare(v[0], v[1]); (err == nil) != same {
			t.Errorf("%s: got %v", pair, err)
		}
	}
}
