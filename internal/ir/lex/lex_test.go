package lex

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func TestTokens(t *testing.T) {
	var got []string
	for s := New("%a1 = f(-2.5e-3, \"x y\") // gone\n/* too */ 'é"); !s.Done(); {
		got = append(got, s.Next())
	}
	if want := []string{"%", "a1", "=", "f", "(", "-", "2.5e-3", ",", `"x y"`, ")", "'", "é"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLists(t *testing.T) {
	s := New(`(a 12, "b\n)",) [-9223372036854775808, 7]`)
	var names []string
	var numbers []int64
	s.List("(", ")", func() { names = append(names, s.Name()) })
	s.List("[", "]", func() { numbers = append(numbers, s.Int()) })
	if s.Err() != nil || !s.Done() || !slices.Equal(names, []string{"a", "12", "b\n)"}) || !slices.Equal(numbers, []int64{math.MinInt64, 7}) {
		t.Errorf("got %q, %d and %v", names, numbers, s.Err())
	}
}

func TestFirstErrorEndsTheText(t *testing.T) {
	for text, want := range map[string]string{
		"":                        `line 1: expected "(", but the text ends`,
		"(1\n(2)":                 `line 2: expected ")", but the text ends`,
		"(\n\n1.5 x)":             `line 3: expected a 64-bit integer, found "1.5"`,
		"(9223372036854775808)":   `line 1: expected a 64-bit integer, found "9223372036854775808"`,
		"(\"open":                 "line 1: literal not terminated",
		"(\xff)":                  "line 1: invalid UTF-8 encoding",
		strings.Repeat("(", 9999): "line 1: nesting is deeper than the limit of 200",
	} {
		s := New(text)
		var item func()
		item = func() {
			if s.At("(") {
				s.List("(", ")", item)
			} else {
				s.Int()
			}
		}
		s.List("(", ")", item)
		if s.Err() == nil || s.Err().Error() != want || !s.Done() || s.At("(") || s.AtNumber() || s.AtString() {
			t.Errorf("%.20q gives %v, want %s", text, s.Err(), want)
		}
	}
}
