package runtime

import "maps"

// Metadata is what a model's ONNX file says about itself. An artifact keeps it, unless it is of format 1.
type Metadata struct {
	Producer        string // the tool that wrote the file, such as "pytorch"
	ProducerVersion string
	Domain          string // of the model, such as "com.example"
	Version         int64  // of the model
	Doc             string // its doc string
	GraphName       string
	Opsets          map[string]int    // the version of each domain of ops, with "" for ONNX's own
	Properties      map[string]string // its metadata_props, such as a list of labels
}

// Metadata returns a copy of the model's.
func (m *Model) Metadata() Metadata {
	about := Metadata(m.model.metadata)
	about.Opsets, about.Properties = maps.Clone(about.Opsets), maps.Clone(about.Properties)
	return about
}
