package point

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/support/dtype"
)

var mathRows = map[string]func(float64) float64{
	"abs": math.Abs, "sqrt": math.Sqrt, "floor": math.Floor, "ceil": math.Ceil, "round": math.RoundToEven, "trunc": math.Trunc,
	"exp": math.Exp, "expm1": math.Expm1, "log": math.Log, "log1p": math.Log1p, "erf": math.Erf,
	"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
	"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh, "asinh": math.Asinh, "acosh": math.Acosh, "atanh": math.Atanh,
	"neg":        func(x float64) float64 { return -x },
	"reciprocal": func(x float64) float64 { return 1 / x },
	"sigmoid":    func(x float64) float64 { return 1 / (1 + math.Exp(-x)) },
	"softplus":   softplus,
	"softsign":   func(x float64) float64 { return x / (1 + math.Abs(x)) },
	"mish":       func(x float64) float64 { return x * math.Tanh(softplus(x)) },
}

func softplus(x float64) float64 {
	if x > 40 {
		return x
	}
	return math.Log1p(math.Exp(x))
}

func TestRowsAgainstMath(t *testing.T) {
	xs := []float32{float32(math.NaN())}
	for _, x := range []float64{0, 1e-30, 1e-6, 0.3, 0.5, 0.9999, 1, 1.0001, 1.5, 2.5, 10, 80, 89, 200, 2e9, 1e30, 3e38, inf} {
		xs = append(xs, float32(x), float32(-x))
	}
	for name, exact := range mathRows {
		e, err := builtin[name].Typed([]dtype.Type{dtype.Float32}, dtype.Invalid)
		if err != nil {
			t.Fatal(err)
		}
		got := make([]float32, len(xs))
		Eval(e, bytesOf(got), [][]byte{bytesOf(xs)})
		for i, x := range xs {
			// A row rounds after each of its few leaves, and may lose a subnormal result.
			want := exact(float64(x))
			if ulpsOff(got[i], want) > 4 && (got[i] != 0 || want == 0 || !(math.Abs(want) < 0x1p-126)) {
				t.Errorf("%s(%g) = %g, want %g", name, x, got[i], want)
			}
		}
	}
}

// Each line is an op, a type, and cases of operands with their result.
const examples = `
copy float8e5m2: -0 = -0
where int64: true 1 2 = 1, false 1 2 = 2
add int8: 127 1 = -128
add int4: 7 1 = -8
add float16: 2048 1 = 2048, 2048 3 = 2052, 65504 16 = inf
sub uint8: 1 2 = 255
sub float32: inf inf = nan
mul int32: 65536 65537 = 65536
mul float64: -1 0 = -0
div int32: -7 2 = -3, 7 0 = 0, -2147483648 -1 = -2147483648
div float32: 1 -0 = -inf, 1 4 = 0.25
rem int64: -7 2 = -1, 7 0 = 0, -9223372036854775808 -1 = 0
rem float32: -7.5 2 = -1.5, 1 0 = nan, 3 inf = 3
mod int32: -7 2 = 1, 7 -2 = -1, -7 -2 = -1, 6 -2 = 0, 7 0 = 0
mod uint8: 200 7 = 4
mod float32: -7.5 2 = 0.5, -4 2 = 0, 4 -2 = -0
pow int32: 3 4 = 81, 0 0 = 1, 2 -1 = 0, -1 -3 = -1, -1 -2 = 1, 0 -1 = 0, 2 32 = 0
pow int64: 3 39 = 4052555153018976267
pow float32: -2 3 = -8, -2 0.5 = nan, 1 nan = 1, 0 -1 = inf
pow float64: 5e-324 0.5 = 2.2227587494850775e-162
min float32: 1 2 = 1, nan 1 = nan, 1 nan = nan, 0 -0 = 0
min bool: true false = false
max float32: 1 2 = 2, nan 1 = nan, 1 nan = nan, -0 0 = -0
max uint64: 18446744073709551615 1 = 18446744073709551615
neg int8: -128 = -128
abs int16: -3 = 3, -32768 = -32768
sign float32: -3 = -1, 0 = 0, 2 = 1, nan = nan
sign uint8: 200 = 1, 0 = 0
equal float32: 0 -0 = true, nan nan = false
not_equal float32: 1 1 = false, nan nan = true
less uint32: 1 4294967295 = true, 1 1 = false
less_equal float32: 1 1 = true, 2 1 = false, nan 1 = false
greater int8: 1 -1 = true, 1 1 = false
greater_equal float16: 1 1 = true, 1 2 = false, 1 nan = false
isnan bfloat16: nan = true, inf = false
isinf float32: -inf = true, nan = false, 3e38 = false
and uint8: 12 10 = 8
and bool: true false = false, true true = true
or uint8: 12 10 = 14
xor bool: true true = false, true false = true
not bool: true = false, false = true
not uint4: 1 = 14
shl uint8: 3 7 = 128, 1 8 = 0
shl int32: 1 -1 = 0
shr int32: -8 1 = -4, -8 32 = -1, 8 -1 = 0
shr uint32: 4294967295 31 = 1
atan2 float32: 1 1 = 0.7853982, -0 -0 = -3.1415927, 0 0 = 0, inf -inf = 2.3561945
relu float32: -2 = 0, 2 = 2, nan = nan
clip int32: 9 0 5 = 5, -9 0 5 = 0, 3 0 5 = 3, 3 5 1 = 1
leaky_relu float32: -2 0.25 = -0.5, 2 0.25 = 2
thresholded_relu float32: 1 1 = 0, 2 1 = 2
elu float32: -1 2 = -1.2642411, 3 2 = 3
celu float32: -2 2 = -1.2642411, 3 2 = 3
selu float32: -inf 2 3 = -6, 1 2 3 = 3
hard_sigmoid float32: 1 0.25 0.5 = 0.75, 9 0.25 0.5 = 1, -9 0.25 0.5 = 0
shrink float32: -3 2 1 = -2, 2 2 1 = 0, 3 2 1 = 2
shrink uint8: 1 2 1 = 0, 3 2 1 = 2
`

func TestRowsByExample(t *testing.T) {
	for line := range strings.SplitSeq(strings.TrimSpace(examples), "\n") {
		head, cases, _ := strings.Cut(line, ": ")
		name, typeName, _ := strings.Cut(head, " ")
		typ, _ := dtype.Named(typeName)
		for c := range strings.SplitSeq(cases, ", ") {
			operands, want, _ := strings.Cut(c, " = ")
			if got, err := apply(builtin[name], typ, strings.Fields(operands)...); got != want {
				t.Errorf("%s of %s is %s (%v), want %s", head, operands, got, err, want)
			}
		}
	}
}

func TestEveryRowIsTestedAndTakesItsDomain(t *testing.T) {
	for name, op := range builtin {
		if op.Converts() {
			continue
		}
		if mathRows[name] == nil && !strings.Contains(examples, "\n"+name+" ") {
			t.Errorf("%s has no example", name)
		}
		for typ := dtype.Float32; typ <= dtype.Int2; typ++ {
			if !op.accepts.contains(typ) || !scalars.contains(typ) {
				continue
			}
			operands := slices.Repeat([]string{"1"}, op.Arity())
			if op.selects() {
				operands[0] = "true"
			}
			if _, err := apply(op, typ, operands...); err != nil {
				t.Errorf("%s on %v: %v", name, typ, err)
			}
		}
	}
}

// The loops of common casts are Go's own conversions, and must agree with dtype's definition.
func TestCastsFollowDtype(t *testing.T) {
	values := []float64{0, 1, -1, 2.5, -7.9, 200, 70000, 1<<24 + 1, 3e9, -1e19, 1e300, inf}
	for from := dtype.Float32; from <= dtype.Int2; from++ {
		for to := dtype.Float32; to <= dtype.Int2; to++ {
			if !scalars.contains(from) || !scalars.contains(to) {
				continue
			}
			e, err := builtin["cast"].Typed([]dtype.Type{from}, to)
			if err != nil {
				t.Fatal(err)
			}
			src, dst := make([]byte, from.Size()), make([]byte, to.Size())
			for _, x := range values {
				from.Store(src, 0, from.FromFloat(x))
				Eval(e, dst, [][]byte{src})
				if got, want := to.Format(to.Load(dst, 0)), to.Format(to.Cast(from, from.Load(src, 0))); got != want {
					t.Errorf("%v %g as %v is %s, want %s", from, x, to, got, want)
				}
			}
		}
	}
}

func TestBitcastKeepsElementsValid(t *testing.T) {
	for _, c := range []struct {
		from, to   dtype.Type
		bits, want uint64
	}{
		{dtype.Float32, dtype.Int32, 0x7fa00001, 0x7fa00001},
		{dtype.Uint4, dtype.Int4, 0x9, 0xf9},
		{dtype.Int4, dtype.Float4E2M1, 0xf9, 0x9},
		{dtype.Uint8, dtype.Bool, 2, 1},
	} {
		e, err := builtin["bitcast"].Typed([]dtype.Type{c.from}, c.to)
		if err != nil {
			t.Fatal(err)
		}
		data := make([]byte, c.to.Size())
		c.from.Store(data, 0, c.bits)
		if Eval(e, data, [][]byte{data}); c.to.Load(data, 0) != c.want {
			t.Errorf("%v %#x as %v is %#x, want %#x", c.from, c.bits, c.to, c.to.Load(data, 0), c.want)
		}
	}
}
