package point

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Templates may come from files, so they are bounded. Each limit is many times what the table needs.
const (
	maxLength   = 4096
	maxNesting  = 64
	maxOperands = 32
)

// A term is a template, or a part of one, before it has types.
type term struct {
	form    form
	text    string // the literal, the operator or the function's name
	operand int
	callee  callee
	args    []*term
}

type form uint8

const (
	operandForm form = iota
	literalForm
	callForm
	prefixForm
	infixForm
	conditionalForm
)

// precedence is C's: a higher one binds tighter.
type precedence uint8

const (
	conditional precedence = iota
	logicalOr
	logicalAnd
	bitwiseOr
	bitwiseXor
	bitwiseAnd
	equality
	relation
	shift
	sum
	product
	prefix
	primary
)

var infixOperators = map[string]struct {
	precedence precedence
	leaf       Leaf
}{
	"||": {logicalOr, Or},
	"&&": {logicalAnd, And},
	"|":  {bitwiseOr, Or},
	"^":  {bitwiseXor, Xor},
	"&":  {bitwiseAnd, And},
	"==": {equality, Eq}, "!=": {equality, Ne},
	"<": {relation, Lt}, "<=": {relation, Le}, ">": {relation, Lt}, ">=": {relation, Le},
	"<<": {shift, Shl}, ">>": {shift, Shr},
	"+": {sum, Add}, "-": {sum, Sub},
	"*": {product, Mul}, "/": {product, Div}, "%": {product, Rem},
}

var prefixOperators = map[string]Leaf{"-": Neg, "~": Not, "!": Not}

var (
	isName = regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString
	// A token is a placeholder, a number, a word, an operator of two characters, or one character.
	tokenPattern = regexp.MustCompile(`^(?s:\$\{[^{}]*\}|(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|\w+|<<|>>|[<>=!]=|&&|\|\||.)`)
)

// A parser descends through a template. After its first error it sees only the end of the text.
type parser struct {
	text, token string
	at          int // where token starts
	scope       scope
	mayConvert  bool
	nesting     int
	arity       int
	err         error
}

// parse returns a template and the number of its operands. An error is a sentence without its subject.
func parse(text string, s scope, mayConvert bool) (*term, int, error) {
	if len(text) > maxLength {
		return nil, 0, fmt.Errorf("has %d bytes, but the limit is %d", len(text), maxLength)
	}
	p := parser{text: text, scope: s, mayConvert: mayConvert}
	p.advance()
	t := p.expression()
	if p.token != "" {
		p.unexpected("an operator")
	}
	if p.err == nil && p.arity == 0 {
		return nil, 0, fmt.Errorf("uses no operand: the first is written ${0}")
	}
	return t, p.arity, p.err
}

func (p *parser) expression() *term {
	defer p.nest()()
	condition := p.infix(logicalOr)
	if !p.accept("?") {
		return condition
	}
	then := p.expression()
	p.expect(":")
	return &term{form: conditionalForm, callee: callee{leaf: Select}, args: []*term{condition, then, p.expression()}}
}

// infix parses operators that bind at least as tightly as lowest. All associate to the left.
func (p *parser) infix(lowest precedence) *term {
	left := p.prefix()
	for {
		symbol := p.token
		operator, ok := infixOperators[symbol]
		if !ok || operator.precedence < lowest {
			return left
		}
		p.advance()
		right := p.infix(operator.precedence + 1)
		left = &term{form: infixForm, text: symbol, callee: callee{leaf: operator.leaf}, args: []*term{left, right}}
	}
}

func (p *parser) prefix() *term {
	for p.accept("+") {
	}
	symbol := p.token
	leaf, ok := prefixOperators[symbol]
	if !ok {
		return p.primary()
	}
	defer p.nest()()
	p.advance()
	return &term{form: prefixForm, text: symbol, callee: callee{leaf: leaf}, args: []*term{p.prefix()}}
}

func (p *parser) primary() *term {
	token := p.token
	if name, ok := strings.CutPrefix(token, "${function:"); ok {
		return p.call(strings.TrimSuffix(name, "}"))
	}
	if number, ok := strings.CutPrefix(token, "${"); ok {
		return p.operand(strings.TrimSuffix(number, "}"))
	}
	if p.accept("(") {
		defer p.expect(")")
		return p.expression()
	}
	if _, err := strconv.ParseFloat(token, 64); err != nil {
		p.unexpected("a number, ${N} or ${function:name}(...)")
	}
	p.advance()
	return &term{form: literalForm, text: token}
}

func (p *parser) operand(number string) *term {
	n, err := strconv.ParseUint(number, 10, 8)
	if err != nil || n >= maxOperands {
		p.unexpected(fmt.Sprintf("${0} to ${%d} or ${function:name}", maxOperands-1))
	}
	p.advance()
	p.arity = max(p.arity, int(n)+1)
	return &term{form: operandForm, operand: int(n)}
}

func (p *parser) call(name string) *term {
	at := p.at
	callee, ok := p.scope.callee(name)
	if !ok {
		p.fail(at, "there is no function named %q", name)
	} else if callee.leaf.converts() && !p.mayConvert {
		p.fail(at, "%s needs a result type, which a template cannot give", name)
	}
	p.advance()
	p.expect("(")
	args := []*term{p.expression()}
	for p.accept(",") {
		args = append(args, p.expression())
	}
	p.expect(")")
	if len(args) != callee.arity() {
		p.fail(at, "%v", arityError(name, callee.arity(), len(args)))
	}
	return &term{form: callForm, text: name, callee: callee, args: args}
}

// nest enters a level of nesting, and returns the function that leaves it.
func (p *parser) nest() func() {
	if p.nesting++; p.nesting > maxNesting {
		p.fail(p.at, "it nests more than %d deep", maxNesting)
	}
	return func() { p.nesting-- }
}

func (p *parser) advance() {
	rest := strings.TrimLeft(p.text[p.at+len(p.token):], " \t\r\n")
	p.at, p.token = len(p.text)-len(rest), tokenPattern.FindString(rest)
}

func (p *parser) accept(token string) bool {
	found := p.token == token
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.unexpected(strconv.Quote(token))
	}
}

func (p *parser) unexpected(wanted string) {
	found := "the end"
	if p.token != "" {
		found = strconv.Quote(p.token)
	}
	p.fail(p.at, "expected %s, but found %s", wanted, found)
}

func (p *parser) fail(at int, format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf("is wrong at column %d: %s", at+1, fmt.Sprintf(format, args...))
	}
	p.at, p.token = len(p.text), ""
}

func arityError(name string, want, got int) error {
	if want == 1 {
		return fmt.Errorf("%s takes 1 operand, but got %d", name, got)
	}
	return fmt.Errorf("%s takes %d operands, but got %d", name, want, got)
}
