package library

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func init() {
	register(table{"JoinStrings": JoinStrings, "SplitStrings": SplitStrings, "NormalizeStrings": NormalizeStrings, "MatchStrings": MatchStrings})
}

// JoinStrings takes two tensors of one shape, and puts each string of the second after the first's.
func JoinStrings(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(dtype.String, AnyRank), Tensor(dtype.String, AnyRank)); err != nil {
		return nil, err
	}
	heads, tails := args[0].Strings, args[1].Strings
	if !slices.Equal(args[0].Shape, args[1].Shape) {
		return nil, fmt.Errorf("it cannot join strings of the shapes %v and %v", args[0].Shape, args[1].Shape)
	}
	var size int64
	for i, tail := range tails {
		size = min(size+int64(len(heads[i]))+int64(len(tail)), 1<<62)
	}
	if err := env.Reserve(int(min(size, math.MaxInt)), 1); err != nil {
		return nil, err
	}
	out, err := env.Result(dtype.String, args[0].Shape...)
	if err != nil {
		return nil, err
	}
	return []*value.Value{out}, eachString(env, heads, func(i int, head string) error {
		out.Strings[i] = head + tails[i]
		return nil
	})
}

// SplitStrings takes (strings, delimiter, most). It cuts each string at most that often, or with no
// limit if that is negative. It gives the parts along a new axis, padded with "", and their counts.
// An empty delimiter stands for any run of white space.
func SplitStrings(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(dtype.String, AnyRank), Tensor(dtype.String, 0), Tensor(dtype.Int64, 0)); err != nil {
		return nil, err
	}
	x, delimiter, most := args[0], args[1].Strings[0], Integer(args[2])
	counted, err := env.Result(dtype.Int64, x.Shape...)
	if err != nil {
		return nil, err
	}
	counts, width := value.Elems[int64](counted), 0
	if err := eachString(env, x.Strings, func(i int, s string) error {
		cut(s, delimiter, most, func(string) { counts[i]++ })
		return nil
	}); err != nil {
		return nil, err
	}
	for _, count := range counts {
		width = max(width, int(count))
	}
	out, err := env.Result(dtype.String, append(slices.Clone(x.Shape), width)...)
	if err != nil {
		return nil, err
	}
	return []*value.Value{out, counted}, eachString(env, x.Strings, func(i int, s string) error {
		parts := out.Strings[i*width:][:0]
		cut(s, delimiter, most, func(part string) { parts = append(parts, part) })
		return nil
	})
}

// cut gives each part of s to take.
func cut(s, delimiter string, most int, take func(part string)) {
	for cuts := 0; ; cuts++ {
		var end int
		if delimiter != "" {
			end = strings.Index(s, delimiter)
		} else if s = strings.TrimLeftFunc(s, unicode.IsSpace); s == "" {
			return
		} else {
			end = strings.IndexFunc(s, unicode.IsSpace)
		}
		if end < 0 || cuts == most {
			take(s)
			return
		}
		take(s[:end])
		s = s[end+len(delimiter):]
	}
}

// NormalizeStrings takes (strings, stopwords, caseSensitive, change). It drops the stopwords from a
// vector, and changes the rest to "LOWER" or "UPPER" case. If none are left, it gives one empty string.
func NormalizeStrings(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(dtype.String, 1), Tensor(dtype.String, 1), Tensor(dtype.Bool, 0), Tensor(dtype.String, 0)); err != nil {
		return nil, err
	}
	same := func(s string) string { return s }
	fold, change := strings.ToLower, same
	if args[2].Data[0] != 0 {
		fold = same
	}
	switch args[3].Strings[0] {
	case "LOWER":
		change = strings.ToLower
	case "UPPER":
		change = strings.ToUpper
	}
	const mapEntry = 3 * stringBytes
	if err := cmp.Or(env.Reserve(args[0].Len(), stringBytes), env.Reserve(args[1].Len(), mapEntry)); err != nil {
		return nil, err
	}
	stop := make(map[string]bool, args[1].Len())
	for _, word := range args[1].Strings {
		if err := env.Reserve(len(word), 1); err != nil {
			return nil, err
		}
		stop[fold(word)] = true
	}
	kept := make([]string, 0, args[0].Len())
	for _, s := range args[0].Strings {
		if err := cmp.Or(env.Stopped(), env.Reserve(len(s), 1)); err != nil {
			return nil, err
		}
		if !stop[fold(s)] {
			kept = append(kept, change(s))
		}
	}
	if len(kept) == 0 {
		kept = []string{""}
	}
	return []*value.Value{{Elem: dtype.String, Shape: []int{len(kept)}, Strings: kept}}, nil
}

// MatchStrings takes (strings, pattern), and tells which of them the RE2 pattern matches in full.
func MatchStrings(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(dtype.String, AnyRank), Tensor(dtype.String, 0)); err != nil {
		return nil, err
	}
	pattern, err := regexp.Compile(args[1].Strings[0])
	if err != nil {
		return nil, err
	}
	pattern.Longest()
	out, err := env.Result(dtype.Bool, args[0].Shape...)
	if err != nil {
		return nil, err
	}
	return []*value.Value{out}, eachString(env, args[0].Strings, func(i int, s string) error {
		span := pattern.FindStringIndex(s)
		out.Data[i] = uint8(oneIf(span != nil && span[1]-span[0] == len(s)))
		return nil
	})
}
