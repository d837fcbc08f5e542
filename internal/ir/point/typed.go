package point

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/smelt/smelt/internal/support/dtype"
)

// A signature is the types that an op is applied to. It is comparable, to be the key of a cache.
type signature struct {
	operands [maxOperands]dtype.Type
	to       dtype.Type
}

// Result checks the types of o's operands and returns that of its result. Only an op that
// Converts reads to.
func (o *Op) Result(operands []dtype.Type, to dtype.Type) (dtype.Type, error) {
	if o.template == nil {
		return o.check(operands)
	}
	e, err := o.Typed(operands, to)
	if err != nil {
		return dtype.Invalid, err
	}
	return e.Type, nil
}

// Typed is like Result, but returns what o's template computes, with operand i as Arg i.
func (o *Op) Typed(operands []dtype.Type, to dtype.Type) (*Expr, error) {
	if o.template == nil {
		return nil, fmt.Errorf("%s is a Go function, and has no expression", o.name)
	}
	t, err := o.check(operands)
	if err != nil {
		return nil, err
	}
	key := signature{to: to}
	copy(key.operands[:], operands)
	cached, ok := o.typed.Load(key)
	if !ok {
		e, err := o.build(operands, t, to)
		if err != nil {
			return nil, err
		}
		cached, _ = o.typed.LoadOrStore(key, e)
	}
	return cached.(*Expr), nil
}

// check returns the type that o's operands share.
func (o *Op) check(operands []dtype.Type) (dtype.Type, error) {
	if len(operands) != o.arity {
		return dtype.Invalid, arityError(o.name, o.arity, len(operands))
	}
	if o.selects() {
		if operands[0] != dtype.Bool {
			return dtype.Invalid, fmt.Errorf("%s needs a bool condition, but got %s", o.name, operands[0])
		}
		operands = operands[1:]
	}
	return o.accepts.check(o.name, operands)
}

// selects reports whether o only chooses between operands, by a first one that is a bool.
func (o *Op) selects() bool {
	return o.result == moved && o.template != nil && o.template.form == conditionalForm
}

func (o *Op) build(operands []dtype.Type, t, to dtype.Type) (*Expr, error) {
	b := builder{}
	args := make([]*Expr, len(operands))
	for i, operand := range operands {
		args[i] = b.arg(operand, i)
	}
	switch o.result {
	case attribute:
		return b.conversion(o.template.callee.leaf, args[0], to)
	case moved:
		return binding{b, t, args}.term(o.template)
	}
	for i, arg := range args {
		args[i] = b.convert(Cast, arg, t.Compute())
	}
	e, err := binding{b, t.Compute(), args}.term(o.template)
	if err != nil {
		return nil, fmt.Errorf("%s cannot take %s: %w", o.name, t, err)
	}
	if o.result == boolean || o.result == inferred && e.Type == dtype.Bool {
		t = dtype.Bool
	}
	return b.convert(Cast, e, t), nil
}

func (b builder) conversion(leaf Leaf, x *Expr, to dtype.Type) (*Expr, error) {
	accepts := leaves[leaf].accepts.contains
	switch {
	case x.Type == to:
		return x, nil
	case !accepts(x.Type) || !accepts(to):
		return nil, fmt.Errorf("%s cannot convert %s to %s", leaf, x.Type, to)
	case leaf == Cast:
		return b.convert(Cast, x, to), nil
	case x.Type.Bits() != to.Bits():
		return nil, fmt.Errorf("%s needs types of one width, but %s has %d bits and %s has %d", leaf, x.Type, x.Type.Bits(), to, to.Bits())
	}
	x = b.convert(Cast, x, plainBits(x.Type))
	return b.convert(Cast, b.convert(Bitcast, x, plainBits(to)), to), nil
}

// plainBits returns a type of t's width that stores any pattern of bits as it is.
func plainBits(t dtype.Type) dtype.Type {
	switch t {
	case dtype.Bool:
		return dtype.Uint8
	case dtype.Int4:
		return dtype.Uint4
	case dtype.Int2:
		return dtype.Uint2
	}
	return t
}

// A binding gives a template its operands. Every value in it has their type, or is a Bool; as
// in C, a number may serve as a condition, and a Bool as the number 0 or 1.
type binding struct {
	builder
	typ      dtype.Type
	operands []*Expr
}

func (b binding) term(t *term) (*Expr, error) {
	switch t.form {
	case operandForm:
		return b.operands[t.operand], nil
	case literalForm:
		return b.literal(t.text)
	}
	args := make([]*Expr, len(t.args))
	for i, arg := range t.args {
		var err error
		if args[i], err = b.term(arg); err != nil {
			return nil, err
		}
	}
	switch t.text {
	case ">", ">=":
		slices.Reverse(args)
	case "!", "&&", "||":
		b.castAll(args, dtype.Bool)
	}
	if op := t.callee.op; op != nil {
		return b.call(op, args)
	}
	return b.leaf(t.callee.leaf, args)
}

func (b binding) literal(text string) (*Expr, error) {
	bits, err := b.typ.Parse(text)
	// An integer may be written as 2.0 or 1e3, while a float64 still tells it from its neighbours.
	if x, _ := strconv.ParseFloat(text, 64); err != nil && math.Abs(x) < 1<<53 {
		bits, err = b.typ.Parse(strconv.FormatFloat(x, 'f', -1, 64))
	}
	return b.constant(b.typ, bits), err
}

func (b binding) call(op *Op, args []*Expr) (*Expr, error) {
	t, err := b.unify(op.name, op.accepts, op.selects(), args)
	if err != nil {
		return nil, err
	}
	return binding{b.builder, t, args}.term(op.template)
}

func (b binding) leaf(leaf Leaf, args []*Expr) (*Expr, error) {
	if _, err := b.unify(leaf.String(), leaves[leaf].accepts, leaf == Select, args); err != nil {
		return nil, err
	}
	return b.apply(leaf, args...), nil
}

// unify converts a function's arguments, after any condition, to one type that it accepts.
func (b binding) unify(name string, accepts domain, hasCondition bool, args []*Expr) (dtype.Type, error) {
	if hasCondition {
		b.castAll(args[:1], dtype.Bool)
		args = args[1:]
	}
	if accepts.contains(dtype.Bool) && !slices.ContainsFunc(args, func(arg *Expr) bool { return arg.Type != dtype.Bool }) {
		return dtype.Bool, nil
	}
	b.castAll(args, b.typ)
	return accepts.check(name, []dtype.Type{b.typ})
}

func (b binding) castAll(args []*Expr, to dtype.Type) {
	for i, arg := range args {
		args[i] = b.convert(Cast, arg, to)
	}
}
