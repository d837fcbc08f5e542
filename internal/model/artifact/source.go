package artifact

import (
	"errors"
	"io"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
)

// Load reads an artifact as s asks.
func Load(data []byte, s *settings.Settings) (*File, error) {
	if len(s.Dims)+len(s.Renames)+len(s.Outputs)+len(s.Skip) > 0 {
		return nil, errors.New("an artifact is compiled already: choose its dims, outputs and passes when you compile the ONNX model")
	}
	return Read(data, s.CheckWeights)
}

// Source returns the source of f's one program. Closing it closes memory.
func (f *File) Source(memory io.Closer) specialise.Source { return source{f.Graph, memory} }

type source struct {
	graph *graph.Graph
	io.Closer
}

func (s source) Ports() (inputs, outputs []specialise.Port) {
	return ports(s.graph.InputNames, s.graph.Inputs), ports(s.graph.OutputNames, s.graph.Outputs)
}

func ports(names []string, values []*graph.Value) []specialise.Port {
	ports := make([]specialise.Port, len(values))
	for i, v := range values {
		ports[i] = specialise.Port{Name: names[i], Type: v.Dense()}
	}
	return ports
}

func (s source) Graph(spec specialise.Spec) (*graph.Graph, error) {
	if !spec.IsGeneral() {
		return nil, errors.New("an artifact needs dims of one name to have one size; to part them, compile it with --dim INPUT:AXIS=NAME")
	}
	return s.graph, nil
}
