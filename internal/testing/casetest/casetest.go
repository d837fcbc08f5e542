// Package casetest checks any way of running a model against cases in ONNX's backend layout: a
// folder with model.onnx, test_data_set_N/input_K.pb and output_K.pb, and perhaps a data.json
// that gives tolerances or an expected error.
//
// To run folders of cases through the importer and the reference evaluator:
//
//	SMELT_CASES=dir1:dir2 go test ./onnx -run 'TestCases/regexp'
package casetest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/mapfile"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/tolerance"
)

// Runner opens the model at path, and returns a function that runs it. The inputs are those that
// have no initializer, in order. It can release the model with t.Cleanup.
type Runner func(t testing.TB, path string) (func(inputs []*value.Value) ([]*value.Value, error), error)

// Tolerance says how far a float may lie from the expected one.
type Tolerance = tolerance.Tolerance

// Expectation is what a data.json holds.
type Expectation struct {
	Tolerance
	Error []string // regexps that must all be found in the error, in any case
}

// Find lists the cases at or below each of roots.
func Find(roots ...string) []string {
	var cases []string
	for _, root := range roots {
		for _, pattern := range []string{"model.onnx", "*/model.onnx", "*/*/model.onnx"} {
			models, _ := fs.Glob(os.DirFS(root), pattern)
			for _, model := range models {
				cases = append(cases, filepath.Join(root, filepath.Dir(model)))
			}
		}
	}
	return cases
}

// RunAll checks each of cases in a subtest that has its name.
func RunAll(t *testing.T, cases []string, open Runner) {
	for _, folder := range cases {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			if err := Check(t, folder, open); err != nil {
				t.Error(err)
			}
		})
	}
}

// Check returns why the case in folder fails, or nil.
func Check(t testing.TB, folder string, open Runner) error {
	expect := Expectation{Tolerance: Tolerance{Rtol: 1e-3, Atol: 1e-7}} // those of ONNX's own runner
	if text, err := os.ReadFile(filepath.Join(folder, "data.json")); err == nil {
		if err := json.Unmarshal(text, &expect); err != nil {
			return err
		}
	}
	err := runSets(t, folder, open, expect)
	if expect.Error == nil {
		return err
	}
	if err == nil {
		return errors.New("it ran, but should have been refused")
	}
	for _, pattern := range expect.Error {
		if found, _ := regexp.MatchString("(?i)"+pattern, strings.ReplaceAll(err.Error(), folder, "")); !found {
			return fmt.Errorf("the error lacks %q: %w", pattern, err)
		}
	}
	return nil
}

func runSets(t testing.TB, folder string, open Runner, expect Expectation) error {
	path := filepath.Join(folder, "model.onnx")
	run, err := open(t, path)
	if err != nil {
		return err
	}
	inputKinds, outputKinds, err := kinds(path)
	if err != nil {
		return err
	}
	sets, _ := fs.Glob(os.DirFS(folder), "test_data_set_*")
	if len(sets) == 0 {
		return errors.New("the case has no data set")
	}
	for _, set := range sets {
		inputs, err := read(filepath.Join(folder, set, "input"), inputKinds)
		if err != nil {
			return err
		}
		got, err := run(inputs)
		if err != nil || expect.Error != nil {
			return err
		}
		want, err := read(filepath.Join(folder, set, "output"), outputKinds)
		if err != nil {
			return err
		}
		if err := expect.CompareAll(got, want); err != nil {
			return fmt.Errorf("%s: %w", set, err)
		}
	}
	return nil
}

// kinds says what the file of each input and output holds, which the files do not say themselves.
func kinds(path string) (inputs, outputs []value.Kind, err error) {
	var files mapfile.Set
	defer files.Close()
	data, err := files.Open(path)
	if err != nil {
		return nil, nil, err
	}
	m, err := onnxpb.ParseModel(data)
	if err != nil {
		return nil, nil, err
	}
	kindOf := func(info onnxpb.ValueInfo) value.Kind { return cmp.Or(info.Type, new(onnxpb.Type)).Kind }
	for _, info := range m.Graph.Inputs {
		if !slices.ContainsFunc(m.Graph.Initializers, func(t *onnxpb.Tensor) bool { return t.Name == info.Name }) {
			inputs = append(inputs, kindOf(info))
		}
	}
	for _, info := range m.Graph.Outputs {
		outputs = append(outputs, kindOf(info))
	}
	return inputs, outputs, nil
}

// read leaves nil for a file that is missing.
func read(prefix string, kinds []value.Kind) ([]*value.Value, error) {
	values := make([]*value.Value, len(kinds))
	for i, kind := range kinds {
		data, err := os.ReadFile(fmt.Sprintf("%s_%d.pb", prefix, i))
		if err == nil {
			values[i], err = onnxpb.ParseValue(data, kind)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return values, nil
}
