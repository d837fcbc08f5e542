package onnx_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/smelt/smelt/internal/testing/casetest"
	"github.com/smelt/smelt/onnx/internal/optest"
)

// TestCases runs the folders of cases that SMELT_CASES lists.
func TestCases(t *testing.T) {
	cases := casetest.Find(filepath.SplitList(os.Getenv("SMELT_CASES"))...)
	if len(cases) == 0 {
		t.Skip("SMELT_CASES names no folder of cases")
	}
	casetest.RunAll(t, cases, optest.Open)
}
