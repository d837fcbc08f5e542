package graph

// Opaque is a Graph that shows no fields. It is the underlying type of package ir's.
type Opaque struct{ g *Graph }

// Hide returns g as an Opaque.
func Hide(g *Graph) *Opaque { return &Opaque{g} }

// Reveal returns the Graph within o.
func (o *Opaque) Reveal() *Graph { return o.g }
