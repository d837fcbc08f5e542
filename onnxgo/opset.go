package onnxgo

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/owulveryck/onnx-go"

	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/model/specialise"
)

// The decoder drops domains and opsets, so they are told from the ops. A model that shows no sign
// of another is of the last opset that onnx-go was written for.
const usualOpset = 10

// A sign is a form of some ops that only exists from an opset on.
type sign struct {
	opset     int
	ops       string
	operands  int    // it has at least so many
	attribute string // it has this one
}

// signs are those that part the opsets in which one node can have two meanings.
var signs = []sign{
	{11, "Resize", 3, ""},
	{11, "Pad Clip", 2, ""},
	{13, "Squeeze Unsqueeze ReduceSum Split", 2, ""},
	{14, "Reshape", 0, "allowzero"},
	{14, "BatchNormalization", 0, "training_mode"},
	{15, "Shape", 0, "start"},
	{18, "ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare", 2, ""},
	{18, "Split", 0, "num_outputs"},
	{19, "Cast", 0, "saturate"},
	{21, "GroupNormalization", 0, ""}, // its first form was withdrawn
}

// dropped are attributes that opset 7 did away with.
var dropped = []string{"broadcast", "is_test", "consumed_inputs"}

// has reports whether op has any of the attributes.
func has(op *onnxpb.Node, attributes ...string) bool {
	return slices.ContainsFunc(op.Attrs, func(a *onnxpb.Attr) bool { return slices.Contains(attributes, a.Name) })
}

// placeOps gives each op its domain, and returns the opset of each domain. known has the first
// opset of every op that can run.
func placeOps(ops []*onnxpb.Node, known map[specialise.OpName]int) (map[string]int, error) {
	domains := map[string][]string{} // by op, the standard one first
	for _, name := range slices.SortedFunc(maps.Keys(known), func(a, b specialise.OpName) int { return cmp.Compare(a.Domain, b.Domain) }) {
		domains[name.Op] = append(domains[name.Op], name.Domain)
	}
	opsets, old := map[string]int{"": 1}, false
	for _, op := range ops {
		choices := domains[op.Op]
		if len(choices) == 0 {
			return nil, &onnx.ErrNotImplemented{Operator: op.Op, Message: "no domain has an op of that name"}
		}
		if op.Domain = choices[0]; op.Op == "Attention" && has(op, "num_heads") {
			op.Domain = choices[len(choices)-1]
		}
		least := known[specialise.OpName{Domain: op.Domain, Op: op.Op}]
		if op.Op == "LabelEncoder" && !has(op, "classes_strings") {
			least = 2
		}
		for _, s := range signs {
			if len(op.Inputs) >= s.operands && (s.attribute == "" || has(op, s.attribute)) && slices.Contains(strings.Fields(s.ops), op.Op) {
				least = max(least, s.opset)
			}
		}
		opsets[op.Domain] = max(opsets[op.Domain], least)
		old = old || has(op, dropped...)
	}
	if opsets[""] = max(opsets[""], usualOpset); old {
		opsets[""] = 6
	}
	return opsets, nil
}
