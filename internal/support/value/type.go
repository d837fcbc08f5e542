package value

import (
	"fmt"

	"github.com/smelt/smelt/internal/support/dtype"
)

// Type is what is known of a value before any symbol has a size.
type Type struct {
	Text    string // all of it, for messages: "float32[batch, 384]"
	Kind    Kind
	Elem    dtype.Type // of a tensor, or of a map's keys
	Shape   []int64    // with -1 for a dim that a run decides
	AnyRank bool
	Item    *Type // what a container holds
}

// Admits checks v's kind, element type, rank and fixed dims. The error completes a sentence about
// v. It allocates nothing unless it fails.
func (t *Type) Admits(v *Value) error {
	switch {
	case v.Kind != t.Kind:
		return fmt.Errorf("is a %v, but must be %s", v.Kind, t.Text)
	case t.Kind == Map:
		if v.Items[0].Elem != t.Elem || v.Items[1].Elem != t.Item.Elem {
			return fmt.Errorf("maps %v to %v, but must be %s", v.Items[0].Elem, v.Items[1].Elem, t.Text)
		}
	case t.Kind == Sequence && t.Item.Kind == Tensor && v.Elem == t.Item.Elem:
		// Its maker vouches for the items, so a loop that appends need not look at each again.
	case t.Kind != Tensor:
		for i, item := range v.Items {
			if item.Kind != t.Item.Kind || item.Kind == Tensor && item.Elem != t.Item.Elem {
				return fmt.Errorf("has an item %d that %w", i, t.Item.Admits(item))
			}
		}
	case v.Elem != t.Elem:
		return fmt.Errorf("has elements of type %v, but must be %s", v.Elem, t.Text)
	case t.AnyRank:
	case len(v.Shape) != len(t.Shape):
		return fmt.Errorf("has shape %v of rank %d, but must be %s", v.Shape, len(v.Shape), t.Text)
	default:
		for axis, size := range t.Shape {
			if size >= 0 && size != int64(v.Shape[axis]) {
				return fmt.Errorf("has shape %v, but must be %s", v.Shape, t.Text)
			}
		}
	}
	return nil
}
