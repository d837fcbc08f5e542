package smelt_test

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/casetest"
)

// throughArtifact runs cases from the artifacts that they compile to.
func throughArtifact(t testing.TB, path string) (func([]*value.Value) ([]*value.Value, error), error) {
	stored := filepath.Join(t.TempDir(), "model.smelt")
	if err := smelt.Build(path, stored); err != nil {
		return nil, err
	}
	return runner()(t, stored)
}

// knownFailures reads lines of a case's name, a colon and the reason.
func knownFailures(t *testing.T) map[string]string {
	file, err := os.Open("tests/known_failures.txt")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	reasons := map[string]string{}
	for lines := bufio.NewScanner(file); lines.Scan(); {
		if name, reason, ok := strings.Cut(lines.Text(), ": "); ok && !strings.HasPrefix(name, "#") {
			reasons[name] = reason
		}
	}
	return reasons
}

// TestSuites runs the suites that scripts/test writes.
func TestSuites(t *testing.T) {
	folder := os.Getenv("SMELT_SUITES")
	if folder == "" {
		t.Skip("scripts/test writes the suites")
	}
	cases, known := casetest.Find(folder), knownFailures(t)
	if len(cases) < 2000 {
		t.Fatalf("%s has only %d cases", folder, len(cases))
	}
	for way, open := range map[string]casetest.Runner{
		"auto":      runner(),
		"portable":  runner(smelt.Target("portable")),
		"reference": runner(smelt.Target("reference")),
		"artifact":  throughArtifact,
	} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			for _, path := range cases {
				t.Run(filepath.Base(path), func(t *testing.T) {
					reason, listed := known[filepath.Base(path)]
					if err := casetest.Check(t, path, open); err != nil && !listed {
						t.Error(err)
					} else if err == nil && listed && !strings.HasPrefix(reason, "unseeded") {
						t.Errorf("it passes, but is listed as failing: %s", reason)
					}
				})
			}
		})
	}
}
