package onnx

import (
	"github.com/smelt/smelt/internal/model/specialise"
	_ "github.com/smelt/smelt/onnx/internal/extra"
	"github.com/smelt/smelt/onnx/internal/importer"
	_ "github.com/smelt/smelt/onnx/internal/microsoft"
	_ "github.com/smelt/smelt/onnx/internal/ml"
	_ "github.com/smelt/smelt/onnx/internal/ops"
	_ "github.com/smelt/smelt/onnx/internal/training"
)

// Each of these registers the ops of its domain.

// Ops returns every op that a model may use, with the first opset of its domain that has it.
func Ops() map[specialise.OpName]int { return importer.Registered() }
