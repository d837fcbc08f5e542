package library

import (
	"fmt"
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
	out, tails, size := args[0].Clone(), args[1].Strings, 0
	if !slices.Equal(out.Shape, args[1].Shape) {
		return nil, fmt.Errorf("it cannot join strings of the shapes %v and %v", out.Shape, args[1].Shape)
	}
	for i, tail := range tails {
		size += len(out.Strings[i]) + len(tail)
	}
	if uint(size) > MaxBytes {
		return nil, fmt.Errorf("the joined strings are too large: the limit is %d bytes", MaxBytes)
	}
	for i, tail := range tails {
		out.Strings[i] += tail
	}
	return []*value.Value{out}, nil
}

// SplitStrings takes (strings, delimiter, most). It cuts each string at most that often, or with no
// limit if that is negative. It gives the parts along a new axis, padded with "", and their counts.
// An empty delimiter stands for any run of white space.
func SplitStrings(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(dtype.String, AnyRank), Tensor(dtype.String, 0), Tensor(dtype.Int64, 0)); err != nil {
		return nil, err
	}
	x, delimiter, most := args[0], args[1].Strings[0], Integer(args[2])
	all, counts, width := make([][]string, x.Len()), make([]int64, x.Len()), 0
	for i, s := range x.Strings {
		all[i] = cut(s, delimiter, most)
		counts[i], width = int64(len(all[i])), max(width, len(all[i]))
	}
	out, err := env.Result(dtype.String, append(slices.Clone(x.Shape), width)...)
	if err != nil {
		return nil, err
	}
	for i, parts := range all {
		copy(out.Strings[i*width:], parts)
	}
	return []*value.Value{out, value.Of(counts, slices.Clone(x.Shape)...)}, nil
}

func cut(s, delimiter string, most int) (parts []string) {
	if most < 0 || most > len(s) {
		most = len(s)
	}
	if delimiter != "" {
		return strings.SplitN(s, delimiter, most+1)
	}
	for {
		if s = strings.TrimLeftFunc(s, unicode.IsSpace); s == "" {
			return parts
		}
		end := strings.IndexFunc(s, unicode.IsSpace)
		if end < 0 || len(parts) == most {
			return append(parts, s)
		}
		parts, s = append(parts, s[:end]), s[end:]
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
	stop := make(map[string]bool, args[1].Len())
	for _, word := range args[1].Strings {
		stop[fold(word)] = true
	}
	var kept []string
	for _, s := range args[0].Strings {
		if !stop[fold(s)] {
			kept = append(kept, change(s))
		}
	}
	if kept == nil {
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
	matches := make([]bool, args[0].Len())
	for i, s := range args[0].Strings {
		span := pattern.FindStringIndex(s)
		matches[i] = span != nil && span[1]-span[0] == len(s)
	}
	return []*value.Value{value.Of(matches, slices.Clone(args[0].Shape)...)}, nil
}
