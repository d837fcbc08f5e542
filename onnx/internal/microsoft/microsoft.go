// Package microsoft defines the ops of the domain com.microsoft, which ONNX Runtime's optimisers and
// quantisers leave in published models. Each is built as the standard ops are, in package ops.
package microsoft

import (
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
)

type (
	Node  = importer.Node
	Value = graph.Value
)

func register(table importer.Ops) { importer.Register(importer.Microsoft, table) }
