package specialise

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/value"
)

// Add puts more in n, and reports whether any of it is new.
func (n *Needs) Add(more Needs) (grew bool) {
	values := union(n.Values, more.Values)
	shapes := slices.DeleteFunc(union(n.Shapes, more.Shapes), func(name string) bool {
		_, found := slices.BinarySearch(values, name)
		return found
	})
	grew = len(values) > len(n.Values) || len(shapes) > len(n.Shapes)
	n.Values, n.Shapes = values, shapes
	for _, at := range more.Counts {
		if !slices.Contains(n.Counts, at) {
			n.Counts, grew = append(n.Counts, at), true
		}
	}
	return grew
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// Inputs are those of one run.
type Inputs struct {
	Ports  []Port
	Values []*value.Value // by port, and nil where one is left out
	Parted bool           // two dims of one name differ in size
}

// NewInputs checks values against their ports.
func NewInputs(ports []Port, values []*value.Value) (Inputs, error) {
	in, sizes := Inputs{Ports: ports, Values: values}, map[dim.Expr]int{}
	for i, port := range ports {
		if i >= len(values) || values[i] == nil {
			return in, fault.Input(port.Name, "is missing; it must be %v", port.Type)
		}
		if err := port.Type.Admits(values[i]); err != nil {
			return in, fault.Input(port.Name, "%w", err)
		}
		for axis, d := range port.Type.Shape {
			size, seen := sizes[d]
			sizes[d], in.Parted = values[i].Shape[axis], in.Parted || seen && size != values[i].Shape[axis]
		}
	}
	return in, nil
}

// SharesDims reports whether inputs could contradict the names of the dims of ports.
func SharesDims(ports []Port) bool {
	seen := map[dim.Expr]bool{}
	for _, port := range ports {
		for _, d := range port.Type.Shape {
			if seen[d] && !port.HasDefault {
				return true
			}
			seen[d] = d.IsSymbol() && !port.HasDefault
		}
	}
	return false
}

// Pick returns the graph for inputs, and what it is specialised on. It starts from what n has learnt
// of the model, and adds to that.
func (n *Needs) Pick(ctx context.Context, in Inputs, compile func(context.Context, Spec) (*graph.Graph, error)) (*graph.Graph, Spec, error) {
	for {
		spec, err := n.specFor(in)
		if err != nil {
			return nil, spec, err
		}
		g, err := compile(ctx, spec)
		if more, ok := errors.AsType[*Needs](err); !ok || !n.Add(*more) {
			return g, spec, err
		}
	}
}

func (n *Needs) specFor(in Inputs) (Spec, error) {
	spec := Spec{Parted: in.Parted, Values: map[string]*value.Value{}, Shapes: map[string][]int{}, Counts: map[Axis]int{}}
	for i, port := range in.Ports {
		v := in.Values[i]
		if v == nil {
			continue
		}
		if port.HasDefault {
			spec.Fed = append(spec.Fed, port.Name)
		}
		for axis, size := range v.Shape {
			if at := (Axis{port.Name, axis}); slices.Contains(n.Counts, at) {
				spec.Counts[at] = min(size, Many)
			}
		}
		if _, found := slices.BinarySearch(n.Shapes, port.Name); found {
			spec.Shapes[port.Name] = slices.Clone(shapeOf(v))
		}
		if _, found := slices.BinarySearch(n.Values, port.Name); !found {
			continue
		}
		if v.Where == value.OnDevice {
			return spec, fmt.Errorf("input %q is on the GPU, but must be on the host, since it decides the model's structure", port.Name)
		}
		if v.Len() > MostFixed {
			return spec, fault.Errorf(fault.ErrLimit, "input %q lists axes, and has %d of them, past the limit of %d", port.Name, v.Len(), MostFixed)
		}
		spec.Values[port.Name] = v.Clone()
	}
	return spec, nil
}

// Serves reports whether the program for spec is the one for inputs. It allocates nothing for tensors.
func (spec Spec) Serves(in Inputs) bool {
	if in.Parted != spec.Parted {
		return false
	}
	for i := range in.Ports {
		name, v := in.Ports[i].Name, in.Values[i]
		if in.Ports[i].HasDefault && (v != nil) != slices.Contains(spec.Fed, name) {
			return false
		}
		if want, ok := spec.Values[name]; ok && !value.Same(v, want) {
			return false
		}
		if want, ok := spec.Shapes[name]; ok && !slices.Equal(shapeOf(v), want) {
			return false
		}
		for axis := 0; len(spec.Counts) > 0 && v != nil && axis < len(v.Shape); axis++ {
			if want, ok := spec.Counts[Axis{name, axis}]; ok && min(v.Shape[axis], Many) != want {
				return false
			}
		}
	}
	return true
}

// shapeOf returns what Spec.Shapes holds for v.
func shapeOf(v *value.Value) []int {
	if v.Kind == value.Tensor {
		return v.Shape
	}
	if ranks := ranksWithin(v, nil); len(ranks) == 1 {
		return ranks
	}
	return nil
}

func ranksWithin(v *value.Value, ranks []int) []int {
	if v.Kind == value.Tensor && !slices.Contains(ranks, len(v.Shape)) {
		return append(ranks, len(v.Shape))
	}
	for _, item := range v.Items {
		ranks = ranksWithin(item, ranks)
	}
	return ranks
}
