package smelt

import (
	"runtime/debug"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/compiler"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/ir"
)

// Graph returns the fused IR of an ONNX model or artifact in memory, or for the target "reference"
// the IR as it is imported. It keeps data, which must not change.
func Graph(data []byte, options ...Option) (_ *ir.Graph, err error) {
	defer fault.Contain(&err, debug.SetPanicOnFault(true))
	s, err := settings.New(options)
	if err != nil {
		return nil, err
	}
	source, err := compiler.Parse(data, s)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	g, err := source.Graph(s.Context(), specialise.Spec{})
	if err != nil {
		return nil, err
	}
	return (*ir.Graph)(graph.Hide(g)), nil
}
