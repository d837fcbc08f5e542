package onnxpb

import "slices"

// Inline brings the external data of every tensor into m. external is as for Decode.
func (m *Model) Inline(external func(location string) ([]byte, error)) error {
	tensors := m.Graph.tensors()
	for _, f := range m.Functions {
		tensors = append(tensors, (&Graph{Nodes: append(slices.Clip(f.Nodes), &Node{Attrs: f.Defaults})}).tensors()...)
	}
	for _, t := range tensors {
		if t.External != nil || t.Sparse != nil && (t.Sparse.Values.External != nil || t.Sparse.Indices.External != nil) {
			v, err := t.Decode(external)
			if err != nil {
				return err
			}
			*t = *TensorOf(t.Name, v)
		}
	}
	return nil
}

func (g *Graph) tensors() []*Tensor {
	if g == nil {
		return nil
	}
	tensors := slices.Clone(g.Initializers)
	for _, n := range g.Nodes {
		for _, a := range n.Attrs {
			if tensors = append(tensors, a.Tensors...); a.Tensor != nil {
				tensors = append(tensors, a.Tensor)
			}
			for _, inner := range append(slices.Clip(a.Graphs), a.Graph) {
				tensors = append(tensors, inner.tensors()...)
			}
		}
	}
	return tensors
}
