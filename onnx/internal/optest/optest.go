// Package optest runs models through the importer and the reference evaluator, for the tests of ops.
// Those lie in external test packages (ops_test), since this one imports every op.
package optest

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/reference"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/casetest"
	"github.com/smelt/smelt/internal/testing/onnxtext"
	"github.com/smelt/smelt/onnx"
)

// ErrInvalid marks a fault of the importer, where other errors may be the model's.
var ErrInvalid = errors.New("the imported graph is not valid")

// Run specialises m on the inputs as far as it asks for, and evaluates it.
func Run(m *onnx.Model, options specialise.Options, inputs []*value.Value) ([]*value.Value, error) {
	return RunWithin(context.Background(), reference.DefaultMaxBytes, m, options, inputs)
}

// RunWithin is Run with limits on time, and on the bytes of a tensor.
func RunWithin(ctx context.Context, maxBytes int64, m *onnx.Model, options specialise.Options, inputs []*value.Value) ([]*value.Value, error) {
	ports, _, err := m.Ports(options)
	if err != nil {
		return nil, err
	}
	in, err := specialise.NewInputs(slices.DeleteFunc(ports, func(p specialise.Port) bool { return p.HasDefault }), inputs)
	if err != nil {
		return nil, err
	}
	g, _, err := new(specialise.Needs).Pick(ctx, in, func(ctx context.Context, spec specialise.Spec) (*graph.Graph, error) {
		return m.ImportContext(ctx, options, spec)
	})
	if err != nil {
		return nil, err
	}
	if err := graph.Verify(g); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return reference.Run(ctx, g, inputs, reference.Options{Calls: options.Calls, MaxBytes: maxBytes})
}

// Open is a casetest.Runner.
func Open(t testing.TB, path string) (func([]*value.Value) ([]*value.Value, error), error) {
	m, err := onnx.Open(path)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { m.Close() })
	return func(inputs []*value.Value) ([]*value.Value, error) { return Run(m, specialise.Options{}, inputs) }, nil
}

// Parse reads a model in the syntax of package onnxtext.
func Parse(t testing.TB, text string) *onnx.Model {
	t.Helper()
	m, err := onnx.Parse(onnxtext.Model(text).Encode())
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// Check runs a model on pairs of inputs and expected results, all in the syntax of package
// onnxtext. A result that starts with "error: " is a regexp for the message.
func Check(t testing.TB, model string, pairs ...string) {
	t.Helper()
	CheckWith(t, specialise.Options{}, model, pairs...)
}

// CheckWith is Check with options.
func CheckWith(t testing.TB, options specialise.Options, model string, pairs ...string) {
	t.Helper()
	m := Parse(t, model)
	for pair := range slices.Chunk(pairs, 2) {
		got, err := Run(m, options, onnxtext.Values(pair[0]))
		if pattern, fails := strings.CutPrefix(pair[1], "error: "); fails {
			if err == nil || !regexp.MustCompile(pattern).MatchString(err.Error()) {
				t.Errorf("on %s: got the error %v, want %q", pair[0], err, pattern)
			}
			continue
		}
		if err == nil {
			err = casetest.Tolerance{Rtol: 1e-5, Atol: 1e-7}.CompareAll(got, onnxtext.Values(pair[1]))
		}
		if err != nil {
			t.Errorf("on %s: %v", pair[0], err)
		}
	}
}
