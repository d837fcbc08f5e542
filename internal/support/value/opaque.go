package value

// Opaque is a Value that shows no fields. The public value type has it as its underlying type, so
// our packages can convert between the two and no one else can look inside.
type Opaque struct{ v Value }

// Hide returns an Opaque that shares v's memory.
func Hide(v *Value) *Opaque { return &Opaque{*v} }

// Reveal returns the Value within o.
func (o *Opaque) Reveal() *Value { return &o.v }
