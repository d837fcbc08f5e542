package smelt_test

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/casetest"
)

// runner runs cases through the public API.
func runner(options ...smelt.Option) casetest.Runner {
	return func(t testing.TB, path string) (func([]*value.Value) ([]*value.Value, error), error) {
		model, err := smelt.Open(path, options...)
		if err != nil {
			return nil, err
		}
		t.Cleanup(func() { model.Close() })
		session := model.NewSession()
		return func(given []*value.Value) ([]*value.Value, error) {
			inputs, outputs := smelt.Values{}, smelt.Values{}
			for _, port := range model.Inputs() {
				if !port.HasDefault && len(inputs) < len(given) && given[len(inputs)] != nil {
					inputs[port.Name] = (*smelt.Value)(value.Hide(given[len(inputs)]))
				}
			}
			if err := session.Run(t.Context(), inputs, outputs); err != nil {
				return nil, err
			}
			var results []*value.Value
			for _, port := range model.Outputs() {
				results = append(results, (*value.Opaque)(outputs[port.Name]).Reveal())
			}
			return results, nil
		}, nil
	}
}

// TestCases runs the folders that SMELT_CASES lists, on SMELT_TARGET and without the passes in SMELT_SKIP.
func TestCases(t *testing.T) {
	folders := filepath.SplitList(os.Getenv("SMELT_CASES"))
	if len(folders) == 0 {
		t.Skip("SMELT_CASES lists no folders")
	}
	target, skip := cmp.Or(os.Getenv("SMELT_TARGET"), "auto"), strings.Fields(os.Getenv("SMELT_SKIP"))
	casetest.RunAll(t, casetest.Find(folders...), runner(smelt.Target(target), smelt.SkipPasses(skip...)))
}
