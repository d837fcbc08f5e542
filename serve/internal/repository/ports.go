package repository

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/serve/internal/protocol"
)

// Port is an input or an output.
type Port struct {
	Name  string
	Elem  dtype.Type
	Shape []int // -1 for a free dim; one such stands for a rank that is not known
}

func (m *Model) describe(log *slog.Logger) error {
	for _, input := range m.compiled.Inputs() {
		if port, ok := portOf(input); ok && !input.HasDefault {
			m.Inputs = append(m.Inputs, port)
		} else if !input.HasDefault {
			return fmt.Errorf("input %q is %s, which the protocol cannot carry", input.Name, input.Type)
		}
	}
	for _, output := range m.compiled.Outputs() {
		if port, ok := portOf(output); ok {
			m.Outputs = append(m.Outputs, port)
		} else if zipMapType.MatchString(output.Type) {
			m.Outputs, m.zipped = append(m.Outputs, Port{output.Name, dtype.Float32, []int{-1, -1}}), append(m.zipped, output.Name)
		} else {
			log.Warn("an output is left out, since the protocol cannot carry it; --output can pick a tensor before it", "output", output.Name, "type", output.Type)
		}
	}
	if m.Outputs == nil {
		return errors.New("the protocol can carry none of its outputs")
	}
	return nil
}

func portOf(p smelt.Port) (Port, bool) {
	elem, _ := dtype.Named(p.Elem)
	port := Port{p.Name, elem, []int{}}
	if p.Shape == nil {
		port.Shape = []int{-1}
	}
	for _, d := range p.Shape {
		port.Shape = append(port.Shape, d.Size)
	}
	return port, protocol.Datatype(elem) != ""
}

// zipMapType is that of the probabilities of most classifiers from scikit-learn.
var zipMapType = regexp.MustCompile(`^sequence<map<\w+, float32\[\]>>$`)

// unzip turns a map for each row back into a matrix, with a column for each label in the model's order.
func unzip(maps *value.Value) (*value.Value, error) {
	matrix := &value.Value{Elem: dtype.Float32, Shape: []int{len(maps.Items), 0}}
	for _, row := range maps.Items {
		labels, values := row.Items[0], row.Items[1]
		if !value.Same(labels, maps.Items[0].Items[0]) {
			return nil, errors.New("the maps of an output differ in their keys, so they make no matrix")
		}
		matrix.Shape[1], matrix.Data = values.Len(), append(matrix.Data, values.Data...)
	}
	return matrix, nil
}
