package protocol

import (
	"encoding/json"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A scanner reads JSON, and also the words NaN and Infinity, which Python and Triton's clients
// write. It keeps its first error, after which the text reads as ended.
type scanner struct {
	text      string
	at, depth int
	err       error
}

func (s *scanner) fail(err error) {
	if s.err == nil && err != nil {
		s.err, s.at = err, len(s.text)
	}
}

func (s *scanner) expected(what string) {
	if s.at == len(s.text) {
		s.fail(Invalidf("the JSON ends at byte %d, where %s should be", s.at, what))
	} else {
		s.fail(Invalidf("the JSON has %.16q at byte %d, where %s should be", s.text[s.at:], s.at, what))
	}
}

// peek skips white space, and returns the next byte or else 0.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

func (s *scanner) end() {
	if s.peek(); s.at < len(s.text) {
		s.expected("its end")
	}
}

func (s *scanner) list(open, closing byte, what string, item func()) {
	if !s.take(open) {
		s.expected(what)
		return
	}
	if s.depth++; s.depth > MaxNesting {
		s.fail(Invalidf("the JSON is nested more than %d deep", MaxNesting))
	}
	for first := true; s.err == nil && !s.take(closing); first = false {
		if first || s.take(',') {
			item()
		} else {
			s.expected("a comma or " + string(closing))
		}
	}
	s.depth--
}

func (s *scanner) array(item func()) { s.list('[', ']', "an array", item) }

// object calls field to read the value of each key, unless that is null.
func (s *scanner) object(field func(key string)) {
	s.list('{', '}', "an object", func() {
		if key := s.string(); !s.take(':') {
			s.expected("a colon")
		} else if s.peek() == 'n' {
			s.word()
		} else {
			field(key)
		}
	})
}

func (s *scanner) string() string {
	if !s.take('"') {
		s.expected("a string")
		return ""
	}
	start, plain := s.at, true
	for ; s.at < len(s.text) && s.text[s.at] != '"'; s.at++ {
		if c := s.text[s.at]; c == '\\' || c < ' ' {
			s.at, plain = min(s.at+1, len(s.text)-1), false
		}
	}
	text := s.text[start:s.at]
	switch {
	case !s.take('"'):
		s.expected("the end of a string")
	case !utf8.ValidString(text):
		s.fail(Invalidf("the string at byte %d of the JSON is not UTF-8", start-1))
	case !plain:
		var unescaped string
		if err := json.Unmarshal([]byte(s.text[start-1:s.at]), &unescaped); err != nil {
			s.fail(Invalidf("the string at byte %d of the JSON has an %v", start-1, err))
		}
		return unescaped
	}
	return text
}

func (s *scanner) name() string {
	name := s.string()
	s.fail(checkName(name))
	return name
}

// word reads a number or a literal.
func (s *scanner) word() string {
	s.peek()
	rest := s.text[s.at:]
	n := numberLength(rest)
	if n == 0 {
		for _, literal := range [...]string{"true", "false", "null", "NaN", "Infinity", "-Infinity"} {
			if strings.HasPrefix(rest, literal) {
				n = len(literal)
			}
		}
	}
	if s.at += n; n == 0 {
		s.expected("a value")
	}
	return rest[:n]
}

// numberLength returns the length of the JSON number that text starts with, or 0.
func numberLength(text string) int {
	n := 0
	next := func(a, b byte) bool {
		ok := n < len(text) && (text[n] == a || text[n] == b)
		if ok {
			n++
		}
		return ok
	}
	digits := func() bool {
		start := n
		for n < len(text) && '0' <= text[n] && text[n] <= '9' {
			n++
		}
		return n > start
	}
	next('-', '-')
	if !next('0', '0') && !digits() || next('.', '.') && !digits() {
		return 0
	}
	if next('e', 'E') {
		if next('+', '-'); !digits() {
			return 0
		}
	}
	return n
}

// parsed reads a word that parse must accept.
func parsed[T any](s *scanner, what string, parse func(string) (T, error)) T {
	s.peek()
	start := s.at
	x, err := parse(s.word())
	if err != nil && s.err == nil {
		s.at = start
		s.expected(what)
	}
	return x
}

func (s *scanner) integer() int64 {
	return parsed(s, "an integer", func(word string) (int64, error) { return strconv.ParseInt(word, 10, 64) })
}

func (s *scanner) boolean() bool { return parsed(s, "true or false", strconv.ParseBool) }

// skip passes over a value, and returns how many values it holds that are not arrays.
func (s *scanner) skip() (count int) {
	switch s.peek() {
	case '[':
		s.array(func() { count += s.skip() })
		return count
	case '{':
		s.object(func(string) { s.skip() })
	case '"':
		s.string()
	default:
		s.word()
	}
	return 1
}
