// Package ml defines the ops of the domain ai.onnx.ml, to which scikit-learn, XGBoost and LightGBM
// models are exported.
//
// Their parameters are attributes, and become constants in the form that a run wants: matrices
// transposed, keys sorted, trees flat. Arithmetic and the search for numbers are primitives, and
// fuse. Trees, strings and maps are calls of the library.
//
// The specification leaves much open, above all for two classes. There the ops do what ONNX
// Runtime does with the nodes that exporters write, since that is what they were tested against.
package ml

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/onnx/internal/importer"
)

type (
	Node  = importer.Node
	Value = graph.Value
)

func register(ops importer.Ops) { importer.Register(importer.ML, ops) }

// numbers returns x in the given type, and refuses strings.
func numbers(n *Node, x *Value, elem dtype.Type) *Value {
	if !x.IsPlain() {
		graph.Failf("it needs numbers, but got %v", x.Type)
	}
	return n.Cast(x, elem)
}

// samples returns x as a matrix with a row for each sample. A vector is one sample.
func samples(n *Node, x *Value, elem dtype.Type) *Value {
	if x.Rank() != 1 && x.Rank() != 2 {
		graph.Failf("its input is %v, but must be a matrix or a vector", x.Type)
	}
	return n.Reshape(numbers(n, x, elem), graph.Lift(x.Shape, 2)...)
}

// oneOf returns the first of these attributes that the node has and that is not empty.
func oneOf(n *Node, names ...string) *value.Value {
	for _, name := range names {
		if n.Has(name) {
			if v := n.Tensor(name); v.Len() > 0 {
				return &value.Value{Elem: v.Elem, Shape: []int{v.Len()}, Data: v.Data, Strings: v.Strings}
			}
		}
	}
	graph.Failf("it needs one of the attributes %q, with at least one entry", names)
	return nil
}

// parameters returns an attribute as a float32 vector, which must have count entries.
func parameters(n *Node, name string, count int) *Value {
	v := oneOf(n, name)
	if v.Len() != count {
		graph.Failf("its attribute %q has %d entries, but must have %d", name, v.Len(), count)
	}
	return numbers(n, n.Const(v), dtype.Float32)
}

// matrix returns an attribute as a float32 matrix with the given number of rows.
func matrix(n *Node, name string, rows int) *Value {
	v := oneOf(n, name)
	if rows < 1 || v.Len()%rows != 0 {
		graph.Failf("its attribute %q has %d entries, which do not make %d rows", name, v.Len(), rows)
	}
	return n.Reshape(numbers(n, n.Const(v), dtype.Float32), dim.Consts(rows, v.Len()/rows)...)
}
