package importer

import (
	"maps"
	"slices"

	"github.com/smelt/smelt/internal/model/specialise"
)

// Build turns one node into primitives, and passes its results to Return.
type Build func(n *Node)

// Since maps the opset in which a form of an op first appeared to what builds it. Each form holds
// until the next. The first also serves older opsets, in which exporters use ops ahead of time.
type Since map[int]Build

// Ops is a table of ops, by name.
type Ops map[string]Since

// The domains.
const (
	Standard  = ""
	ML        = "ai.onnx.ml"
	Microsoft = "com.microsoft"
	Smelt     = "ai.smelt"
)

// LatestOpset is the newest version of the standard domain that the ops were written against.
const LatestOpset = 29

var registry = map[specialise.OpName]Since{}

// Register adds ops to a domain. Each file of ops calls it from its init.
func Register(domain string, ops Ops) {
	for op, forms := range ops {
		name := specialise.OpName{Domain: domain, Op: op}
		if registry[name] != nil {
			panic("importer: " + name.String() + " is registered twice")
		}
		registry[name] = forms
	}
}

// Registered returns every op, with the first opset that has it.
func Registered() map[specialise.OpName]int {
	first := map[specialise.OpName]int{}
	for name, forms := range registry {
		first[name] = slices.Min(slices.Collect(maps.Keys(forms)))
	}
	return first
}

// at returns the form that holds in an opset, or nil if there are none.
func (forms Since) at(opset int) Build {
	var build Build
	for _, since := range slices.Sorted(maps.Keys(forms)) {
		if build == nil || since <= opset {
			build = forms[since]
		}
	}
	return build
}
