package onnxpb

import (
	"maps"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// Encode returns the file that ParseModel reads as m.
func (m *Model) Encode() []byte {
	var w message
	w.ints(modelIRVersion, int64(m.IRVersion))
	w.name(modelProducer, m.Producer)
	w.name(modelProducerVersion, m.ProducerVersion)
	w.name(modelDomain, m.Domain)
	if m.Version != 0 {
		w.ints(modelVersion, m.Version)
	}
	w.name(modelDoc, m.Doc)
	nest(&w, modelGraph, m.Graph)
	w.opsets(modelOpset, m.Opsets)
	nest(&w, modelProperty, m.Properties...)
	nest(&w, modelFunction, m.Functions...)
	return w
}

func (p Property) encode() (m message) {
	m.texts(propertyKey, p.Key)
	m.texts(propertyValue, p.Value)
	return m
}

func (m *message) opsets(number protowire.Number, opsets map[string]int) {
	for _, domain := range slices.Sorted(maps.Keys(opsets)) {
		var opset message
		opset.texts(opsetDomain, domain)
		opset.ints(opsetVersion, int64(opsets[domain]))
		m.bytes(number, opset)
	}
}

func (g *Graph) encode() (m message) {
	nest(&m, graphNode, g.Nodes...)
	m.name(graphName, g.Name)
	for _, t := range g.Initializers {
		if t.Sparse != nil {
			nest(&m, graphSparseInitializer, t)
		} else {
			nest(&m, graphInitializer, t)
		}
	}
	nest(&m, graphInput, g.Inputs...)
	nest(&m, graphOutput, g.Outputs...)
	return m
}

func (f *Function) encode() (m message) {
	m.name(functionName, f.Name)
	m.texts(functionInput, f.Inputs...)
	m.texts(functionOutput, f.Outputs...)
	m.texts(functionAttrName, f.AttrNames...)
	nest(&m, functionNode, f.Nodes...)
	m.opsets(functionOpset, f.Opsets)
	m.name(functionDomain, f.Domain)
	nest(&m, functionDefault, f.Defaults...)
	m.name(functionOverload, f.Overload)
	return m
}

func (n *Node) encode() (m message) {
	m.texts(nodeInput, n.Inputs...)
	m.texts(nodeOutput, n.Outputs...)
	m.name(nodeName, n.Name)
	m.name(nodeOp, n.Op)
	nest(&m, nodeAttr, n.Attrs...)
	m.name(nodeDomain, n.Domain)
	m.name(nodeOverload, n.Overload)
	return m
}

func (a *Attr) encode() (m message) {
	kind := a.Kind
	switch {
	case kind == AttrTensor && a.Tensor != nil && a.Tensor.Sparse != nil:
		kind = attrSparseTensor
	case kind == AttrTensors && len(a.Tensors) > 0 && a.Tensors[0].Sparse != nil:
		kind = attrSparseTensors
	}
	m.name(attrName, a.Name)
	if a.RefName == "" {
		a.encodeValue(&m, attrKinds[kind].field)
	}
	m.ints(attrKind, int64(kind))
	m.name(attrRefName, a.RefName)
	return m
}

func (a *Attr) encodeValue(m *message, number protowire.Number) {
	switch a.Kind {
	case AttrFloat:
		m.floats(number, a.Float)
	case AttrInt:
		m.ints(number, a.Int)
	case AttrString:
		m.texts(number, a.String)
	case AttrTensor:
		nest(m, number, a.Tensor)
	case AttrGraph:
		nest(m, number, a.Graph)
	case AttrType:
		nest(m, number, a.Type)
	case AttrFloats:
		m.floats(number, a.Floats...)
	case AttrInts:
		m.ints(number, a.Ints...)
	case AttrStrings:
		m.texts(number, a.Strings...)
	case AttrTensors:
		nest(m, number, a.Tensors...)
	case AttrGraphs:
		nest(m, number, a.Graphs...)
	case AttrTypes:
		nest(m, number, a.Types...)
	}
}

func (v ValueInfo) encode() (m message) {
	m.name(infoName, v.Name)
	nest(&m, infoType, v.Type)
	return m
}

func (t *Type) encode() (m message) {
	if t == nil {
		return nil
	}
	var inner message
	switch t.Kind {
	case value.Tensor:
		inner.ints(tensorTypeElem, int64(t.Elem))
		if t.HasShape {
			var shape message
			nest(&shape, shapeDim, t.Dims...)
			inner.bytes(tensorTypeShape, shape)
		}
		m.bytes(typeTensor, inner)
	case value.Sequence:
		nest(&inner, holderTypeItem, t.Item)
		m.bytes(typeSequence, inner)
	case value.Optional:
		nest(&inner, holderTypeItem, t.Item)
		m.bytes(typeOptional, inner)
	case value.Map:
		inner.ints(mapTypeKey, int64(t.Elem))
		nest(&inner, mapTypeValue, t.Item)
		m.bytes(typeMap, inner)
	}
	return m
}

func (d Dim) encode() (m message) {
	if d.Name == "" && d.Size >= 0 {
		m.ints(dimSize, d.Size)
	}
	m.name(dimName, d.Name)
	return m
}

func (t *Tensor) encode() (m message) {
	if t.Sparse != nil {
		values := *t.Sparse.Values
		values.Name = t.Name
		nest(&m, sparseValues, &values)
		nest(&m, sparseIndices, t.Sparse.Indices)
		m.shape(sparseDims, t.Shape)
		return m
	}
	m.shape(tensorDims, t.Shape)
	m.ints(tensorElem, int64(t.Elem))
	m.texts(tensorStrings, t.Strings...)
	m.name(tensorName, t.Name)
	if e := t.External; e != nil {
		m.external("location", e.Location)
		m.external("offset", strconv.FormatInt(e.Offset, 10))
		if e.Length != 0 {
			m.external("length", strconv.FormatInt(e.Length, 10))
		}
		m.ints(tensorLocation, locationExternal)
	} else if t.Elem != dtype.String {
		m.bytes(tensorRaw, t.Raw)
	}
	return m
}

func (m *message) shape(number protowire.Number, shape []int) {
	for _, d := range shape {
		m.ints(number, int64(d))
	}
}

func (m *message) external(key, text string) {
	var entry message
	entry.texts(entryKey, key)
	entry.texts(entryValue, text)
	m.bytes(tensorExternal, entry)
}
