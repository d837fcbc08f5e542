package protocol

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/smelt/smelt/internal/support/dtype"
)

// ParseJSON reads a REST request: its JSON, and the binary tensors that follow that, which it
// keeps. The inputs may take limit bytes together.
func ParseJSON(text, binary []byte, limit int64) (*Request, error) {
	// Windows tools start a UTF-8 file with a byte order mark.
	p := jsonParser{scanner: scanner{text: strings.TrimPrefix(string(text), "\ufeff")}, binary: binary, allowance: allowance{limit: limit}}
	r, hasInputs := new(Request), false
	var undecided []int // the outputs that do not say whether they are binary
	p.object(func(key string) {
		switch key {
		case "id":
			r.ID = p.name()
		case "parameters":
			p.parameters(r)
		case "inputs":
			hasInputs = true
			p.array(func() { r.Inputs = within(&p.scanner, r.Inputs, p.input(), MaxTensors, "inputs") })
		case "outputs":
			p.array(func() {
				output, decided := p.output()
				if !decided {
					undecided = append(undecided, len(r.Outputs))
				}
				r.Outputs = within(&p.scanner, r.Outputs, output, MaxTensors, "outputs")
			})
		default:
			p.skip()
		}
	})
	switch p.end(); {
	case p.err != nil:
		return nil, p.err
	case !hasInputs:
		return nil, Invalidf(`the request has no "inputs"`)
	case len(p.binary) > 0:
		return nil, Invalidf("the body has %d bytes after the last binary input", len(p.binary))
	}
	for _, i := range undecided {
		r.Outputs[i].Binary = r.Binary
	}
	return r, nil
}

type jsonParser struct {
	scanner
	allowance
	binary []byte // what no input has taken yet
}

func within[T any](s *scanner, list []T, item T, limit int, what string) []T {
	list, err := appendWithin(list, item, limit, what)
	s.fail(err)
	return list
}

func (p *jsonParser) parameters(r *Request) {
	p.object(func(key string) {
		switch key {
		case "binary_data_output":
			r.Binary = p.boolean()
		case "timeout":
			timeout, err := microseconds(p.integer())
			r.Timeout = timeout
			p.fail(err)
		default:
			p.skip()
		}
	})
}

// tensorParameters reads those of an input or an output, of which only one means anything here.
func (p *jsonParser) tensorParameters(known string, read func()) {
	p.object(func(key string) {
		if p.fail(refuseParameter(key)); key == known {
			read()
		} else {
			p.skip()
		}
	})
}

func (p *jsonParser) output() (o Output, decided bool) {
	p.object(func(key string) {
		switch key {
		case "name":
			o.Name = p.name()
		case "parameters":
			p.tensorParameters("binary_data", func() { o.Binary, decided = p.boolean(), true })
		default:
			p.skip()
		}
	})
	return o, decided
}

func (p *jsonParser) input() Tensor {
	var (
		d                           declaration
		data                        scanner // the elements wait, since their type may come after them
		count                       int
		size                        int64
		hasShape, hasData, isBinary bool
	)
	p.object(func(key string) {
		switch key {
		case "name":
			d.name = p.name()
		case "datatype":
			d.datatype = p.name()
		case "shape":
			d.shape, hasShape = nil, true
			p.array(func() { d.shape = within(&p.scanner, d.shape, p.integer(), MaxRank, "dims in a shape") })
		case "parameters":
			p.tensorParameters("binary_data_size", func() { size, isBinary = p.integer(), true })
		case "data":
			data, hasData = p.scanner, true
			count = p.skip()
		default:
			p.skip()
		}
	})
	t, err := p.admit(d)
	switch {
	case p.err != nil || err != nil:
	case !hasShape:
		err = Invalidf(`input %q has no "shape"`, t.Name)
	case hasData == isBinary:
		err = Invalidf(`input %q must have either "data" or the parameter "binary_data_size"`, t.Name)
	case hasData:
		if err = t.allocate(count); err == nil {
			data.elements(t, 0)
			err = data.err
		}
	case size < 0 || size > int64(len(p.binary)):
		err = Invalidf("input %q has a binary_data_size of %d, but %d bytes are left for it after the JSON", t.Name, size, len(p.binary))
	default:
		err, p.binary = t.setRaw(p.binary[:size]), p.binary[size:]
	}
	p.fail(err)
	return t
}

// elements reads a value, flat or nested, into t from element i on. It returns the next i.
func (s *scanner) elements(t Tensor, i int) int {
	if s.peek() != '[' {
		if err := s.element(t, i); err != nil {
			s.fail(Invalidf("element %d of input %q: %v", i, t.Name, err))
		}
		return i + 1
	}
	start := i
	s.array(func() { i = s.elements(t, i) })
	if !isBlock(t.Shape, start, i-start) {
		s.fail(Invalidf("input %q has an array of %d elements from element %d on, which does not fit its shape %v", t.Name, i-start, start, t.Shape))
	}
	return i
}

// isBlock reports whether count elements from start on are all of some last axes of shape.
func isBlock(shape []int, start, count int) bool {
	n := 1
	for axis := len(shape) - 1; axis >= 0 && n != count; axis-- {
		n *= shape[axis]
	}
	return n == count && start%max(n, 1) == 0
}

func (s *scanner) element(t Tensor, i int) error {
	var text string
	switch c := s.peek(); {
	case c == '"' && t.Elem == dtype.String:
		t.Strings[i] = s.string()
		return nil
	case c == '{' || t.Elem == dtype.String:
		return fmt.Errorf("it is not a value of type %s", Datatype(t.Elem))
	case c != '"':
		text = s.word()
	default:
		// Strict JSON can spell what is not finite only as a string.
		if text = s.string(); text != "NaN" && strings.TrimPrefix(text, "-") != "Infinity" {
			return fmt.Errorf("the string %.40q is not a value of type %s", text, Datatype(t.Elem))
		}
	}
	bits, ok := parseNumber(t.Elem, text)
	if !ok {
		return fmt.Errorf("%.40s is not a value of type %s", text, Datatype(t.Elem))
	}
	t.Elem.Store(t.Data, i, bits)
	return nil
}

// parseNumber also takes 3.0 and 3e2 as integers, since some languages write all numbers so.
func parseNumber(elem dtype.Type, text string) (uint64, bool) {
	if len(text) > MaxName {
		return 0, false
	}
	bits, err := elem.Parse(text)
	if err != nil && elem.IsInt() {
		if x, bad := strconv.ParseFloat(text, 64); bad == nil && x == math.Trunc(x) && math.Abs(x) < 1<<53 {
			bits, err = elem.Parse(strconv.FormatInt(int64(x), 10))
		}
	}
	return bits, err == nil
}
