package library

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func init() {
	register(table{"ZipMaps": ZipMaps, "SortedEntries": SortedEntries})
}

// ZipMaps takes (matrix, keys), and gives a sequence with a map from the keys to each float32 row.
// The maps share one tensor of keys.
func ZipMaps(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(dtype.Float32, 2), Tensor(AnyElem, 1)); err != nil {
		return nil, err
	}
	rows, columns := args[0].Shape[0], args[0].Shape[1]
	if columns != args[1].Len() || columns == 0 {
		return nil, fmt.Errorf("there are %d keys for rows of %d", args[1].Len(), columns)
	}
	keys, err := env.Clone(args[1])
	if err == nil {
		err = env.Reserve(rows, 4*columns+2*valueBytes+4*intBytes)
	}
	if err != nil {
		return nil, err
	}
	// A few allocations in all are several times as quick as a few for each row.
	data, values, items := slices.Clone(args[0].Data), make([]value.Value, 2*rows), make([]*value.Value, 3*rows)
	shapes := slices.Repeat([]int{columns}, rows)
	for i := range rows {
		row, pair := &values[2*i], slices.Clip(items[rows+2*i:][:2])
		*row = value.Value{Elem: dtype.Float32, Shape: shapes[i : i+1 : i+1], Data: slices.Clip(data[4*columns*i:][:4*columns])}
		pair[0], pair[1] = keys, row
		items[i] = &values[2*i+1]
		*items[i] = value.Value{Kind: value.Map, Items: pair}
	}
	return []*value.Value{{Kind: value.Sequence, Items: items[:rows:rows]}}, nil
}

// SortedEntries gives the keys of a map in ascending order, and its values in the same order. The
// keys are int64 or strings, and none may stand twice.
func SortedEntries(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Operand{Kind: value.Map}); err != nil {
		return nil, err
	}
	entries := args[0].Items
	if len(entries) != 2 || entries[0].Len() != entries[1].Len() {
		return nil, fmt.Errorf("a map must have a value for each key")
	}
	err := env.Reserve(entries[0].Len(), intBytes+elemBytes(entries[0].Elem)+elemBytes(entries[1].Elem))
	if err != nil {
		return nil, err
	}
	var order []int
	switch keys := entries[0]; keys.Elem {
	case dtype.String:
		order, err = orderKeys(keys.Strings)
	case dtype.Int64:
		order, err = orderKeys(value.Elems[int64](keys))
	default:
		err = fmt.Errorf("the map has keys of type %v, but needs int64 or strings", keys.Elem)
	}
	if err != nil {
		return nil, err
	}
	return []*value.Value{Pick(entries[0], order), Pick(entries[1], order)}, nil
}

func orderKeys[K cmp.Ordered](keys []K) ([]int, error) {
	order := make([]int, len(keys))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Compare(keys[i], keys[j]) })
	for i := 1; i < len(order); i++ {
		if key := keys[order[i]]; key == keys[order[i-1]] {
			return nil, fmt.Errorf("the map has the key %#v twice", key)
		}
	}
	return order, nil
}
