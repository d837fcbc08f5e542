package safety

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/onnxtext"
)

// onTargets runs a test for machine code, for plain Go and for the reference.
func onTargets(t *testing.T, test func(t *testing.T, target smelt.Option)) {
	for _, name := range []string{"auto", "portable", "reference"} {
		t.Run(name, func(t *testing.T) { test(t, smelt.Target(name)) })
	}
}

func compile(t testing.TB, text string, options ...smelt.Option) *smelt.Model {
	t.Helper()
	model, err := smelt.Compile(onnxtext.Model(text).Encode(), options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { model.Close() })
	return model
}

// feed gives values, in the syntax of onnxtext, to a model's inputs in order.
func feed(model *smelt.Model, text string) smelt.Values {
	inputs := smelt.Values{}
	for k, v := range onnxtext.Values(text) {
		inputs[model.Inputs()[k].Name] = (*smelt.Value)(value.Hide(v))
	}
	return inputs
}

func inner(v *smelt.Value) *value.Value { return (*value.Opaque)(v).Reveal() }

func run(t testing.TB, model *smelt.Model, inputs smelt.Values) smelt.Values {
	t.Helper()
	outputs, err := model.Run(t.Context(), inputs)
	if err != nil {
		t.Fatal(err)
	}
	return outputs
}

func same(a, b smelt.Values) bool {
	for name := range a {
		if !value.Same(inner(a[name]), inner(b[name])) {
			return false
		}
	}
	return len(a) == len(b)
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

// watch is the option that shows a model's work to f.
func watch(f func(operations int64)) smelt.Option { return func(s *settings.Settings) { s.Watch = f } }

func raise(most *atomic.Int64, n int64) {
	for old := most.Load(); n > old && !most.CompareAndSwap(old, n); {
		old = most.Load()
	}
}

const endless = `g(float x) => (y) { y = Loop<body = b(i, go, u) => (go, v) { v = Neg(u) }>("", "", x) }`
