package onnxgo

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/onnx"
)

// Up to this opset the softmaxes ran over all axes from theirs on, by default 1. Since then they run
// over theirs alone, by default the last. Nothing in a node tells which it is.
const softmaxChange = 13

var softmaxes = []string{"Softmax", "LogSoftmax", "Hardmax"}

// isOld reports whether the model is to be read as from before softmaxChange: it has a form that
// was gone by then, or lists its weights as inputs as early files had to. So is a lone op, which is
// how onnx-go's own tests fix the meaning for its backends.
func (g *Graph) isOld() bool {
	return len(g.ops) == 1 || slices.ContainsFunc(g.nodes, func(n *node) bool { return n.weight }) ||
		slices.ContainsFunc(g.ops, func(op *onnxpb.Node) bool {
			switch op.Op {
			case "Squeeze", "Unsqueeze", "ReduceSum", "Slice":
				return has(op, "axes")
			case "Split", "Pad", "Clip", "Dropout":
				return has(op, "split", "pads", "min", "max", "ratio")
			}
			return op.Op == "Upsample" || has(op, dropped...)
		})
}

// checkSoftmaxes refuses a model of unknown opset in which the two meanings differ. It leaves other
// errors for the compiler to report.
func checkSoftmaxes(file []byte, ops []*onnxpb.Node, options specialise.Options) error {
	ops = slices.DeleteFunc(slices.Clone(ops), func(op *onnxpb.Node) bool {
		return !slices.Contains(softmaxes, op.Op) || len(op.Outputs) != 1 || axisOf(op, 1) == -1
	})
	if len(ops) == 0 {
		return nil
	}
	options.Outputs = nil
	for _, op := range ops {
		options.Outputs = append(options.Outputs, op.Outputs[0])
	}
	model, err := onnx.Parse(file)
	if err != nil {
		return nil
	}
	imported, err := model.Import(options, specialise.Spec{})
	if err != nil {
		return nil
	}
	for i, op := range ops {
		shape := imported.Outputs[i].Shape
		at := func(axis int) int { return (axis + len(shape)) % max(len(shape), 1) }
		// The new meaning over an axis of size 1 gives a constant, which nobody means.
		if len(shape) > 1 && shape[at(axisOf(op, -1))] != dim.One && shape[at(axisOf(op, -1))] != dim.Product(shape[at(axisOf(op, 1)):]...) {
			return fmt.Errorf("the %s that gives %q changed its meaning in opset %d, and onnx-go does not say which opset the model uses: "+
				"read the file with smelt.Open, and run it with onnxgo.Run", op.Op, op.Outputs[0], softmaxChange)
		}
	}
	return nil
}

func axisOf(op *onnxpb.Node, otherwise int) int {
	for _, a := range op.Attrs {
		if a.Name == "axis" {
			return int(a.Int)
		}
	}
	return otherwise
}
