// Package ops defines the standard ONNX ops. Each is one function that builds primitives with the
// methods of a Node, and each file registers its own. An op has no kernel and no shape rule: both
// follow from the primitives.
package ops

import (
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

type (
	Node  = importer.Node
	Value = graph.Value
)

func register(ops importer.Ops) { importer.Register(importer.Standard, ops) }
