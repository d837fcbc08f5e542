package library

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func init() {
	register(table{"EqualStrings": EqualStrings, "FormatNumbers": FormatNumbers, "ParseNumbers": ParseNumbers})
}

// EqualStrings compares two tensors of one shape, element by element.
func EqualStrings(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(dtype.String, AnyRank), Tensor(dtype.String, AnyRank)); err != nil {
		return nil, err
	}
	if !slices.Equal(args[0].Shape, args[1].Shape) {
		return nil, fmt.Errorf("the shapes %v and %v differ", args[0].Shape, args[1].Shape)
	}
	equal := make([]bool, args[0].Len())
	for i, s := range args[0].Strings {
		equal[i] = s == args[1].Strings[i]
	}
	return []*value.Value{value.Of(equal, slices.Clone(args[0].Shape)...)}, nil
}

// FormatNumbers casts a tensor to strings. Floats get eight digits, as in ONNX Runtime.
func FormatNumbers(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(AnyElem, AnyRank)); err != nil {
		return nil, err
	}
	x := args[0]
	if !x.Elem.IsNumber() && x.Elem != dtype.Bool {
		return nil, fmt.Errorf("it cannot write elements of type %v as text", x.Elem)
	}
	out := value.New(dtype.String, slices.Clone(x.Shape)...)
	for i := range out.Strings {
		bits := x.Elem.Load(x.Data, i)
		switch f := x.Elem.Float(bits); {
		case x.Elem.IsInt():
			out.Strings[i] = x.Elem.Format(bits)
		case math.IsInf(f, 0):
			out.Strings[i] = strings.ToUpper(x.Elem.Format(bits))
		default:
			out.Strings[i] = strconv.FormatFloat(f, 'g', 8, 64)
		}
	}
	return []*value.Value{out}, nil
}

// ParseNumbers takes (strings, like), and casts the strings to the element type of like.
func ParseNumbers(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(dtype.String, AnyRank), Tensor(AnyElem, 0)); err != nil {
		return nil, err
	}
	elem := args[1].Elem
	if !elem.IsNumber() && elem != dtype.Bool {
		return nil, fmt.Errorf("it cannot read text as elements of type %v", elem)
	}
	out := value.New(elem, slices.Clone(args[0].Shape)...)
	for i, s := range args[0].Strings {
		s = strings.TrimSpace(s)
		bits, err := elem.Parse(s)
		if err != nil { // a fraction for an integer, or a number out of range
			f, err := strconv.ParseFloat(s, 64)
			if err != nil && !math.IsInf(f, 0) {
				return nil, fmt.Errorf("%q is not a number", s)
			}
			bits = elem.FromFloat(f)
		}
		elem.Store(out.Data, i, bits)
	}
	return []*value.Value{out}, nil
}
