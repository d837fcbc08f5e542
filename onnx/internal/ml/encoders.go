package ml

import (
	"cmp"
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/library"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"CategoryMapper": {1: func(n *Node) { eitherWay(n, oneOf(n, "cats_strings"), oneOf(n, "cats_int64s")) }},
		"LabelEncoder":   {1: numberClasses, 2: labelEncoder},
		"OneHotEncoder":  {1: oneHotEncoder},
	})
}

// translate returns for each of x the value of its key, or the one element of otherwise. Of equal
// keys the last counts, and NaN is a key like any other.
func translate(n *Node, x *Value, keys, values, otherwise *value.Value) *Value {
	if keys.Len() != values.Len() {
		graph.Failf("it has %d keys, but %d values", keys.Len(), values.Len())
	}
	if otherwise.Elem != values.Elem || otherwise.Len() != 1 {
		graph.Failf("its default is %v%v, but must be one %v", otherwise.Elem, otherwise.Shape, values.Elem)
	}
	order := ascending(keys)
	table := library.Pick(values, order)
	table = &value.Value{Elem: table.Elem, Shape: []int{1 + len(order)},
		Data: slices.Concat(otherwise.Data, table.Data), Strings: slices.Concat(otherwise.Strings, table.Strings)}
	if keys.Elem.IsFloat() && math.IsNaN(keys.Elem.Float(keys.Elem.Load(keys.Data, order[0]))) {
		places := n.Add(n.Find(x, n.Const(library.Pick(keys, order[1:]))), 2)
		return take(n, n.Const(table), n.Where(n.Apply("isnan", x), 1, n.Where(n.Equal(places, 1), 0, places)))
	}
	return take(n, n.Const(table), n.Add(n.Find(x, n.Const(library.Pick(keys, order))), 1))
}

// ascending returns the places of the keys in order, NaN first, with only the last of equal ones.
func ascending(keys *value.Value) []int {
	elem, order := keys.Elem, graph.Axes(keys.Len())
	if elem != dtype.String && !elem.IsNumber() {
		graph.Failf("it cannot have keys of type %v", elem)
	}
	compare := func(i, j int) int {
		switch {
		case elem == dtype.String:
			return cmp.Compare(keys.Strings[i], keys.Strings[j])
		case elem.IsFloat():
			return cmp.Compare(elem.Float(elem.Load(keys.Data, i)), elem.Float(elem.Load(keys.Data, j)))
		case elem.IsUnsigned():
			return cmp.Compare(elem.Load(keys.Data, i), elem.Load(keys.Data, j))
		}
		return cmp.Compare(elem.Int(elem.Load(keys.Data, i)), elem.Int(elem.Load(keys.Data, j)))
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Or(compare(i, j), j-i) })
	return slices.CompactFunc(order, func(i, j int) bool { return compare(i, j) == 0 })
}

// defaultOf returns the node's answer of the given type for what is not among its keys.
func defaultOf(n *Node, elem dtype.Type) *value.Value {
	v := value.New(elem)
	switch {
	case n.Has("default_tensor"):
		return n.Tensor("default_tensor")
	case elem == dtype.String:
		v.Strings[0] = n.Text("default_string", "_Unused")
	case elem.IsFloat():
		elem.Store(v.Data, 0, elem.FromFloat(n.Float("default_float", float32(math.Copysign(0, -1)))))
	case elem.IsInt():
		elem.Store(v.Data, 0, elem.FromInt(int64(n.Int("default_int64", -1))))
	default:
		graph.Failf("it cannot have values of type %v", elem)
	}
	return v
}

// counting returns the vector 0, 1, ..., size-1.
func counting(size int) *value.Value {
	elements := make([]int64, size)
	for i := range elements {
		elements[i] = int64(i)
	}
	return value.Of(elements, size)
}

// eitherWay translates strings to numbers, or numbers to strings.
func eitherWay(n *Node, keys, values *value.Value) {
	if n.In(0).Elem != dtype.String {
		keys, values = values, keys
	}
	n.Return(translate(n, n.In(0), keys, values, defaultOf(n, values.Elem)))
}

func numberClasses(n *Node) {
	classes := oneOf(n, "classes_strings")
	eitherWay(n, classes, counting(classes.Len()))
}

func labelEncoder(n *Node) {
	keys := oneOf(n, "keys_tensor", "keys_strings", "keys_int64s", "keys_floats")
	values := oneOf(n, "values_tensor", "values_strings", "values_int64s", "values_floats")
	n.Return(translate(n, n.In(0), keys, values, defaultOf(n, values.Elem)))
}

func oneHotEncoder(n *Node) {
	x, categories := n.In(0), oneOf(n, "cats_strings", "cats_int64s")
	if x.Elem != dtype.String {
		x = n.Cast(x, dtype.Int64)
	}
	places := translate(n, x, categories, counting(categories.Len()), value.Of([]int64{-1}))
	if !n.Flag("zeros", true) {
		unknown := n.OneSize(n.Sum(n.Cast(n.Less(places, 0), dtype.Int64), graph.Axes(x.Rank())...))
		n.Require(unknown, "its input has {} elements that are not among its categories, and zeros is 0", unknown)
	}
	n.Return(n.Cast(n.Equal(n.Unsqueeze(places, -1), n.Iota(dim.Const(categories.Len()))), dtype.Float32))
}
