package executor

import (
	"context"
	"runtime/pprof"
	"strconv"
)

// labels tell generated code apart in a CPU profile, where all of it is one function, _ExternalCode.
// Each set is made beforehand, so that switching to it takes a few nanoseconds and no memory.
type labels struct {
	model    string
	callers  []string          // the keys and values that the contexts have besides ours
	contexts []context.Context // for the model alone, and then for each kernel
}

// kernelName is the name that inspect and bench give a kernel.
func kernelName(k int) string { return "k" + strconv.Itoa(k) }

func newLabels(callers context.Context, model string, kernels int) []context.Context {
	contexts := []context.Context{pprof.WithLabels(callers, pprof.Labels("smelt.model", model))}
	for k := range kernels {
		contexts = append(contexts, pprof.WithLabels(contexts[0], pprof.Labels("smelt.kernel", kernelName(k))))
	}
	return contexts
}

// Begin makes the labels include those of ctx, and no others of an earlier caller.
func (l *labels) Begin(ctx context.Context) {
	n, same := 0, true
	pprof.ForLabels(ctx, func(key, value string) bool {
		if same = same && n < len(l.callers) && l.callers[n] == key && l.callers[n+1] == value; !same {
			l.callers = append(l.callers[:n], key, value)
		}
		n += 2
		return true
	})
	if !same || n != len(l.callers) {
		l.callers = l.callers[:n]
		l.contexts = newLabels(pprof.WithLabels(context.Background(), pprof.Labels(l.callers...)), l.model, len(l.contexts)-1)
	}
}

// End leaves the goroutine with the labels of ctx, as pprof.Do does.
func (l *labels) End(ctx context.Context) { pprof.SetGoroutineLabels(ctx) }

// Apply labels the calling goroutine for a kernel, or for the model alone if that is -1.
func (l *labels) Apply(kernel int) { pprof.SetGoroutineLabels(l.contexts[1+kernel]) }
