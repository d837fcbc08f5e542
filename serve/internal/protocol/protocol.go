// Package protocol reads and writes the inference messages of the Open Inference Protocol: as JSON,
// as JSON followed by binary tensors, and as protobuf.
//
// Bytes from a stranger go in, and a Request of whole tensors comes out. The parsers are written by
// hand so that each count and shape is checked before memory is taken for it: a generic decoder
// would first turn a body of empty lists into fifty times its size.
package protocol

import (
	"math"
	"time"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/value"
)

// These bound the parts of a request that are not elements. All are far above what models need.
const (
	MaxTensors = 4096 // inputs, and outputs asked for
	MaxName    = 4096 // bytes in a name or an id
	MaxRank    = graph.MaxRank
	MaxNesting = MaxRank + 3 // of JSON: the request, its inputs, one of them, and the axes of its data
)

// Request asks for one run of a model.
type Request struct {
	Model, Version, ID string
	Inputs             []Tensor
	Outputs            []Output      // none stands for all
	Binary             bool          // over REST, whether outputs follow the JSON as bytes if Outputs is empty
	Timeout            time.Duration // 0 if the client set none

	// Bare, if not nil, holds the elements of the model's only input, and stands for Inputs.
	Bare []byte
}

// Output is one that a request asks for.
type Output struct {
	Name   string
	Binary bool
}

// Tensor is an input or an output, with its elements.
type Tensor struct {
	Name string
	*value.Value
	Binary bool // of an output, as in Output
}

// Response is the result of a Request.
type Response struct {
	Model, Version, ID string
	Outputs            []Tensor
}

// microseconds reads Triton's parameter "timeout".
func microseconds(n int64) (time.Duration, error) {
	if n < 0 {
		return 0, Invalidf(`the parameter "timeout" is %d, but must not be negative`, n)
	}
	return time.Duration(min(n, math.MaxInt64/1000)) * time.Microsecond, nil
}

// refuseParameter fails for the parameters of Triton's other extensions that change what a tensor
// means. To ignore one would give a wrong answer.
func refuseParameter(name string) error {
	switch name {
	case "classification", "shared_memory_region":
		return Invalidf("the parameter %q belongs to an extension that this server lacks", name)
	}
	return nil
}

// appendWithin appends to a list that may have at most limit items.
func appendWithin[T any](list []T, item T, limit int, what string) ([]T, error) {
	if len(list) == limit {
		return list, Invalidf("there are more than %d %s", limit, what)
	}
	return append(list, item), nil
}

func checkName(name string) error {
	if len(name) > MaxName {
		return Invalidf("the name %.40q... is longer than %d bytes", name, MaxName)
	}
	return nil
}
