package point

import (
	"fmt"
	"strings"
	"sync"

	"github.com/smelt/smelt/internal/support/dtype"
)

// Op is a pointwise op. It is safe for concurrent use.
type Op struct {
	name     string
	accepts  domain
	result   resultRule
	arity    int
	pointOp  string
	template *term // nil if there is a goFunc
	goFunc   Func
	typed    sync.Map // from signature to *Expr
}

// Func computes an op that has no template, over dense arrays of one length with elements of type t.
type Func func(t dtype.Type, dst []byte, args [][]byte) error

// scope holds the ops that a template may call.
type scope map[string]*Op

var builtin = func() scope {
	ops := scope{}
	for _, r := range table {
		op, err := ops.define(r)
		if err != nil {
			panic(err)
		}
		ops[r.name] = op
	}
	return ops
}()

// Lookup returns the op of the table that has the given name.
func Lookup(name string) (*Op, bool) {
	op, ok := builtin[name]
	return op, ok
}

// Builtin returns the ops of the table, in its order.
func Builtin() (ops []*Op) {
	for _, r := range table {
		ops = append(ops, builtin[r.name])
	}
	return ops
}

// Define makes an op outside the table from a point function: a whole template, an infix operator,
// or the name of a function. Its operands have one type, which is also the result's unless the
// template gives a bool.
func Define(name, template string) (*Op, error) {
	if template == "" {
		return nil, fmt.Errorf("%s has neither a template nor a Go function", name)
	}
	return builtin.define(row{name, scalars, inferred, template})
}

// DefineFunc makes an op with an empty point function, which runs as a call to f. Its operands, of
// which there is at least one, and its result have one type.
func DefineFunc(name string, arity int, f Func) *Op {
	return &Op{name: name, accepts: sized, result: moved, arity: arity, goFunc: f}
}

func (s scope) define(r row) (*Op, error) {
	pointOp := s.pointOp(r)
	template, arity, err := parse(pointOp, s, r.result == attribute)
	if err != nil {
		return nil, fmt.Errorf("the template of %s %w", r.name, err)
	}
	return &Op{name: r.name, accepts: r.accepts, result: r.result, arity: arity, pointOp: pointOp, template: template}, nil
}

// pointOp spells out a row's point function as a template.
func (s scope) pointOp(r row) string {
	function := r.function
	if function == ownName {
		function = r.name
	}
	if _, ok := infixOperators[function]; ok {
		return "${0} " + function + " ${1}"
	}
	if !isName(function) {
		return function
	}
	callee, _ := s.callee(function) // the parser reports an unknown name
	operands := make([]string, callee.arity())
	for i := range operands {
		operands[i] = fmt.Sprintf("${%d}", i)
	}
	return "${function:" + function + "}(" + strings.Join(operands, ", ") + ")"
}

// A callee is what a template applies: an op if there is one, and else a leaf.
type callee struct {
	leaf Leaf
	op   *Op
}

// callee prefers leaves, so that the row named after a leaf can call it.
func (s scope) callee(name string) (callee, bool) {
	if leaf, ok := leafNamed(name); ok {
		return callee{leaf: leaf}, true
	}
	op, ok := s[name]
	return callee{op: op}, ok
}

func (c callee) arity() int {
	if c.op != nil {
		return c.op.arity
	}
	return c.leaf.Arity()
}

func (o *Op) Name() string { return o.name }

// Arity is the number of operands that o takes.
func (o *Op) Arity() int { return o.arity }

// PointOp returns o's template, which is empty if o carries a Go function.
func (o *Op) PointOp() string { return o.pointOp }

// Func returns the Go function that o carries, or nil if it has a template.
func (o *Op) Func() Func { return o.goFunc }

// Converts reports whether o's result type is an attribute.
func (o *Op) Converts() bool { return o.result == attribute }
