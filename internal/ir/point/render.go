package point

import "strings"

// Render writes o over the texts of its operands, for people: max(x, 0). An operand may itself be
// a result of Render, and gets parentheses only if it needs them.
func (o *Op) Render(operands []string) string {
	if o.template == nil {
		return renderCall(o.name, operands)
	}
	return o.template.render(operands)
}

func (t *term) render(operands []string) string {
	args := make([]string, len(t.args))
	for i, arg := range t.args {
		args[i] = arg.render(operands)
	}
	switch t.form {
	case operandForm:
		return operands[t.operand]
	case literalForm:
		return t.text
	case prefixForm:
		return t.text + atLeast(primary, args[0])
	case infixForm:
		p := infixOperators[t.text].precedence
		return atLeast(p, args[0]) + " " + t.text + " " + atLeast(p+1, args[1])
	case conditionalForm:
		return atLeast(logicalOr, args[0]) + " ? " + atLeast(logicalOr, args[1]) + " : " + args[2]
	}
	return renderCall(t.text, args)
}

func renderCall(name string, args []string) string {
	return name + "(" + strings.Join(args, ", ") + ")"
}

// atLeast returns text in a form that binds at least as tightly as p.
func atLeast(p precedence, text string) string {
	if precedenceOf(text) < p {
		return "(" + text + ")"
	}
	return text
}

// precedenceOf finds the loosest operator outside all brackets. Infix ones stand between spaces.
func precedenceOf(text string) precedence {
	loosest, depth := primary, 0
	if strings.IndexAny(text, "-~!") == 0 {
		loosest = prefix
	}
	for word := range strings.FieldsSeq(text) {
		if operator, ok := infixOperators[word]; ok && depth == 0 {
			loosest = min(loosest, operator.precedence)
		} else if word == "?" && depth == 0 {
			return conditional
		}
		depth += strings.Count(word, "(") + strings.Count(word, "[") - strings.Count(word, ")") - strings.Count(word, "]")
	}
	return loosest
}
