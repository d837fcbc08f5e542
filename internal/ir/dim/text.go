package dim

import (
	"go/token"
	"strconv"

	"github.com/smelt/smelt/internal/ir/lex"
)

var (
	sigils    = map[Op]string{OpInt: "$", OpIndex: "#"}
	functions = map[Op]string{OpOverflow: "overflow", OpDiv: "div", OpMin: "min", OpMax: "max", OpBroadcast: "broadcast"}
)

func (e Expr) String() string {
	switch {
	case e.sum == nil:
		return strconv.FormatInt(e.offset, 10)
	case e.offset == 0:
		return e.sum.text
	}
	return string(e.Append(make([]byte, 0, 128)))
}

// Append appends e's String to text.
func (e Expr) Append(text []byte) []byte {
	if e.sum != nil {
		if text = append(text, e.sum.text...); e.offset == 0 {
			return text
		} else if e.offset > 0 {
			text = append(text, '+')
		}
	}
	return strconv.AppendInt(text, e.offset, 10)
}

func appendTerms(text []byte, terms []Term) []byte {
	for i, t := range terms {
		if i > 0 && t.Coef > 0 {
			text = append(text, '+')
		}
		if t.Coef == -1 {
			text = append(text, '-')
		} else if t.Coef != 1 {
			text = append(strconv.AppendInt(text, t.Coef, 10), '*')
		}
		for j, f := range t.Factors {
			if j > 0 {
				text = append(text, '*')
			}
			text = append(text, f.text...)
		}
	}
	return text
}

func (a *Atom) format() string {
	switch {
	case !a.IsSymbol():
		return functions[a.Op] + "(" + a.A.String() + ", " + a.B.String() + ")"
	case token.IsIdentifier(a.Name):
		return sigils[a.Op] + a.Name
	}
	return sigils[a.Op] + strconv.Quote(a.Name)
}

// Parse reads an expression in the form that String gives.
func Parse(s *lex.Scanner) Expr {
	e := parseTerm(s, s.Accept("-"))
	for s.At("+") || s.At("-") {
		e = e.Add(parseTerm(s, s.Next() == "-"))
	}
	return e
}

func parseTerm(s *lex.Scanner, negative bool) Expr {
	var e Expr
	switch {
	case s.AtNumber():
		e = Const(s.Magnitude(negative))
	case negative:
		e = parseAtom(s).Neg()
	default:
		e = parseAtom(s)
	}
	for s.Accept("*") {
		e = e.Mul(parseAtom(s))
	}
	return e
}

func parseAtom(s *lex.Scanner) Expr {
	switch {
	case s.AtNumber():
		return Const(s.Magnitude(false))
	case s.Accept(sigils[OpInt]):
		return Int(s.Name())
	}
	name := s.Name()
	if !s.At("(") {
		return Size(name)
	}
	var args []Expr
	s.List("(", ")", func() { args = append(args, Parse(s)) })
	for op, function := range functions {
		if function == name && len(args) == 2 {
			if op == OpOverflow {
				return Overflow
			}
			return apply(op, args[0], args[1])
		}
	}
	s.Fail("%q with %d arguments is not a function of dims", name, len(args))
	return Expr{}
}
