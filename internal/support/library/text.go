package library

import (
	"cmp"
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
	out, err := env.Result(dtype.Bool, args[0].Shape...)
	if err != nil {
		return nil, err
	}
	return []*value.Value{out}, eachString(env, args[0].Strings, func(i int, s string) error {
		out.Data[i] = uint8(oneIf(s == args[1].Strings[i]))
		return nil
	})
}

// eachString calls do for each string, on all threads, and returns the earliest error. It checks
// for cancellation at every one, since a string can be long.
func eachString(env *Env, texts []string, do func(i int, s string) error) error {
	return env.Try(len(texts), Grain(stepsPerString), func(_, first, last int) error {
		for i := first; i < last; i++ {
			if err := cmp.Or(env.Stopped(), do(i, texts[i])); err != nil {
				return err
			}
		}
		return nil
	})
}

// stepsPerString is about what it takes to parse or to format a number.
const stepsPerString = 64

// FormatNumbers casts a tensor to strings. Floats get eight digits, as in ONNX Runtime.
func FormatNumbers(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(AnyElem, AnyRank)); err != nil {
		return nil, err
	}
	x := args[0]
	if !x.Elem.IsNumber() && x.Elem != dtype.Bool {
		return nil, fmt.Errorf("it cannot write elements of type %v as text", x.Elem)
	}
	const longest = 24 // bytes in a number's text
	if err := env.Reserve(x.Len(), longest); err != nil {
		return nil, err
	}
	out, err := env.Result(dtype.String, x.Shape...)
	if err != nil {
		return nil, err
	}
	return []*value.Value{out}, eachString(env, out.Strings, func(i int, _ string) error {
		bits := x.Elem.Load(x.Data, i)
		switch f := x.Elem.Float(bits); {
		case x.Elem.IsInt():
			out.Strings[i] = x.Elem.Format(bits)
		case math.IsInf(f, 0):
			out.Strings[i] = strings.ToUpper(x.Elem.Format(bits))
		default:
			out.Strings[i] = strconv.FormatFloat(f, 'g', 8, 64)
		}
		return nil
	})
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
	out, err := env.Result(elem, args[0].Shape...)
	if err != nil {
		return nil, err
	}
	return []*value.Value{out}, eachString(env, args[0].Strings, func(i int, s string) error {
		s = strings.TrimSpace(s)
		bits, err := elem.Parse(s)
		if err != nil { // a fraction for an integer, or a number out of range
			f, err := strconv.ParseFloat(s, 64)
			if err != nil && !math.IsInf(f, 0) {
				return fmt.Errorf("%q is not a number", s)
			}
			bits = elem.FromFloat(f)
		}
		elem.Store(out.Data, i, bits)
		return nil
	})
}
