package graph

import (
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// Dims is an int64 tensor that holds the values of expressions.
type Dims struct {
	Values []dim.Expr
	Shape  []int
}

func (op Dims) infer(c *checker, in []Type) []Type {
	c.plain(in, 0)
	n, err := value.Count(op.Shape)
	c.assert(err == nil && n == len(op.Values), "has %d values for the shape %v", len(op.Values), op.Shape)
	return []Type{Tensor(dtype.Int64, dim.Consts(op.Shape...)...)}
}

// Bind gives new symbols the values of an int64 tensor's elements. It is how a size comes to
// depend on data.
type Bind struct{ Symbols []dim.Expr }

func (op Bind) infer(c *checker, in []Type) []Type {
	c.plain(in, 1)
	c.assert(in[0].Elem == dtype.Int64 && in[0].Len() == dim.Const(len(op.Symbols)), "cannot read %d symbols from %v", len(op.Symbols), in[0])
	for _, s := range op.Symbols {
		c.assert(s.IsSymbol() && s.Atom().Op == dim.OpInt, "cannot bind %v", s)
	}
	return nil
}

// Let gives a new symbol the value of a size, so that expressions built on it stay short.
type Let struct{ Symbol, Value dim.Expr }

func (op Let) infer(c *checker, in []Type) []Type {
	c.plain(in, 0)
	c.assert(op.Symbol.IsSymbol() && op.Symbol.Atom().Op == dim.OpSize, "cannot define %v", op.Symbol)
	c.constrainSizes(op.Value)
	c.constrain(Exceeds(op.Value, dim.Const(int64(dim.MaxSize))), "a dim of {} is too large", op.Value)
	return nil
}

// Require ends a run with an error unless a shape constraint holds.
type Require Constraint

func (op Require) infer(c *checker, in []Type) []Type {
	c.plain(in, 0)
	// Even one that is sure to fail waits for the run, since it may stand in a branch not taken.
	c.constraints = append(c.constraints, Constraint(op))
	return nil
}
