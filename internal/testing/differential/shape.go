package differential

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/support/dtype"
)

// A size is what a dim is in each run. If they differ, the model knows it only by a name.
type size [Runs]int

func fixed(n int) size { return size{}.each(func(int, int) int { return n }) }

var one = fixed(1)

func (s size) each(f func(run, n int) int) size {
	for run, n := range s {
		s[run] = f(run, n)
	}
	return s
}

func (s size) plus(t size) size  { return s.each(func(run, n int) int { return n + t[run] }) }
func (s size) times(t size) size { return s.each(func(run, n int) int { return n * t[run] }) }
func (s size) least() int        { return slices.Min(s[:]) }
func (s size) most() int         { return slices.Max(s[:]) }
func (s size) varies() bool      { return s.least() != s.most() }

func (s size) String() string {
	if !s.varies() {
		return fmt.Sprint(s[0])
	}
	return "n_" + strings.ReplaceAll(strings.Trim(fmt.Sprint(s[:]), "[]"), " ", "_")
}

type shape []size

func (s shape) at(run int) []int {
	dims := make([]int, len(s))
	for axis, d := range s {
		dims[axis] = d[run]
	}
	return dims
}

func (s shape) count() size {
	n := one
	for _, d := range s {
		n = n.times(d)
	}
	return n
}

func (s shape) varies() bool { return slices.ContainsFunc(s, size.varies) }

// joint is the shape to which s and t broadcast, if they do.
func (s shape) joint(t shape) (shape, bool) {
	if len(s) < len(t) {
		s, t = t, s
	}
	joint := slices.Clone(s)
	for axis, d := range t {
		at := &joint[len(s)-len(t)+axis]
		for run, n := range d {
			if at[run] == 1 {
				at[run] = n
			} else if n != 1 && n != at[run] {
				return nil, false
			}
		}
	}
	return joint, true
}

// A tensor is a value of the graph that is being made.
type tensor struct {
	name  string
	elem  dtype.Type
	shape shape
	margin
}

func (x tensor) rank() int        { return len(x.shape) }
func (x tensor) label() string    { return x.name }
func (x tensor) anyShape() string { return fmt.Sprintf("%v[] %s", x.elem, x.name) }

func (x tensor) declaration() string {
	if x.rank() == 0 {
		return fmt.Sprintf("%v %s", x.elem, x.name)
	}
	return fmt.Sprintf("%v[%s] %s", x.elem, list(x.shape, size.String), x.name)
}

func (x tensor) shaped(dims ...size) tensor {
	x.shape = dims
	return x
}

func (x tensor) typed(elem dtype.Type) tensor {
	x.elem = elem
	return x
}

func (x tensor) within(m margin) tensor {
	x.margin = m
	return x
}
