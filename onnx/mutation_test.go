package onnx_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/casetest"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/onnx/internal/optest"
)

var oddNumbers = []int64{math.MinInt64, -1 << 40, -3, -2, -1, 0, 1, 2, 3, 5, 1 << 31, 1 << 40, math.MaxInt64}

// TestMutatedCases damages the attributes, wiring and inputs of the cases that SMELT_CASES lists, or
// else of a fifth of those that scripts/test writes. Each must still run or be refused: mutating bytes,
// a fuzzer seldom gets that far into an op.
func TestMutatedCases(t *testing.T) {
	cases := casetest.Find(filepath.SplitList(os.Getenv("SMELT_CASES"))...)
	if suites := os.Getenv("SMELT_SUITES"); len(cases) == 0 && suites != "" {
		for i, folder := range casetest.Find(suites) {
			if i%5 == 0 {
				cases = append(cases, folder)
			}
		}
	}
	if len(cases) == 0 {
		t.Skip("neither SMELT_CASES nor SMELT_SUITES names a folder of cases")
	}
	for _, folder := range cases {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			casetest.Check(t, folder, func(t testing.TB, path string) (func([]*value.Value) ([]*value.Value, error), error) {
				data, err := os.ReadFile(path)
				return func(inputs []*value.Value) ([]*value.Value, error) {
					for seed := range uint64(20) {
						runMutant(t, seed, data, inputs)
					}
					return nil, errors.ErrUnsupported // one data set is enough
				}, err
			})
		})
	}
}

func runMutant(t testing.TB, seed uint64, data []byte, inputs []*value.Value) {
	proto, err := onnxpb.ParseModel(data)
	if err != nil || len(proto.Graph.Nodes) == 0 || len(proto.Graph.Nodes) > 8 || slices.Contains(inputs, nil) {
		return
	}
	random := rand.New(rand.NewPCG(seed, uint64(len(data))))
	inputs = slices.Clone(inputs)
	mutate(random, proto.Graph, inputs)
	defer func() {
		if r := recover(); r != nil {
			t.Errorf("seed %d: %v", seed, r)
		}
	}()
	m, err := onnx.Parse(proto.Encode())
	if err == nil {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = optest.RunWithin(ctx, 1<<22, m, specialise.Options{}, inputs)
	}
	if errors.Is(err, optest.ErrInvalid) {
		t.Errorf("seed %d: %v", seed, err)
	}
}

func mutate(random *rand.Rand, g *onnxpb.Graph, inputs []*value.Value) {
	n, odd := g.Nodes[random.IntN(len(g.Nodes))], oddNumbers[random.IntN(len(oddNumbers))]
	switch kind := random.IntN(5); {
	case kind < 2 && len(n.Attrs) > 0:
		a := n.Attrs[random.IntN(len(n.Attrs))]
		if a.Int, a.Float = odd, float32(odd); len(a.Ints) > 0 {
			a.Ints[random.IntN(len(a.Ints))] = odd
		}
	case kind == 2 && len(n.Inputs) > 0:
		n.Inputs[random.IntN(len(n.Inputs))] = append(n.Inputs, "")[random.IntN(len(n.Inputs)+1)]
	case len(inputs) > 0:
		i := random.IntN(len(inputs))
		x := inputs[i].Clone()
		if inputs[i] = x; x.Kind != value.Tensor || g.Inputs[i].Type == nil {
			return
		}
		if kind != 3 && x.Len() > 0 && x.Elem.IsNumber() {
			x.Elem.Store(x.Data, random.IntN(x.Len()), x.Elem.FromInt(odd))
		} else if len(x.Shape) > 0 && len(x.Shape) == len(g.Inputs[i].Type.Dims) {
			axis := random.IntN(len(x.Shape))
			inputs[i], g.Inputs[i].Type.Dims[axis].Size = value.New(x.Elem, graph.With(x.Shape, axis, random.IntN(3))...), -1
		}
	}
}
