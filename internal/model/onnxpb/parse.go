package onnxpb

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// ParseModel reads a model file. The weights of the result are slices of data.
func ParseModel(data []byte) (*Model, error) {
	f := root(data)
	m := f.model()
	switch {
	case f.err == nil && m.Graph == nil:
		return nil, diagnose(data, errors.New("it has no graph"))
	case f.err == errCutOff || f.err == errMalformed:
		return nil, diagnose(data, f.err)
	case f.err != nil:
		return nil, f.err
	case m.IRVersion >= 3 && len(m.Opsets) == 0: // they follow the graph, and version 3 began to require them
		return nil, errors.New("the model imports no opset: the file may be cut off")
	}
	return m, nil
}

// impostors are the files most often mistaken for models, by how they start.
var impostors = []struct{ prefix, what string }{
	{"version https://git-lfs", "a Git LFS pointer (`git lfs pull` fetches the model)"},
	{"<", "a web page or other markup (download the raw file)"},
	{"{", "JSON text"},
	{"PK\x03\x04", "a zip archive or a PyTorch checkpoint"},
	{"\x80\x02", "a Python pickle or a PyTorch checkpoint"},
	{"\x1f\x8b", "compressed with gzip"},
	{"GGUF", "a GGUF file"},
	{"\x89HDF", "an HDF5 file"},
}

// diagnose says why data did not parse as a model.
func diagnose(data []byte, cause error) error {
	if len(data) == 0 {
		return errors.New("the file is empty")
	}
	if len(data) >= 8 && string(data[4:8]) == "ORTM" { // a FlatBuffer names its kind after a first offset
		return errors.New("the file is not an ONNX model: it is in ONNX Runtime's own .ort format (use the .onnx file that it was converted from)")
	}
	start := bytes.TrimLeft(data, " \t\r\n\ufeff")
	for _, i := range impostors {
		if bytes.HasPrefix(start, []byte(i.prefix)) {
			return fmt.Errorf("the file is not an ONNX model: it is %s", i.what)
		}
	}
	// Protobuf has no magic number, but every exporter writes ir_version first.
	if cause == errCutOff && data[0] == modelIRVersion<<3 {
		return fmt.Errorf("the model is cut off after %d bytes: its download or copy was probably incomplete", len(data))
	}
	return fmt.Errorf("the file is not an ONNX model: %w", cause)
}

func (f field) model() *Model {
	m := &Model{Opsets: map[string]int{}}
	for f := range f.fields() {
		switch f.number {
		case modelIRVersion:
			m.IRVersion = int(f.int())
		case modelProducer:
			m.Producer = f.text()
		case modelProducerVersion:
			m.ProducerVersion = f.text()
		case modelDomain:
			m.Domain = f.text()
		case modelVersion:
			m.Version = f.int()
		case modelDoc:
			m.Doc = f.text()
		case modelProperty:
			m.Properties = append(m.Properties, f.property())
		case modelOpset:
			f.opset(m.Opsets)
		case modelGraph:
			m.Graph = f.graph()
		case modelFunction:
			m.Functions = append(m.Functions, f.function())
		}
	}
	return m
}

func (f field) property() (p Property) {
	for f := range f.fields() {
		switch f.number {
		case propertyKey:
			p.Key = f.text()
		case propertyValue:
			p.Value = f.text()
		}
	}
	return p
}

func (f field) opset(opsets map[string]int) {
	domain, version := "", 0
	for f := range f.fields() {
		switch f.number {
		case opsetDomain:
			domain = f.domain()
		case opsetVersion:
			version = int(f.int())
		}
	}
	opsets[domain] = max(opsets[domain], version) // of two imports, ONNX binds the higher
}

func (f field) domain() string {
	if domain := f.text(); domain != "ai.onnx" {
		return domain
	}
	return ""
}

func (f field) graph() *Graph {
	g := new(Graph)
	for f := range f.fields() {
		switch f.number {
		case graphName:
			g.Name = f.text()
		case graphNode:
			g.Nodes = append(g.Nodes, f.node())
		case graphInput:
			g.Inputs = append(g.Inputs, f.valueInfo())
		case graphOutput:
			g.Outputs = append(g.Outputs, f.valueInfo())
		case graphInitializer:
			g.Initializers = append(g.Initializers, f.tensor())
		case graphSparseInitializer:
			g.Initializers = append(g.Initializers, f.sparseTensor())
		}
	}
	return g
}

func (f field) function() *Function {
	fn := &Function{Opsets: map[string]int{}}
	for f := range f.fields() {
		switch f.number {
		case functionName:
			fn.Name = f.text()
		case functionDomain:
			fn.Domain = f.domain()
		case functionOverload:
			fn.Overload = f.text()
		case functionInput:
			fn.Inputs = append(fn.Inputs, f.text())
		case functionOutput:
			fn.Outputs = append(fn.Outputs, f.text())
		case functionAttrName:
			fn.AttrNames = append(fn.AttrNames, f.text())
		case functionDefault:
			fn.Defaults = append(fn.Defaults, f.attr())
		case functionNode:
			fn.Nodes = append(fn.Nodes, f.node())
		case functionOpset:
			f.opset(fn.Opsets)
		}
	}
	return fn
}

func (f field) node() *Node {
	n := new(Node)
	for f := range f.fields() {
		switch f.number {
		case nodeName:
			n.Name = f.text()
		case nodeOp:
			n.Op = f.text()
		case nodeDomain:
			n.Domain = f.domain()
		case nodeOverload:
			n.Overload = f.text()
		case nodeInput:
			n.Inputs = append(n.Inputs, f.text())
		case nodeOutput:
			n.Outputs = append(n.Outputs, f.text())
		case nodeAttr:
			n.Attrs = append(n.Attrs, f.attr())
		}
	}
	return n
}

// attr trusts the declared kind, as some writers leave out a value that is zero. The oldest files
// declare none, and there the field that is present decides.
func (f field) attr() *Attr {
	a := new(Attr)
	var declared, present AttrKind
	size := len(f.data)
	for f := range f.fields() {
		switch f.number {
		case attrName:
			a.Name = f.text()
		case attrRefName:
			a.RefName = f.text()
		case attrKind:
			declared = AttrKind(f.int())
		default:
			if k := slices.IndexFunc(attrKinds[:], func(k attrKindInfo) bool { return k.field == f.number }); k > 0 {
				present = AttrKind(k)
				a.reserve(present, size/(len(f.data)+1))
				f.attrValue(a, present)
			}
		}
	}
	switch a.Kind = cmp.Or(declared, present); a.Kind {
	case attrSparseTensor:
		a.Kind = AttrTensor
	case attrSparseTensors:
		a.Kind = AttrTensors
	}
	if a.RefName == "" && !a.hasValue() {
		f.failf("attribute %q has no value", a.Name)
	}
	return a
}

// reserve makes room for about so many items in an empty list. Those of a forest are long, and come one at a time.
func (a *Attr) reserve(kind AttrKind, items int) {
	switch items = min(items, 1<<20); {
	case kind == AttrFloats && a.Floats == nil:
		a.Floats = make([]float32, 0, items)
	case kind == AttrInts && a.Ints == nil:
		a.Ints = make([]int64, 0, items)
	case kind == AttrStrings && a.Strings == nil:
		a.Strings = make([]string, 0, items)
	}
}

func (f field) attrValue(a *Attr, kind AttrKind) {
	switch kind {
	case AttrFloat:
		a.Float = f.float()
	case AttrInt:
		a.Int = f.int()
	case AttrString:
		a.String = f.text()
	case AttrTensor:
		a.Tensor = f.tensor()
	case attrSparseTensor:
		a.Tensor = f.sparseTensor()
	case AttrGraph:
		a.Graph = f.graph()
	case AttrType:
		a.Type = f.valueType()
	case AttrFloats:
		a.Floats = f.appendFloats(a.Floats)
	case AttrInts:
		a.Ints = f.appendInts(a.Ints)
	case AttrStrings:
		// A forest repeats a few names some hundred thousand times.
		if last := len(a.Strings) - 1; last >= 0 && a.Strings[last] == string(f.bytes()) {
			a.Strings = append(a.Strings, a.Strings[last])
		} else {
			a.Strings = append(a.Strings, f.text())
		}
	case AttrTensors:
		a.Tensors = append(a.Tensors, f.tensor())
	case attrSparseTensors:
		a.Tensors = append(a.Tensors, f.sparseTensor())
	case AttrGraphs:
		a.Graphs = append(a.Graphs, f.graph())
	case AttrTypes:
		a.Types = append(a.Types, f.valueType())
	}
}

func (a *Attr) hasValue() bool {
	switch a.Kind {
	case AttrTensor:
		return a.Tensor != nil
	case AttrGraph:
		return a.Graph != nil
	case AttrType:
		return a.Type != nil
	case AttrTypes:
		return !slices.Contains(a.Types, nil)
	}
	return AttrFloat <= a.Kind && a.Kind <= AttrTypes
}

func (f field) valueInfo() (info ValueInfo) {
	for f := range f.fields() {
		switch f.number {
		case infoName:
			info.Name = f.text()
		case infoType:
			info.Type = f.valueType()
		}
	}
	return info
}

func (f field) valueType() (t *Type) {
	for f := range f.fields() {
		switch f.number {
		case typeTensor, typeSparseTensor:
			t = f.tensorType()
		case typeSequence:
			t = f.holderType(value.Sequence)
		case typeOptional:
			t = f.holderType(value.Optional)
		case typeMap:
			t = f.mapType()
		case typeOpaque:
			f.failf("opaque types are not supported")
		}
	}
	return t
}

func (f field) tensorType() *Type {
	t := &Type{Kind: value.Tensor}
	for f := range f.fields() {
		switch f.number {
		case tensorTypeElem:
			t.Elem = f.elem()
		case tensorTypeShape:
			t.HasShape = true
			for f := range f.fields() {
				if f.number == shapeDim {
					t.Dims = append(t.Dims, f.dim())
				}
			}
		}
	}
	return t
}

func (f field) holderType(kind value.Kind) *Type {
	t := &Type{Kind: kind}
	for f := range f.fields() {
		if f.number == holderTypeItem {
			t.Item = f.valueType()
		}
	}
	return t
}

func (f field) mapType() *Type {
	t := &Type{Kind: value.Map}
	for f := range f.fields() {
		switch f.number {
		case mapTypeKey:
			t.Elem = f.elem()
		case mapTypeValue:
			t.Item = f.valueType()
		}
	}
	return t
}

func (f field) elem() dtype.Type {
	t, err := dtype.FromONNX(f.int())
	if f.int() != 0 && err != nil {
		f.fail(err)
	}
	return t
}

func (f field) dim() Dim {
	d := Dim{Size: -1}
	for f := range f.fields() {
		switch f.number {
		case dimSize:
			d = Dim{Size: max(f.int(), -1)}
		case dimName:
			d = Dim{Size: -1, Name: f.text()}
		}
	}
	return d
}
