package point

// A row defines an op.
type row struct {
	name    string
	accepts domain
	result  resultRule
	// function is the point function: an infix operator, the name of a leaf or of an earlier row,
	// or a whole template.
	function string
}

// ownName is the default point function.
const ownName = ""

// A resultRule says where an op's result type comes from.
type resultRule uint8

const (
	same      resultRule = iota // the operands' type
	moved                       // the operands' type, with no detour through its dtype.Compute type
	boolean                     // Bool
	attribute                   // the type that the op is told to convert to
	inferred                    // Bool if the template gives one, else the operands' type
)

var table = []row{
	{"copy", anything, moved, "${0}"},
	{"where", anything, moved, "${0} ? ${1} : ${2}"},
	{"cast", anything, attribute, ownName},
	{"bitcast", sized, attribute, ownName},

	{"add", numbers, same, "+"},
	{"sub", numbers, same, "-"},
	{"mul", numbers, same, "*"},
	{"div", numbers, same, "/"},
	{"rem", numbers, same, "%"},
	// The result has the sign of the divisor, even when it is zero.
	{"mod", numbers, same, "${0} % ${1} == 0 ? (${1} < 0 ? -0 : 0)" +
		" : (${0} % ${1} < 0) == (${1} < 0) ? ${0} % ${1} : ${0} % ${1} + ${1}"},
	{"pow", numbers, same, ownName},
	{"min", scalars, same, ownName},
	{"max", scalars, same, ownName},
	{"neg", numbers, same, "-${0}"},
	{"abs", numbers, same, ownName},
	{"sign", numbers, same, "${0} > 0 ? 1 : ${0} < 0 ? -1 : ${0}"},
	{"reciprocal", floats, same, "1 / ${0}"},
	{"sqrt", floats, same, ownName},
	{"floor", floats, same, ownName},
	{"ceil", floats, same, ownName},
	{"round", floats, same, ownName},
	{"trunc", floats, same, ownName},

	{"equal", printables, boolean, "=="},
	{"not_equal", scalars, boolean, "!="},
	{"less", scalars, boolean, "<"},
	{"less_equal", scalars, boolean, "<="},
	{"greater", scalars, boolean, ">"},
	{"greater_equal", scalars, boolean, ">="},
	{"isnan", floats, boolean, "${0} != ${0}"},
	{"isinf", floats, boolean, "${function:abs}(${0}) == inf"},

	{"and", logicals, same, "&"},
	{"or", logicals, same, "|"},
	{"xor", logicals, same, "^"},
	{"not", logicals, same, "~${0}"},
	{"shl", integers, same, "<<"},
	{"shr", integers, same, ">>"},

	{"exp", floats, same, ownName},
	{"expm1", floats, same, ownName},
	{"log", floats, same, ownName},
	{"log1p", floats, same, ownName},
	{"tanh", floats, same, ownName},
	{"erf", floats, same, ownName},
	{"sin", floats, same, ownName},
	{"cos", floats, same, ownName},
	{"atan2", floats, same, ownName},
	{"tan", floats, same, "${function:sin}(${0}) / ${function:cos}(${0})"},
	{"atan", floats, same, "${function:atan2}(${0}, 1)"},
	// 1 - x*x would cancel near 1.
	{"asin", floats, same, "${function:atan2}(${0}, ${function:sqrt}((1 - ${0}) * (1 + ${0})))"},
	{"acos", floats, same, "${function:atan2}(${function:sqrt}((1 - ${0}) * (1 + ${0})), ${0})"},
	// exp(x) overflows before cosh(x) does, so it is taken as the square of exp(x/2).
	{"cosh", floats, same, "0.5 * ${function:exp}(0.5 * ${0}) * ${function:exp}(0.5 * ${0})" +
		" + 0.5 / ${function:exp}(0.5 * ${0}) / ${function:exp}(0.5 * ${0})"},
	{"sinh", floats, same, "${function:tanh}(${0}) * ${function:cosh}(${0})"},
	// Above 1e9 these two are log(2x) even in float64, and their other forms would overflow.
	{"asinh", floats, same, "${function:sign}(${0}) * (${function:abs}(${0}) > 1e9" +
		" ? ${function:log}(${function:abs}(${0})) + ${function:log}(2)" +
		" : ${function:log1p}(${function:abs}(${0}) + ${0} * ${0} / (1 + ${function:sqrt}(1 + ${0} * ${0}))))"},
	{"acosh", floats, same, "${0} > 1e9 ? ${function:log}(${0}) + ${function:log}(2)" +
		" : ${function:log1p}(${0} - 1 + ${function:sqrt}(${0} - 1) * ${function:sqrt}(${0} + 1))"},
	{"atanh", floats, same, "0.5 * (${function:log1p}(${0}) - ${function:log1p}(-${0}))"},

	// Activations take their parameters as operands, in the order of the comment beside them.
	{"relu", numbers, same, "${function:max}(${0}, 0)"},
	{"clip", numbers, same, "${function:min}(${function:max}(${0}, ${1}), ${2})"}, // lo, hi
	{"sigmoid", floats, same, "1 / (1 + ${function:exp}(-${0}))"},
	{"softplus", floats, same, "${function:relu}(${0}) + ${function:log1p}(${function:exp}(-${function:abs}(${0})))"},
	{"softsign", floats, same, "${0} / (1 + ${function:abs}(${0}))"},
	{"mish", floats, same, "${0} * ${function:tanh}(${function:softplus}(${0}))"},
	{"leaky_relu", numbers, same, "${0} < 0 ? ${1} * ${0} : ${0}"},                    // alpha
	{"thresholded_relu", numbers, same, "${0} > ${1} ? ${0} : 0"},                     // alpha
	{"elu", floats, same, "${0} < 0 ? ${1} * ${function:expm1}(${0}) : ${0}"},         // alpha
	{"celu", floats, same, "${0} < 0 ? ${1} * ${function:expm1}(${0} / ${1}) : ${0}"}, // alpha
	{"selu", floats, same, "${2} * ${function:elu}(${0}, ${1})"},                      // alpha, gamma
	{"hard_sigmoid", floats, same, "${function:clip}(${1} * ${0} + ${2}, 0, 1)"},      // alpha, beta
	// The test of the signs is for unsigned types, in which -lambd wraps.
	{"shrink", numbers, same, "${0} < -${1} && (${0} < 0 || ${1} < 0) ? ${0} + ${2}" +
		" : ${0} > ${1} ? ${0} - ${2} : 0"}, // lambd, bias
}
