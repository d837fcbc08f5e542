// Package differential makes random, valid ONNX models on which any two ways of running must agree.
//
// A seed goes in, by way of rapid, and out comes a Case: a small graph as text, inputs of several
// sizes, and for each output how far a correct result may lie from another. For most that is not
// at all; margin.go says why.
package differential

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/onnxtext"
)

// Runs is the number of sets of inputs that a case has.
const Runs = 3

// Case is a model and its inputs.
type Case struct {
	inputs, constants, outputs []tensor
	nodes                      []string
	data                       map[string][Runs]*value.Value // of the inputs and constants
}

// Model returns the ONNX file.
func (c *Case) Model() []byte {
	m := onnxtext.Model(c.text(""))
	for _, x := range c.constants {
		m.Graph.Initializers = append(m.Graph.Initializers, onnxpb.TensorOf(x.name, c.data[x.name][0]))
	}
	return m.Encode()
}

// Inputs returns those of one run, in the model's order.
func (c *Case) Inputs(run int) (inputs []*value.Value) {
	for _, x := range c.inputs {
		inputs = append(inputs, c.data[x.name][run])
	}
	return inputs
}

func (c *Case) text(constants string) string {
	return fmt.Sprintf("<opset: 21>\ng(%s) => (%s) %s{\n\t%s\n}",
		list(c.inputs, tensor.declaration), list(c.outputs, tensor.anyShape), constants, strings.Join(c.nodes, "\n\t"))
}

// GoString is the model and its inputs, in the syntax of package onnxtext. Long tensors are cut short.
func (c *Case) GoString() string {
	text := c.text("<" + list(c.constants, func(x tensor) string { return x.declaration() + " = " + elements(c.data[x.name][0]) }) + "> ")
	for run := range Runs {
		text += fmt.Sprintf("\nrun %d: %s", run, list(c.Inputs(run), func(v *value.Value) string {
			return fmt.Sprintf("%v%s %s", v.Elem, ints(v.Shape...), elements(v))
		}))
	}
	return text
}

func elements(v *value.Value) string {
	const most = 24
	var texts []string
	for i := range min(v.Len(), most) {
		texts = append(texts, v.Elem.Format(v.Elem.Load(v.Data, i)))
	}
	if v.Len() > most {
		texts = append(texts, "...")
	}
	return "{" + strings.Join(texts, ", ") + "}"
}

func list[T any](items []T, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, ", ")
}

func ints(ns ...int) string {
	return "[" + list(ns, func(n int) string { return fmt.Sprint(n) }) + "]"
}

// Compare says how the outputs of a run differ from the wanted ones by more than they may.
func (c *Case) Compare(run int, got, want []*value.Value) error {
	for k, x := range c.outputs {
		for _, v := range []*value.Value{got[k], want[k]} {
			if shape := x.shape.at(run); v.Elem != x.elem || !slices.Equal(v.Shape, shape) || v.Check() != nil {
				return fmt.Errorf("output %s is %v%v, but must be %v%v", x.name, v.Elem, v.Shape, x.elem, shape)
			}
		}
		for i := range want[k].Len() {
			if a, b := x.elem.Load(got[k].Data, i), x.elem.Load(want[k].Data, i); a != b && !(x.elem.IsFloat() && x.allows(x.elem.Float(a), x.elem.Float(b))) {
				return fmt.Errorf("element %d of output %s is %s, but must be %s, give or take %.3g", i, x.name, x.elem.Format(a), x.elem.Format(b), x.slack)
			}
		}
	}
	return nil
}

// Write writes c in the layout of ONNX's backend tests, with the given outputs of each run.
func (c *Case) Write(folder string, outputs [Runs][]*value.Value) error {
	files, slack := map[string][]byte{"model.onnx": c.Model(), "model.txt": []byte(c.GoString())}, 0.0
	for run := range Runs {
		for k, v := range c.Inputs(run) {
			files[fmt.Sprintf("test_data_set_%d/input_%d.pb", run, k)] = onnxpb.EncodeValue(v, c.inputs[k].name)
		}
		for k, v := range outputs[run] {
			files[fmt.Sprintf("test_data_set_%d/output_%d.pb", run, k)] = onnxpb.EncodeValue(v, c.outputs[k].name)
			slack = max(slack, c.outputs[k].slack)
		}
	}
	files["data.json"] = fmt.Appendf(nil, `{"rtol": 0, "atol": %g}`, min(slack, math.MaxFloat32))
	for name, data := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(path, data, 0o666); err != nil {
			return err
		}
	}
	return nil
}
