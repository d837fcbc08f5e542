// Package onnxpb reads and writes ONNX's wire format.
//
// Bytes come in and plain structs go out, with no meaning attached: no op is looked up and no name
// is resolved. Weights stay where they lie in the input, so it must outlive them. What a compiler
// has no use for (the doc strings of nodes, the shapes declared for inner values) is dropped.
package onnxpb

import (
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// Model is a ModelProto. Here and in nodes and functions, the domain "ai.onnx" is spelled "".
type Model struct {
	IRVersion int
	Opsets    map[string]int // by domain
	Graph     *Graph
	Functions []*Function

	Producer, ProducerVersion, Domain, Doc string
	Version                                int64
	Properties                             []Property
}

// Property is an entry of a model's metadata_props.
type Property struct{ Key, Value string }

// Graph is a GraphProto.
type Graph struct {
	Name            string
	Nodes           []*Node
	Inputs, Outputs []ValueInfo
	Initializers    []*Tensor // dense and sparse
}

// Function is a FunctionProto.
type Function struct {
	Name, Domain, Overload string
	Inputs, Outputs        []string
	AttrNames              []string // of the attributes with no default
	Defaults               []*Attr
	Nodes                  []*Node
	Opsets                 map[string]int
}

// Node is a NodeProto. An input or output that is left out has the name "".
type Node struct {
	Name, Op, Domain, Overload string
	Inputs, Outputs            []string
	Attrs                      []*Attr
}

// Attr is an AttributeProto. Unless it has a RefName, its value is in the field that Kind names,
// and is not a nil pointer.
type Attr struct {
	Name    string
	Kind    AttrKind
	RefName string // the attribute of the enclosing function that gives the value

	Float  float32
	Int    int64
	String string
	Tensor *Tensor // dense or sparse
	Graph  *Graph
	Type   *Type

	Floats  []float32
	Ints    []int64
	Strings []string
	Tensors []*Tensor
	Graphs  []*Graph
	Types   []*Type
}

// AttrKind is the type of an attribute. Its values are those of AttributeProto.AttributeType.
type AttrKind int

const (
	AttrFloat AttrKind = iota + 1
	AttrInt
	AttrString
	AttrTensor
	AttrGraph
	AttrFloats
	AttrInts
	AttrStrings
	AttrTensors
	AttrGraphs
	attrSparseTensor // only on the wire, as is the next
	attrSparseTensors
	AttrType
	AttrTypes
)

// String names k as it would stand in a sentence.
func (k AttrKind) String() string {
	if k < AttrFloat || k > AttrTypes {
		return "nothing"
	}
	return attrKinds[k].name
}

// ValueInfo is a ValueInfoProto.
type ValueInfo struct {
	Name string
	Type *Type // nil if none is declared
}

// Type is a TypeProto. A sparse tensor's is that of the dense one.
type Type struct {
	Kind     value.Kind
	Elem     dtype.Type // of a tensor's elements or a map's keys; Invalid if none is declared
	HasShape bool
	Dims     []Dim
	Item     *Type // of what a sequence or optional holds, or of a map's values; nil if none is declared
}

// Dim is one dim of a declared shape.
type Dim struct {
	Size int64 // -1 if it is not known
	Name string
}

// Tensor is a TensorProto or a SparseTensorProto. Nothing checks its contents before Decode.
type Tensor struct {
	Name  string
	Elem  dtype.Type
	Shape []int

	// One of these holds the elements.
	Raw      []byte // laid out as raw_data is, whichever field they came in
	Strings  []string
	External *External
	Sparse   *Sparse
}

// External is the place of a tensor's raw data in another file.
type External struct {
	Location string // a path from the model's folder, with forward slashes
	Offset   int64
	Length   int64 // 0 if it is not given
}

// Sparse lists the elements of a tensor that are not zero.
type Sparse struct {
	Values  *Tensor
	Indices *Tensor // for each value, either its coordinates or its row-major position
}
