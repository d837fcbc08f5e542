//go:build beam

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/smelt/smelt"
)

// Each sample has its digit for an id.
func TestAWorkerOpensTheArtifactOnceAndReadsEveryDigit(t *testing.T) {
	beam.Init()
	folder := t.TempDir()
	model, input, output := filepath.Join(folder, "digits.smelt"), filepath.Join(folder, "in"), filepath.Join(folder, "out")
	if err := smelt.Build("../../digits/digits.onnx", model); err != nil {
		t.Fatal(err)
	}
	samples, _ := os.ReadFile("../../digits/samples.csv")
	os.WriteFile(input, []byte(strings.Repeat(string(samples), 30)), 0o666) // a full batch and a part of one
	for range 2 {
		if err := run(t.Context(), model, input, output); err != nil {
			t.Fatal(err)
		}
		text, _ := os.ReadFile(output)
		lines := strings.Fields(string(text))
		for _, line := range lines {
			if id, digit, _ := strings.Cut(line, ","); id != digit {
				t.Errorf("a %s is read as %s", id, digit)
			}
		}
		if len(lines) != 300 {
			t.Errorf("there are %d lines", len(lines))
		}
		os.Remove(model) // the second job must not need it
		os.Remove(output)
	}
}
