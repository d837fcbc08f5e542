package library

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func init() { register(table{"TakeStrings": TakeStrings, "FindStrings": FindStrings}) }

// TakeStrings takes (ids, tensors...), and gives the string that each int64 id stands for. The
// strings of the tensors are numbered one after the other, in row-major order.
func TakeStrings(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, append([]Operand{Tensor(dtype.Int64, AnyRank)}, slices.Repeat([]Operand{Tensor(dtype.String, AnyRank)}, max(len(args)-1, 0))...)...); err != nil {
		return nil, err
	}
	var all []string
	for _, source := range args[1:] {
		if all == nil { // an encoder's table may be far larger than what is taken from it
			all = slices.Clip(source.Strings)
		} else if err := env.Reserve(source.Len(), 2*stringBytes); err != nil {
			return nil, err
		} else {
			all = append(all, source.Strings...)
		}
	}
	out, err := env.Result(dtype.String, args[0].Shape...)
	if err != nil {
		return nil, err
	}
	for i, id := range value.Elems[int64](args[0]) {
		if id < 0 || id >= int64(len(all)) {
			return nil, fmt.Errorf("there is no string %d among %d", id, len(all))
		}
		out.Strings[i] = all[id]
	}
	return []*value.Value{out}, nil
}

// Pick returns the vector of those elements of v that have the given row-major places.
func Pick(v *value.Value, places []int) *value.Value {
	out := value.New(v.Elem, len(places))
	for i, place := range places {
		if v.Elem == dtype.String {
			out.Strings[i] = v.Strings[place]
		} else {
			size := v.Elem.Size()
			copy(out.Data[i*size:], v.Data[place*size:][:size])
		}
	}
	return out
}

// FindStrings takes (strings, sorted), and gives the int64 place of each string in the sorted
// vector, or -1.
func FindStrings(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(dtype.String, AnyRank), Tensor(dtype.String, 1)); err != nil {
		return nil, err
	}
	out, err := env.Result(dtype.Int64, args[0].Shape...)
	if err != nil {
		return nil, err
	}
	places := value.Elems[int64](out)
	return []*value.Value{out}, eachString(env, args[0].Strings, func(i int, s string) error {
		places[i] = -1
		if place, found := slices.BinarySearch(args[1].Strings, s); found {
			places[i] = int64(place)
		}
		return nil
	})
}
