package runtime

import (
	"fmt"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/value"
)

// Port describes an input or an output of a model.
type Port struct {
	Name string
	Type string // all of it as text: "float32[batch, 384]", "sequence<int64[2]>"
	Kind string // as Value.Kind gives it
	Elem string // as Value.Elem gives it

	// Shape holds the dims of a tensor. It is nil if not even the rank is known.
	Shape []Dim
	// HasDefault marks an input that may be left out, since the model holds a value for it.
	HasDefault bool
}

// Dim is one dim of a Port: a fixed size, or one that a run decides.
type Dim struct {
	Size   int    // or -1
	Symbol string // where Size is -1: a name such as "batch", or an expression such as "past+seq"
}

func describe(ports []specialise.Port) []Port {
	described := make([]Port, len(ports))
	for i, port := range ports {
		t := port.Type.Dense()
		p := Port{Name: port.Name, Type: t.String(), Kind: t.Kind.String(), HasDefault: port.HasDefault}
		if t.Kind == value.Tensor {
			p.Elem = t.Elem.String()
		}
		if t.IsRanked() {
			p.Shape = make([]Dim, t.Rank())
		}
		for axis, d := range t.Shape {
			if n, fixed := d.Const(); fixed {
				p.Shape[axis].Size = int(n)
			} else if p.Shape[axis] = (Dim{-1, d.String()}); d.IsSymbol() {
				p.Shape[axis].Symbol = d.Atom().Name
			}
		}
		described[i] = p
	}
	return described
}

// A twin is a dim of an input that has the name of an earlier one.
type twin struct{ first, second inputAxis }

type inputAxis struct{ input, axis int }

func twins(inputs []specialise.Port) []twin {
	var twins []twin
	firsts := map[dim.Expr]inputAxis{}
	for i, port := range inputs {
		for axis, d := range port.Type.Shape {
			if first, seen := firsts[d]; seen {
				twins = append(twins, twin{first, inputAxis{i, axis}})
			} else if d.IsSymbol() {
				firsts[d] = inputAxis{i, axis}
			}
		}
	}
	return twins
}

// differs reports whether the inputs give the two dims different sizes.
func (t twin) differs(inputs []*value.Value) bool {
	a, b := inputs[t.first.input], inputs[t.second.input]
	return a != nil && b != nil && a.Shape[t.first.axis] != b.Shape[t.second.axis]
}

func (t twin) explain(ports []specialise.Port, inputs []*value.Value) string {
	first := ports[t.first.input]
	return fmt.Sprintf("input %q has shape %v, but %q set %v to %d", ports[t.second.input].Name, inputs[t.second.input].Shape,
		first.Name, first.Type.Shape[t.first.axis], inputs[t.first.input].Shape[t.first.axis])
}
