package library

import (
	"cmp"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func init() { register(table{"MatchTokens": MatchTokens, "SplitTokens": SplitTokens}) }

// MatchTokens takes (texts, patterns, shortest, marked, padding), and adds to texts an axis with
// the tokens of each: the longest matches of the first pattern, then of the next in those, and so
// on. It drops those of fewer than shortest characters. If marked is not 0, STX and ETX surround
// the tokens of each text, unless no text has any.
func MatchTokens(env *Env, args []*value.Value) ([]*value.Value, error) {
	return tokenize(env, args, (*regexp.Regexp).FindAllString)
}

// SplitTokens is MatchTokens for patterns that match what lies between the tokens.
func SplitTokens(env *Env, args []*value.Value) ([]*value.Value, error) {
	return tokenize(env, args, (*regexp.Regexp).Split)
}

func tokenize(env *Env, args []*value.Value, pieces func(*regexp.Regexp, string, int) []string) ([]*value.Value, error) {
	number := Tensor(dtype.Int64, 0)
	if err := Expect(args, Tensor(dtype.String, AnyRank), Tensor(dtype.String, 1), number, number, Tensor(dtype.String, 0)); err != nil {
		return nil, err
	}
	if err := env.Reserve(args[0].Len(), 3*intBytes); err != nil {
		return nil, err
	}
	rows, shortest := slices.Collect(slices.Chunk(args[0].Strings, 1)), max(Integer(args[2]), 1)
	for _, text := range args[1].Strings {
		pattern, err := regexp.Compile(text)
		if err != nil {
			return nil, err
		}
		pattern.Longest()
		for i, row := range rows {
			var tokens []string
			for _, s := range row {
				found, err := findPieces(env, s, func(most int) []string { return pieces(pattern, s, most) })
				if err != nil {
					return nil, err
				}
				tokens = append(tokens, found...)
			}
			rows[i] = slices.DeleteFunc(tokens, func(s string) bool { return utf8.RuneCountInString(s) < shortest })
		}
	}
	width := 0
	for _, row := range rows {
		width = max(width, len(row))
	}
	if Integer(args[3]) != 0 && width > 0 {
		width += 2
		for i, row := range rows {
			rows[i] = slices.Concat([]string{"\x02"}, row, []string{"\x03"})
		}
	}
	out, err := env.Result(dtype.String, append(slices.Clone(args[0].Shape), width)...)
	if err != nil {
		return nil, err
	}
	for i, row := range rows {
		line := out.Strings[i*width:][:width]
		for j := copy(line, row); j < width; j++ {
			line[j] = args[4].Strings[0]
		}
	}
	return []*value.Value{out}, nil
}

// findPieces returns all that find can give of s. Package regexp allocates for each piece, and how
// many there are is known only afterwards, so a long text is searched with a growing limit.
func findPieces(env *Env, s string, find func(most int) []string) ([]string, error) {
	const searchBytes = 64 // for each piece
	most := min(len(s)+2, 1<<12)
	found := find(most)
	for len(found) == most {
		most *= 4
		if err := cmp.Or(env.Stopped(), env.Reserve(most, searchBytes)); err != nil {
			return nil, err
		}
		found = find(most)
	}
	return found, cmp.Or(env.Stopped(), env.Reserve(len(found), stringBytes))
}
