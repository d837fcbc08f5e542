package onnxpb

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/smelt/smelt/internal/support/value"
)

// The field numbers of onnx-ml.proto and onnx-data.proto, a message to a paragraph.
const (
	modelIRVersion       = 1
	modelProducer        = 2
	modelProducerVersion = 3
	modelDomain          = 4
	modelVersion         = 5
	modelDoc             = 6
	modelGraph           = 7
	modelOpset           = 8
	modelProperty        = 14
	modelFunction        = 25

	propertyKey   = 1
	propertyValue = 2

	opsetDomain  = 1
	opsetVersion = 2

	graphNode              = 1
	graphName              = 2
	graphInitializer       = 5
	graphInput             = 11
	graphOutput            = 12
	graphSparseInitializer = 15

	functionName     = 1
	functionInput    = 4
	functionOutput   = 5
	functionAttrName = 6
	functionNode     = 7
	functionOpset    = 9
	functionDomain   = 10
	functionDefault  = 11
	functionOverload = 13

	nodeInput    = 1
	nodeOutput   = 2
	nodeName     = 3
	nodeOp       = 4
	nodeAttr     = 5
	nodeDomain   = 7
	nodeOverload = 8

	attrName    = 1 // the fields for values are in attrKinds
	attrKind    = 20
	attrRefName = 21

	infoName = 1
	infoType = 2

	typeTensor       = 1
	typeSequence     = 4
	typeMap          = 5
	typeOpaque       = 7
	typeSparseTensor = 8
	typeOptional     = 9

	tensorTypeElem  = 1
	tensorTypeShape = 2

	holderTypeItem = 1 // TypeProto.Sequence and TypeProto.Optional are laid out alike

	mapTypeKey   = 1
	mapTypeValue = 2

	shapeDim = 1

	dimSize = 1
	dimName = 2

	tensorDims     = 1
	tensorElem     = 2
	tensorSegment  = 3
	tensorFloats   = 4
	tensorInt32s   = 5
	tensorStrings  = 6
	tensorInt64s   = 7
	tensorName     = 8
	tensorRaw      = 9
	tensorDoubles  = 10
	tensorUint64s  = 11
	tensorExternal = 13
	tensorLocation = 14

	entryKey   = 1
	entryValue = 2

	sparseValues  = 1
	sparseIndices = 2
	sparseDims    = 3

	holderName     = 1 // so are SequenceProto and OptionalProto
	holderItemKind = 2
	holderTensor   = 3
	holderSparse   = 4
	holderSequence = 5
	holderMap      = 6
	holderOptional = 7

	mapName       = 1
	mapKeyElem    = 2
	mapIntKeys    = 3
	mapStringKeys = 4
	mapValues     = 5
)

// locationExternal is TensorProto.DataLocation.EXTERNAL.
const locationExternal = 1

type attrKindInfo struct {
	name  string
	field protowire.Number
}

var attrKinds = [...]attrKindInfo{
	AttrFloat:         {"a float", 2},
	AttrInt:           {"an int", 3},
	AttrString:        {"a string", 4},
	AttrTensor:        {"a tensor", 5},
	AttrGraph:         {"a graph", 6},
	AttrType:          {"a type", 14},
	attrSparseTensor:  {"a sparse tensor", 22},
	AttrFloats:        {"a list of floats", 7},
	AttrInts:          {"a list of ints", 8},
	AttrStrings:       {"a list of strings", 9},
	AttrTensors:       {"a list of tensors", 10},
	AttrGraphs:        {"a list of graphs", 11},
	AttrTypes:         {"a list of types", 15},
	attrSparseTensors: {"a list of sparse tensors", 23},
}

// holderKinds gives, for each kind of item, its SequenceProto.DataType and the field that holds it.
var holderKinds = [...]struct {
	code  int64
	field protowire.Number
}{
	value.Tensor:   {1, holderTensor},
	value.Sequence: {3, holderSequence},
	value.Map:      {4, holderMap},
	value.Optional: {5, holderOptional},
}
