package specialise

// Metadata is what a model's file says about itself. The tags are part of the artifact format.
type Metadata struct {
	Producer        string            `json:"producer,omitempty"`
	ProducerVersion string            `json:"producer_version,omitempty"`
	Domain          string            `json:"domain,omitempty"`
	Version         int64             `json:"version,omitempty"`
	Doc             string            `json:"doc,omitempty"`
	GraphName       string            `json:"graph_name,omitempty"`
	Opsets          map[string]int    `json:"opsets,omitempty"`
	Properties      map[string]string `json:"properties,omitempty"`
}

// MetadataOf returns that of a source, if it has come from a file.
func MetadataOf(s Source) Metadata {
	if file, ok := s.(interface{ Metadata() Metadata }); ok {
		return file.Metadata()
	}
	return Metadata{}
}
