package feed

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// mostElements bounds what is made up for one model: a GiB of float32.
const mostElements = 1 << 28

// AddRandom makes up the values that are missing, the same ones each time. Dims have the sizes asked
// for, or else those that dims of the same name have in values. It returns the sizes that it had to guess.
func (values Values) AddRandom(ports []specialise.Port, asked map[string]int) (guessed map[string]int, err error) {
	s, guessed, err := chooseSizes(ports, values, asked)
	if err != nil {
		return nil, err
	}
	m := maker{sizes: s, room: mostElements}
	for _, port := range values.Missing(ports) {
		m.name, m.random = port.Name, rand.New(rand.NewChaCha8(sha256.Sum256([]byte(port.Name))))
		if values[port.Name], err = m.value(port.Type); err != nil {
			return nil, fmt.Errorf("cannot make up input %q: %w", port.Name, err)
		}
	}
	return guessed, nil
}

type maker struct {
	sizes
	room   int // in elements
	name   string
	random *rand.Rand
}

func (m *maker) value(t graph.Type) (*value.Value, error) {
	switch t.Kind {
	case value.Map:
		return &value.Value{Kind: t.Kind, Items: []*value.Value{value.New(t.Elem, 1), value.New(t.Item.Elem, 1)}}, nil
	case value.Sequence, value.Optional:
		item, err := m.value(*t.Item)
		return &value.Value{Kind: t.Kind, Items: []*value.Value{item}}, err
	}
	shape := make([]int, len(t.Shape))
	for axis, d := range t.Shape {
		size, _ := d.Eval(m.of)
		if shape[axis] = int(size); d == graph.AnySize {
			shape[axis] = 1
		}
	}
	n, err := value.Count(shape)
	if m.room -= n; err != nil || m.room < 0 {
		return nil, fmt.Errorf("with its shape %v the inputs have over %d elements", shape, mostElements)
	}
	v := value.New(t.Elem, shape...)
	for i := range v.Strings {
		v.Strings[i] = fmt.Sprint("word", m.random.IntN(10))
	}
	if t.Elem.IsNumber() || t.Elem == dtype.Bool {
		element := m.elements(v)
		for i := range n {
			t.Elem.Store(v.Data, i, t.Elem.FromFloat(element(i)))
		}
	}
	return v, nil
}

// elements picks values that keep a model on its usual path: nothing is masked or out of range.
func (m *maker) elements(v *value.Value) func(i int) float64 {
	all := func(x int64) func(int) float64 { return func(int) float64 { return float64(x) } }
	below := func(n int) func(int) float64 { return func(int) float64 { return float64(m.random.IntN(n)) } }
	rank := len(v.Shape)
	switch {
	case isMask(m.name), v.Elem.IsFloat() && v.Len() == 1: // such as a scale or a speed
		return all(1)
	case v.Elem.IsFloat():
		return func(int) float64 { return m.random.Float64() }
	case v.Elem == dtype.Bool && isPast(m.name):
		return all(min(m.past, 1))
	case v.Elem == dtype.Bool || v.Elem.Bits() < 8:
		return below(2)
	case isPosition(m.name) && rank > 0:
		return func(i int) float64 { return float64(m.past) + float64(i%v.Shape[rank-1]) }
	case isSegment(m.name):
		return all(0)
	case isLength(m.name):
		return all(cmp.Or(m.length, usualLength))
	case isRate(m.name):
		return all(usualRate)
	case v.Elem.Bits() == 8: // pixels
		return below(int(v.Elem.MaxFinite()) + 1)
	case rank >= 2: // tokens, of a vocabulary that may be just an alphabet
		return below(26)
	}
	return below(2)
}
