package graph

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/sizes"
)

// Constraint is a shape constraint: a condition on dims that the algebra cannot prove. It is checked
// when symbols are bound, which is all that keeps kernels inside their tensors.
type Constraint struct {
	Violation dim.Expr // 0 where the condition holds
	Message   string   // why it fails, with a {} for each of Args
	Args      []dim.Expr
}

// Explain returns the message, with args in place of Args.
func Explain[T any](message string, args []T) error { return sizes.Explain(message, args) }

// Exceeds is 0 where a <= b.
func Exceeds(a, b dim.Expr) dim.Expr {
	if a.AtMost(b) {
		return dim.Expr{}
	}
	return dim.Positive(a.Sub(b))
}

// Failure is what a Builder panics with when it is asked for something ill-typed. Code that
// builds graphs then reads as plain expressions, and turns it into an error once, with Catch.
type Failure struct{ Err error }

// Failf abandons the graph that is being built.
func Failf(format string, args ...any) { panic(Failure{fmt.Errorf(format, args...)}) }

// FailPastLimit is Failf for what may be valid, but is too large.
func FailPastLimit(format string, args ...any) {
	panic(Failure{fault.Errorf(fault.ErrLimit, format, args...)})
}

// Catch, when deferred, turns a Failure into *err.
func Catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case Failure:
		*err = r.Err
	default:
		panic(r)
	}
}

// checker collects the shape constraints of one node while its types are inferred.
type checker struct {
	name        string
	constraints []Constraint
}

func (c *checker) assert(ok bool, format string, args ...any) {
	if !ok {
		Failf("%s %s", c.name, fmt.Sprintf(format, args...))
	}
}

func (c *checker) constrain(violation dim.Expr, message string, args ...dim.Expr) {
	if n, ok := violation.Const(); !ok {
		c.constraints = append(c.constraints, Constraint{violation, message, args})
	} else if n != 0 {
		panic(Failure{Explain(message, args)})
	}
}

func (c *checker) constrainSizes(sizes ...dim.Expr) {
	for _, d := range sizes {
		c.constrain(Exceeds(dim.Expr{}, d), "the result would have a dim of {}", d)
	}
}

// plain asserts that there are n operands that kernels can take, or at least -n.
func (c *checker) plain(in []Type, n int) {
	c.assert(len(in) == n || n < 0 && len(in) >= -n, "takes %d operands, but got %d", max(n, -n), len(in))
	for _, t := range in {
		c.assert(t.IsPlain(), "cannot take a %v", t)
	}
}

// axes asserts that each of axes is an axis of t, and none stands twice.
func (c *checker) axes(t Type, axes ...int) {
	for i, axis := range axes {
		c.assert(0 <= axis && axis < t.Rank(), "has axis %d, which %v lacks", axis, t)
		c.assert(!slices.Contains(axes[:i], axis), "has axis %d twice", axis)
	}
}

func (c *checker) sameElem(a, b Type) {
	c.assert(a.Elem == b.Elem, "needs operands of one type, but got %v and %v", a.Elem, b.Elem)
}

func (c *checker) sameDims(a, b Type) {
	c.assert(slices.Equal(a.Shape, b.Shape), "needs operands of the same dims, but got %v and %v", a, b)
}

func (c *checker) scalar(t Type, elem dtype.Type) {
	c.assert(t.IsPlain() && t.Elem == elem && t.Rank() == 0, "needs a scalar %v, but got %v", elem, t)
}
