package gosource

import (
	"fmt"
	"strconv"
	"strings"
)

// A function collects the lines of a Go function's body. gofmt indents them.
type function struct {
	scopes [][]line // the blocks that are open, outermost first
	taken  map[string]int
}

type line struct {
	text    string
	defines *variable
}

// A variable has a name that no other in its function has.
type variable struct {
	name  string
	depth int
	used  bool
}

func newFunction() function { return function{scopes: [][]line{nil}, taken: map[string]int{}} }

func (v *variable) String() string {
	v.used = true
	return v.name
}

func (f *function) depth() int { return len(f.scopes) - 1 }

func (f *function) printf(format string, args ...any) {
	f.scopes[f.depth()] = append(f.scopes[f.depth()], line{text: fmt.Sprintf(format, args...)})
}

// variable returns a new one, named by a prefix that ends in no digit and a count.
func (f *function) variable(prefix string, depth int) *variable {
	f.taken[prefix]++
	return &variable{name: prefix + strconv.Itoa(f.taken[prefix]-1), depth: depth}
}

func (f *function) define(prefix, value string) *variable {
	return f.declare(f.variable(prefix, f.depth()), value)
}

// declare gives v its value. If v is of an outer block, that is done just before the open one.
func (f *function) declare(v *variable, value string) *variable {
	f.scopes[v.depth] = append(f.scopes[v.depth], line{v.name + " := " + value, v})
	return v
}

// block writes head, and in braces what body writes.
func (f *function) block(head string, body func()) {
	inner := f.nested(body)
	f.printf("%s {\n%s}", head, inner)
}

// nested returns the text of what body writes in a block of its own.
func (f *function) nested(body func()) string {
	f.scopes = append(f.scopes, nil)
	body()
	return f.close()
}

func (f *function) close() string {
	var text strings.Builder
	for _, l := range f.scopes[f.depth()] {
		text.WriteString(l.text + "\n")
		if l.defines != nil && !l.defines.used {
			text.WriteString("_ = " + l.defines.name + "\n")
		}
	}
	f.scopes = f.scopes[:f.depth()]
	return text.String()
}

// call writes a call of name.
func call[T any](name string, args ...T) string { return name + "(" + list(args) + ")" }

func list[T any](items []T) string {
	return strings.Join(each(items, func(item T) string { return fmt.Sprint(item) }), ", ")
}

func each[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}
