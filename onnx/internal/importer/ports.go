package importer

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/suggest"
	"github.com/smelt/smelt/internal/support/value"
)

// placeholders are the names that exporters give to any dim that they do not know.
var placeholders = []string{"", "?", "None", "-1"}

// symbolNames holds the names that are taken, and for each the last number that was put after it.
type symbolNames map[string]int

func (taken symbolNames) unique(stem string) string {
	name := stem
	for _, clash := taken[name]; clash; _, clash = taken[name] {
		taken[stem]++
		name = stem + strconv.Itoa(taken[stem])
	}
	taken[name] = 0
	return name
}

// Ports returns the inputs and outputs as the file declares them, after options.
func (m *Model) Ports(options specialise.Options) (inputs, outputs []specialise.Port, err error) {
	defer graph.Catch(&err)
	inputs, taken := m.inputPorts(options, false)
	infos := m.Graph.Outputs
	if len(options.Outputs) > 0 {
		infos = make([]onnxpb.ValueInfo, len(options.Outputs))
		for i, name := range options.Outputs {
			infos[i].Name = name
			if j := slices.Index(names(m.Graph.Outputs), name); j >= 0 {
				infos[i] = m.Graph.Outputs[j]
			}
		}
	}
	for _, info := range infos {
		t := typeOf(info.Type, func(axis int, d onnxpb.Dim) dim.Expr {
			return declaredDim(d, options, func() string { return taken.unique(fmt.Sprintf("%s_%d", info.Name, axis)) }, false)
		})
		outputs = append(outputs, specialise.Port{Name: info.Name, Type: t})
	}
	return inputs, outputs, nil
}

func (m *Model) inputPorts(options specialise.Options, parted bool) ([]specialise.Port, symbolNames) {
	taken, defaults := symbolNames{"n": 0}, map[string]bool{}
	for _, info := range slices.Concat(m.Graph.Inputs, m.Graph.Outputs) {
		if info.Type != nil {
			for _, d := range info.Type.Dims {
				taken[d.Name] = 0
			}
		}
	}
	for _, name := range options.Renames {
		taken[name] = 0
	}
	for _, t := range m.Graph.Initializers {
		defaults[t.Name] = true
	}
	unusedDims, unusedRenames := maps.Clone(options.Dims), maps.Clone(options.Renames)
	var ports []specialise.Port
	named := map[string]bool{}
	for _, info := range m.Graph.Inputs {
		t := typeOf(info.Type, func(axis int, d onnxpb.Dim) dim.Expr {
			at, own := specialise.Axis{Input: info.Name, Axis: axis}, taken.unique(fmt.Sprintf("%s_%d", info.Name, axis))
			if name, ok := options.Renames[at]; ok {
				d = onnxpb.Dim{Size: -1, Name: name}
			}
			if d.Size < 0 && slices.Contains(placeholders, d.Name) {
				d.Name = own
			}
			delete(unusedRenames, at)
			delete(unusedDims, d.Name)
			if d.Size < 0 {
				named[d.Name] = true
			}
			return declaredDim(d, options, func() string { return own }, parted)
		})
		ports = append(ports, specialise.Port{Name: info.Name, Type: t, HasDefault: defaults[info.Name]})
	}
	for name := range unusedDims {
		graph.Failf("no input has a dim named %q; %s", name, suggest.Hint(name, slices.Sorted(maps.Keys(named))))
	}
	for at := range unusedRenames {
		graph.Failf("there is no input %q with an axis %d to rename", at.Input, at.Axis)
	}
	return ports, taken
}

func declaredDim(d onnxpb.Dim, options specialise.Options, ownName func() string, parted bool) dim.Expr {
	size, fixed := options.Dims[d.Name]
	switch {
	case d.Size >= 0:
		return dim.Const(d.Size)
	case fixed && size < 0:
		graph.Failf("the dim %q cannot be %d", d.Name, size)
	case fixed:
		return dim.Const(size)
	case parted || slices.Contains(placeholders, d.Name):
		return dim.Size(ownName())
	}
	return dim.Size(d.Name)
}

// typeOf converts a declared type. What it leaves out is a tensor of any rank and no element type.
func typeOf(t *onnxpb.Type, dimOf func(axis int, d onnxpb.Dim) dim.Expr) graph.Type {
	if t == nil {
		return graph.Type{AnyRank: true}
	}
	if t.Kind != value.Tensor {
		item := typeOf(t.Item, itemDim)
		return graph.Type{Kind: t.Kind, Elem: t.Elem, Item: &item}
	}
	out := graph.Type{Elem: t.Elem, AnyRank: !t.HasShape}
	for axis, d := range t.Dims {
		out.Shape = append(out.Shape, dimOf(axis, d))
	}
	return out
}

func itemDim(_ int, d onnxpb.Dim) dim.Expr { return dim.Const(max(d.Size, -1)) }
