package gosource

import (
	"go/scanner"
	"go/token"
	"iter"
	"strconv"
	"strings"
	"unicode"
)

func capitalised(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

// longestName keeps a name from a model within reason.
const longestName = 64

// exported turns any text into letters and digits in Go's style: input_ids becomes InputIds. The
// result may be empty, or start with a digit.
func exported(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	name := strings.Join(each(words, capitalised), "")
	return name[:min(len(name), longestName)]
}

// fields holds the names that a struct has given out.
type fields map[string]bool

// name returns a new field's name for text, which starts with prefix if text would not do.
func (taken fields) name(text, prefix string) string {
	base := exported(text)
	if !token.IsExported(base) {
		base = prefix + base
	}
	name := base
	for n := len(taken); taken[name]; n++ {
		name = base + "_" + strconv.Itoa(n)
	}
	taken[name] = true
	return name
}

// identifiers yields those of Go code with the dot, if any, that comes before each.
func identifiers(code string) iter.Seq[string] {
	return func(yield func(string) bool) {
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile("", -1, len(code)), []byte(code), nil, 0)
		for previous := token.ILLEGAL; previous != token.EOF; {
			_, kind, text := s.Scan()
			if previous == token.PERIOD {
				text = "." + text
			}
			if kind == token.IDENT && !yield(text) {
				return
			}
			previous = kind
		}
	}
}

// commentWidth is where comments are wrapped.
const commentWidth = 100

// comment writes text, which may come from a model, as lines of a comment that start with prefix.
func comment(prefix, text string) string {
	var out strings.Builder
	width := 0
	for word := range strings.FieldsSeq(strings.ToValidUTF8(text, "?")) {
		if width == 0 || width+len(word) > commentWidth && word != "+build" {
			out.WriteString("\n//" + prefix)
			width = len(prefix) + 2
		} else {
			out.WriteByte(' ')
		}
		out.WriteString(strings.Map(printable, word))
		width += len(word) + 1
	}
	return strings.TrimPrefix(out.String(), "\n") + "\n"
}

func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return '?'
}

// quote writes a string literal, in back quotes where that spares escaping the double ones.
func quote(text string) string {
	if strings.Contains(text, `"`) && strconv.CanBackquote(text) && strings.Map(printable, text) == text {
		return "`" + text + "`"
	}
	return strconv.Quote(text)
}
