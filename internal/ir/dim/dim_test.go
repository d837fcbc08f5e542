package dim

import (
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ir/lex"
)

func parse(t *testing.T, text string) Expr {
	t.Helper()
	s := lex.New(text)
	e := Parse(s)
	if s.Err() != nil || !s.Done() {
		t.Fatalf("%s does not parse: %v", text, s.Err())
	}
	return e
}

func TestNormalForm(t *testing.T) {
	for text, want := range map[string]string{
		"b*a*2+1-a*b":                        "a*b+1",
		"a-a":                                "0",
		"div(12*a*b, 4*b)":                   "3*a",
		"div(a*a-1, a+1)":                    "a-1",
		"div(4*a+3, 2)":                      "2*a+1",
		"div(div(a+1, 2)+1, 2)":              "div(a+3, 4)",
		"div(-7, 2)":                         "-4",
		"div(a, 0)":                          "0",
		"min(a, 9223372036854775807)":        "a",
		"max(a, 0)":                          "a",
		"max(0, $k)":                         "max($k, 0)",
		"min(min(a, 512), a)":                "min(a, 512)",
		"broadcast(b, a)":                    "broadcast(a, b)",
		"broadcast(broadcast(a, b), a)":      "broadcast(a, b)",
		"broadcast(a, 3)":                    "3",
		"broadcast(min(a, 512), a)":          "a",
		"4611686018427387904*a*2":            "overflow(0, 0)",
		"9223372036854775807+1-1":            "overflow(0, 0)",
		"div(-9223372036854775808, -1)":      "overflow(0, 0)",
		"0*overflow(0, 0)":                   "overflow(0, 0)",
		"broadcast(3, overflow(0, 0))":       "overflow(0, 0)",
		`"batch size"-9223372036854775808*a`: `-9223372036854775808*a+"batch size"`,
	} {
		if got := parse(t, text); got != parse(t, want) {
			t.Errorf("%s is %v, want %s", text, got, want)
		}
	}
}

func TestParseErrors(t *testing.T) {
	for text, want := range map[string]string{
		"a+":      "expected a name, but the text ends",
		"f(a, b)": `"f" with 2 arguments is not a function of dims`,
		"min(a)":  `"min" with 1 arguments is not a function of dims`,
		"1.5":     "expected a 64-bit integer",
	} {
		s := lex.New(text)
		if Parse(s); s.Err() == nil || !strings.Contains(s.Err().Error(), want) {
			t.Errorf("%s gives %v, want %s", text, s.Err(), want)
		}
	}
}

func TestSymbolsOfOneNameDifferByKind(t *testing.T) {
	symbols := []Expr{Size("n"), Int("n"), Index("n"), Size("$n"), Size("n+1"), Size("1")}
	var total Expr
	for _, s := range symbols {
		total = total.Add(s)
	}
	if got := total.Symbols(); len(got) != len(symbols) {
		t.Errorf("%v has the symbols %v", total, got)
	}
}

func TestInterningSurvivesCollection(t *testing.T) {
	kept := Min(Size("kept"), Const(3))
	runtime.GC()
	if again := Min(Size("kept"), Const(3)); again != kept || !slices.Equal(kept.Symbols(), []Expr{Size("kept")}) {
		t.Errorf("%v and %v differ", kept, again)
	}
}

// A short file can ask for a product of sums that has 2^40 terms.
func TestHugePolynomialsOverflow(t *testing.T) {
	product := One
	for i := range 40 {
		product = product.Mul(Size(strings.Repeat("a", i+1)).Plus(1))
	}
	if product != Overflow {
		t.Errorf("the product has %d terms", len(product.Terms()))
	}
	// So can a quotient of sums: a^64 / (a-b-c-...) is a long series before it proves inexact.
	divisor := Size("z")
	for _, name := range "abcdefgh" {
		divisor = divisor.Sub(Size(string(name)))
	}
	if _, exact := Product(slices.Repeat([]Expr{Size("z")}, 64)...).DivExactly(divisor); exact {
		t.Error("the quotient is exact")
	}
}

func TestTableReportsOverflow(t *testing.T) {
	k := Int("k")
	for _, c := range []struct {
		text     string
		fits, no int64
	}{
		{"$k+1", math.MaxInt64 - 1, math.MaxInt64},
		{"$k-1", math.MinInt64 + 1, math.MinInt64},
		{"-$k", math.MinInt64 + 1, math.MinInt64},
		{"$k*$k", 3037000499, 3037000500},
		{"min($k*$k, 5)", -3037000499, 1 << 32},
		{"div(-9223372036854775808, $k)", 1, -1},
	} {
		e := parse(t, c.text)
		if _, err := e.Eval(map[Expr]int64{k: c.fits}); err != nil {
			t.Errorf("%v at %d: %v", e, c.fits, err)
		}
		if n, err := e.Eval(map[Expr]int64{k: c.no}); !errors.Is(err, ErrOverflow) {
			t.Errorf("%v at %d is %d, %v", e, c.no, n, err)
		}
	}
	if _, err := Overflow.Eval(nil); !errors.Is(err, ErrOverflow) {
		t.Errorf("Overflow gives %v", err)
	}
	if _, err := k.Eval(nil); err == nil || !strings.Contains(err.Error(), "$k") {
		t.Errorf("a symbol without a value gives %v", err)
	}
}

func TestTableSharesPartsAndEvaluatesInStages(t *testing.T) {
	var table Table
	a := table.Slot(Size("a"))
	table.Define(Size("half"), parse(t, "div(a, 2)"))
	stage := table.Len()
	if table.Slot(parse(t, "div(a, 2)")) != table.Slot(Size("half")) || table.Len() != stage {
		t.Error("an expression has two slots")
	}
	k, result := table.Slot(Int("k")), table.Slot(parse(t, "half*$k+1"))
	values := make([]int64, table.Len())
	var err error
	allocations := testing.AllocsPerRun(1, func() {
		values[a] = 9
		err = table.Eval(values, 0, stage)
		values[k] = -3
		err = errors.Join(err, table.Eval(values, stage, table.Len()))
	})
	if err != nil || values[result] != -11 || allocations != 0 {
		t.Errorf("got %d and %v, with %v allocations", values[result], err, allocations)
	}
}
