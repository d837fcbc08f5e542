// Package lex is the tokeniser behind the IR's text form.
//
// A Scanner keeps its first error and then acts as if the text had ended, so a parser needs to
// ask for the error only once, at the end.
package lex

import (
	"fmt"
	"strconv"
	"strings"
	"text/scanner"
)

// maxDepth keeps nested lists from exhausting the stack.
const maxDepth = 200

// Scanner reads Go-like tokens, and skips comments.
type Scanner struct {
	in    scanner.Scanner
	kind  rune
	text  string
	depth int
	err   error
}

// New returns a Scanner at the first token of text.
func New(text string) *Scanner {
	s := &Scanner{}
	s.in.Init(strings.NewReader(text))
	s.in.Mode = scanner.GoTokens &^ (scanner.ScanChars | scanner.ScanRawStrings)
	s.in.Error = func(_ *scanner.Scanner, message string) { s.Fail("%s", message) }
	s.Next()
	return s
}

// Err returns the first failure.
func (s *Scanner) Err() error { return s.err }

// Fail records an error at the current line.
func (s *Scanner) Fail(format string, args ...any) { s.FailAt(s.Line(), format, args...) }

// FailAt records an error at an earlier line.
func (s *Scanner) FailAt(line int, format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf("line %d: %w", line, fmt.Errorf(format, args...))
	}
}

// Line is the line of the next token.
func (s *Scanner) Line() int { return max(s.in.Line, 1) }

// Done reports whether the text has ended, or an error has ended it.
func (s *Scanner) Done() bool { return s.err != nil || s.kind == scanner.EOF }

// Next consumes a token and returns it.
func (s *Scanner) Next() string {
	text := s.text
	s.kind = s.in.Scan()
	s.text = s.in.TokenText()
	return text
}

// At reports whether token comes next.
func (s *Scanner) At(token string) bool { return !s.Done() && s.text == token }

// AtNumber reports whether a number comes next.
func (s *Scanner) AtNumber() bool {
	return !s.Done() && (s.kind == scanner.Int || s.kind == scanner.Float)
}

// AtString reports whether a quoted string comes next.
func (s *Scanner) AtString() bool { return !s.Done() && s.kind == scanner.String }

// Accept consumes token if it comes next.
func (s *Scanner) Accept(token string) bool {
	at := s.At(token)
	if at {
		s.Next()
	}
	return at
}

// Expect consumes token, which must come next.
func (s *Scanner) Expect(token string) {
	if !s.Accept(token) {
		s.unexpected(strconv.Quote(token))
	}
}

func (s *Scanner) unexpected(want string) {
	if s.kind == scanner.EOF {
		s.Fail("expected %s, but the text ends", want)
	}
	s.Fail("expected %s, found %q", want, s.text)
}

// Name consumes an identifier, a whole number or a quoted string, and returns its text.
func (s *Scanner) Name() string {
	switch s.kind {
	case scanner.Ident, scanner.Int:
		return s.Next()
	case scanner.String:
		if name, err := strconv.Unquote(s.text); err == nil {
			s.Next()
			return name
		}
	}
	s.unexpected("a name")
	return ""
}

// Magnitude consumes an integer whose sign has been read already.
func (s *Scanner) Magnitude(negative bool) int64 {
	text := s.text
	if negative {
		text = "-" + text
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		s.unexpected("a 64-bit integer")
	}
	s.Next()
	return n
}

// Int consumes an integer.
func (s *Scanner) Int() int64 { return s.Magnitude(s.Accept("-")) }

// List calls item for each entry between open and close. Commas between entries are optional.
func (s *Scanner) List(open, close string, item func()) {
	s.Expect(open)
	if s.depth++; s.depth > maxDepth {
		s.Fail("nesting is deeper than the limit of %d", maxDepth)
	}
	for !s.Done() && !s.At(close) {
		item()
		s.Accept(",")
	}
	s.depth--
	s.Expect(close)
}
