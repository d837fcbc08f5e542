package point

import (
	"fmt"

	"github.com/smelt/smelt/internal/support/dtype"
)

// A domain is the set of operand types that a leaf or an op accepts.
type domain struct {
	name     string
	contains func(dtype.Type) bool
}

var (
	floats     = domain{"floats", dtype.Type.IsFloat}
	integers   = domain{"integers", dtype.Type.IsInt}
	numbers    = domain{"numbers", dtype.Type.IsNumber}
	logicals   = domain{"bools or integers", func(t dtype.Type) bool { return t == dtype.Bool || t.IsInt() }}
	scalars    = domain{"numbers or bools", func(t dtype.Type) bool { return t == dtype.Bool || t.IsNumber() }}
	printables = domain{"numbers, bools or strings", func(t dtype.Type) bool { return t == dtype.String || scalars.contains(t) }}
	sized      = domain{"elements of a fixed size", func(t dtype.Type) bool { return t.Size() > 0 }}
	anything   = domain{"elements of a known type", func(t dtype.Type) bool { return t != dtype.Invalid }}
)

// check returns the one type that operands have, if it is in d. The error is about name.
func (d domain) check(name string, operands []dtype.Type) (dtype.Type, error) {
	t := operands[0]
	for _, other := range operands[1:] {
		if other != t {
			return dtype.Invalid, fmt.Errorf("%s needs operands of one type, but got %s and %s", name, t, other)
		}
	}
	if !d.contains(t) {
		return dtype.Invalid, fmt.Errorf("%s needs %s, but got %s", name, d.name, t)
	}
	return t, nil
}

var leaves = [...]struct {
	name    string
	arity   int
	accepts domain
}{
	Arg:     {name: "arg"},
	Const:   {name: "const"},
	Add:     {"add", 2, numbers},
	Sub:     {"sub", 2, numbers},
	Mul:     {"mul", 2, numbers},
	Div:     {"div", 2, numbers},
	Rem:     {"rem", 2, numbers},
	Neg:     {"neg", 1, numbers},
	Abs:     {"abs", 1, numbers},
	Min:     {"min", 2, scalars},
	Max:     {"max", 2, scalars},
	FMA:     {"fma", 3, floats},
	Sqrt:    {"sqrt", 1, floats},
	Floor:   {"floor", 1, floats},
	Ceil:    {"ceil", 1, floats},
	Round:   {"round", 1, floats},
	Trunc:   {"trunc", 1, floats},
	Eq:      {"eq", 2, printables},
	Ne:      {"ne", 2, scalars},
	Lt:      {"lt", 2, scalars},
	Le:      {"le", 2, scalars},
	And:     {"and", 2, logicals},
	Or:      {"or", 2, logicals},
	Xor:     {"xor", 2, logicals},
	Not:     {"not", 1, logicals},
	Shl:     {"shl", 2, integers},
	Shr:     {"shr", 2, integers},
	Select:  {"select", 3, anything},
	Cast:    {"cast", 1, printables},
	Bitcast: {"bitcast", 1, sized},
	Exp:     {"exp", 1, floats},
	Expm1:   {"expm1", 1, floats},
	Log:     {"log", 1, floats},
	Log1p:   {"log1p", 1, floats},
	Tanh:    {"tanh", 1, floats},
	Erf:     {"erf", 1, floats},
	Sin:     {"sin", 1, floats},
	Cos:     {"cos", 1, floats},
	Atan2:   {"atan2", 2, floats},
	Pow:     {"pow", 2, numbers},
}

// String returns the name by which a template calls l.
func (l Leaf) String() string { return leaves[l].name }

// Arity is the number of operands that l takes.
func (l Leaf) Arity() int { return leaves[l].arity }

func (l Leaf) compares() bool { return Eq <= l && l <= Le }
func (l Leaf) converts() bool { return l == Cast || l == Bitcast }

func leafNamed(name string) (Leaf, bool) {
	for l := Add; int(l) < len(leaves); l++ {
		if l.String() == name {
			return l, true
		}
	}
	return 0, false
}
