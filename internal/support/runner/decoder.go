package runner

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/value"
)

// A decoder is the part of a stream that knows what exporters call a language model's inputs. It counts
// the tokens, and makes the inputs that follow from that count.
type decoder struct {
	tokens, mask, positions, slots, branch int // ports, or -1

	position     int         // how many tokens the caches hold
	seen         value.Value // the attention mask over those, if the model takes one
	batch, added int         // the shape of the tokens of the run in progress

	made struct{ mask, positions, slots, branch value.Value }
}

// TokensOf returns the port from which a decoder takes its tokens, [batch, length, ...], or -1.
func TokensOf(inputs []Port) int {
	i := portNamed(inputs, "decoder_input_ids", "input_ids", "tokens", "inputs_embeds")
	if i < 0 || len(inputs[i].Dims) < 2 {
		return -1
	}
	return i
}

// NewDecoder returns a stream that links each input "past..." to the output "present..." of the same ending.
func (e *Engine) NewDecoder(inputs, outputs []Port) (*Stream, error) {
	links := map[string]string{}
	for _, port := range inputs {
		if ending, ok := strings.CutPrefix(port.Name, "past"); ok {
			if i := portNamed(outputs, "present"+ending, "present"+strings.TrimPrefix(ending, "_key_values")); i >= 0 {
				links[port.Name] = outputs[i].Name
			}
		}
	}
	d := &decoder{tokens: TokensOf(inputs), mask: portNamed(inputs, "decoder_attention_mask"), positions: portNamed(inputs, "position_ids"),
		slots: portNamed(inputs, "cache_position"), branch: portNamed(inputs, "use_cache_branch")}
	if len(links) == 0 {
		return nil, fault.Errorf(fault.ErrInput, `the model has no input "past..." with an output "present...": export it with a KV cache, or name the links to NewStream`)
	} else if d.tokens < 0 {
		return nil, fault.Errorf(fault.ErrInput, `the model has no input "input_ids" of shape [batch, length]: name the links to NewStream`)
	} else if d.mask < 0 && inputs[d.tokens].Name != "decoder_input_ids" { // beside those, it would be the encoder's
		d.mask = portNamed(inputs, "attention_mask")
	}
	// An input of an unusual type is left to the caller.
	usual := func(port *int, leastRank, mostRank int) {
		if *port >= 0 {
			t := &inputs[*port].Type
			if t.Kind != value.Tensor || t.AnyRank || t.Elem == dtype.String || len(t.Shape) < leastRank || len(t.Shape) > mostRank || len(t.Shape) == 3 && t.Shape[0] < 0 {
				*port = -1
			}
		}
	}
	usual(&d.mask, 2, 2)
	usual(&d.positions, 1, 3)
	usual(&d.slots, 1, 1)
	usual(&d.branch, 0, 1)

	s, err := e.NewStream(inputs, outputs, links)
	if err != nil {
		return nil, err
	}
	for _, l := range s.Links {
		name := inputs[l.Input].Name
		l.ofEncoder = strings.Contains(name, "encoder") || strings.Contains(name, "cross")
	}
	s.decoder = d
	return s, nil
}

// Makes reports whether s has a value for an input that is left out.
func (s *Stream) Makes(input int) bool {
	if d := s.decoder; d != nil && (input == d.mask || input == d.positions || input == d.slots || input == d.branch) {
		return true
	}
	return slices.ContainsFunc(s.Links, func(l *Link) bool { return l.Input == input })
}

func (d *decoder) fork() *decoder {
	return &decoder{tokens: d.tokens, mask: d.mask, positions: d.positions, slots: d.slots, branch: d.branch, position: d.position, seen: *d.seen.Clone()}
}

// resume takes the count of tokens from a cache that the caller gives, if that is laid out as usual:
// [..., tokens, head size], with a free length. An attention mask that is given too has the last word.
func (d *decoder) resume(l *Link, port *Port) {
	axis := len(port.Dims) - 2
	l.timeAxes = 0
	if !l.ofEncoder && axis > 0 && port.Type.Shape[axis] < 0 && (port.Ties == nil || port.Ties[axis].Size == 0) {
		l.timeAxes, d.position = 1<<axis, l.Kept.Shape[axis]
		d.seen.Shape = d.seen.Shape[:0]
	}
}

// feed makes the inputs that are left out.
func (d *decoder) feed(s *Stream, inputs []*value.Value) error {
	for _, port := range [...]int{d.tokens, d.mask} {
		if port >= 0 && inputs[port] != nil {
			if err := s.inputs[port].Check(inputs[port]); err != nil {
				return err
			}
		}
	}
	tokens := inputs[d.tokens]
	if tokens == nil {
		return fault.Input(s.inputs[d.tokens].Name, "is missing; it must be %s", s.inputs[d.tokens].Type.Text)
	}
	d.batch, d.added = tokens.Shape[0], tokens.Shape[1]
	if int64(d.batch)*int64(d.position+d.added) > s.limit/8 {
		return fault.Errorf(fault.ErrLimit, "%d sequences of %d tokens are past the memory limit", d.batch, d.position+d.added)
	}
	if d.mask >= 0 {
		if err := d.feedMask(s, inputs); err != nil {
			return err
		}
	}
	if d.positions >= 0 && inputs[d.positions] == nil {
		inputs[d.positions] = d.count(&d.made.positions, &s.inputs[d.positions].Type, d.mask >= 0)
	}
	if d.slots >= 0 && inputs[d.slots] == nil {
		inputs[d.slots] = d.count(&d.made.slots, &s.inputs[d.slots].Type, false)
	}
	if d.branch >= 0 && inputs[d.branch] == nil {
		t, v := &s.inputs[d.branch].Type, &d.made.branch
		resize(v, t.Elem, []int{1}[:len(t.Shape)]...)
		t.Elem.Store(v.Data, 0, t.Elem.FromInt(int64(min(d.position, 1))))
		inputs[d.branch] = v
	}
	return nil
}

// feedMask leaves the run's attention mask in d.made: the caller's, or the last one with ones after it.
func (d *decoder) feedMask(s *Stream, inputs []*value.Value) error {
	port, given, mask := &s.inputs[d.mask], inputs[d.mask], &d.made.mask
	elem := port.Type.Elem
	if given != nil {
		if given.Where == value.OnDevice {
			return fault.Input(port.Name, "is on the GPU, but a decoder reads it on the host")
		} else if given.Shape[0] != d.batch || given.Shape[1] < d.added {
			return fault.Input(port.Name, "has shape %v, which does not cover %d sequences of %d new tokens", given.Shape, d.batch, d.added)
		}
		resize(mask, elem, given.Shape...)
		copy(mask.Data, given.Data)
		return nil
	}
	kept, total := 0, d.position+d.added
	if d.position > 0 && len(d.seen.Shape) > 0 {
		if kept = d.position; d.seen.Shape[0] != d.batch {
			return fault.Input(s.inputs[d.tokens].Name, "has %d sequences, but the stream has %d: reset it first", d.batch, d.seen.Shape[0])
		}
	}
	resize(mask, elem, d.batch, total)
	for row := range d.batch {
		if kept > 0 {
			copy(mask.Data[row*total*elem.Size():], d.seen.Data[row*d.seen.Shape[1]*elem.Size():][:kept*elem.Size()])
		}
		for i := kept; i < total; i++ {
			elem.Store(mask.Data, row*total+i, elem.FromInt(1))
		}
	}
	inputs[d.mask] = mask
	return nil
}

// count fills v with the position of each new token. By the mask, padding does not count. A third
// axis, which comes first, is for rotary embeddings with several sections.
func (d *decoder) count(v *value.Value, t *value.Type, byMask bool) *value.Value {
	resize(v, t.Elem, []int{int(t.Shape[0]), d.batch, d.added}[3-len(t.Shape):]...)
	mask := &d.made.mask
	for row := range v.Len() / max(d.added, 1) {
		position, first := d.position, 0
		if byMask = byMask && d.batch > 0; byMask {
			start := row % d.batch * mask.Shape[1]
			position, first = 0, start+mask.Shape[1]-d.added
			for i := start; i < first; i++ {
				position += int(min(mask.Elem.Load(mask.Data, i), 1))
			}
		}
		for i := range d.added {
			t.Elem.Store(v.Data, row*d.added+i, t.Elem.FromInt(int64(position)))
			if !byMask || mask.Elem.Load(mask.Data, first+i) != 0 {
				position++
			}
		}
	}
	return v
}

// resize makes v a tensor of undefined elements, in the memory that it has.
func resize(v *value.Value, elem dtype.Type, shape ...int) {
	v.Elem, v.Shape = elem, append(v.Shape[:0], shape...)
	bytes := v.Len() * elem.Size()
	v.Data = slices.Grow(v.Data[:0], bytes)[:bytes]
}

// advance counts the tokens of a run that has succeeded, before the links take its outputs.
func (d *decoder) advance(links []*Link, outputs []*value.Value) {
	if d.position += d.added; d.mask >= 0 {
		d.seen, d.made.mask = d.made.mask, d.seen
		d.position = d.seen.Shape[1]
	}
	for _, l := range links {
		before, after, grown := l.Kept.Shape, outputs[l.Output].Shape, uint64(0)
		for axis := range min(len(before), len(after)) {
			if after[axis] == d.position && before[axis] == d.position-d.added {
				grown |= 1 << axis
			}
		}
		if l.timeAxes &= grown; l.empty {
			l.timeAxes = grown
		}
	}
}

// Position is how many tokens a decoder's caches hold. It is 0 for any other stream.
func (s *Stream) Position() int {
	if s.decoder == nil || s.reset.Load() {
		return 0
	}
	return s.decoder.position
}

// Rewind cuts a decoder's caches back to their first tokens. If it fails, they are as they were.
func (s *Stream) Rewind(position int) error {
	switch now := s.Position(); {
	case s.decoder == nil:
		return fault.Errorf(fault.ErrInput, "only a stream from NewDecoder counts positions: fork this one to come back to a state")
	case position < 0 || position > now:
		return fault.Errorf(fault.ErrInput, "the stream is at position %d, and cannot be rewound to %d", now, position)
	case position == 0:
		s.Reset()
		return nil
	case position == now:
		return nil
	}
	caches := make([]*value.Value, len(s.Links))
	for i, l := range s.Links {
		if l.ofEncoder {
			continue
		} else if bits.OnesCount64(l.timeAxes) != 1 {
			return fault.Input(s.inputs[l.Input].Name, "does not have a row for each token, so it cannot be rewound: fork the stream to come back to a state")
		}
		if caches[i] = l.Kept; !l.Damaged && l.Spacing.Capacity > 0 && l.timeAxes == 1<<l.Spacing.Axis {
			continue // only its length changes, wherever it lies
		}
		var err error
		if caches[i], err = s.onHost(l); err != nil {
			return err
		}
	}
	for i, v := range caches {
		if v == nil {
			continue
		}
		l := s.Links[i]
		axis := bits.TrailingZeros64(l.timeAxes)
		if l.Kept = v; l.Spacing.Axis != axis {
			l.Space(Spacing{})
		}
		dense := Spacing{Axis: axis, Capacity: v.Shape[axis]}
		if v.Shape[axis] = position; l.Spacing.Capacity == 0 {
			l.Kept = respaced(v, dense, Spacing{})
		} else if v.Where != value.OnDevice {
			v.Data = v.Data[:v.Len()*v.Elem.Size()]
		}
	}
	s.decoder.position = position
	return nil
}
