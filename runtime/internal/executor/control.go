package executor

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// enter returns the frame of a subgraph, with the symbols that it takes from f.
func (f *frame) enter(child **frame, b *block) *frame {
	if *child == nil {
		*child = f.newFrame(b)
	}
	for _, symbol := range b.imports {
		(*child).set(symbol.to, f.dims[symbol.from])
	}
	return *child
}

type branch struct {
	blocks [2]*block // by the condition
	exchange
}

func (b *branch) run(f *frame) error {
	if err := f.fetchAll(b.args[:1]); err != nil {
		return err
	}
	s := b.begin(f)
	if s.owned == nil {
		s.owned = blanks(len(b.results))
	}
	taken := min(s.args[0].Data[0], 1)
	return b.end(f, s.owned, f.enter(&s.frames[taken], b.blocks[taken]).run(s.args[1:], s.owned))
}

type loop struct {
	carried int
	body    *block
	empty   [][]dim.Slot // the shape of each stack if the body never runs
	exchange
}

func (b *block) emptyStacks(stacks []*plan.Buffer) [][]dim.Slot {
	shapes := make([][]dim.Slot, len(stacks))
	for i, stack := range stacks {
		for axis, d := range stack.Type.Shape {
			if axis == 0 || slices.ContainsFunc(d.Symbols(), func(s dim.Expr) bool { return !b.knows(s) }) {
				d = dim.Expr{}
			}
			shapes[i] = append(shapes[i], b.slot(d))
		}
	}
	return shapes
}

func (l *loop) run(f *frame) error {
	if err := cmp.Or(f.fetchAll(l.args[:2]), f.sendAll(l.args[2+l.carried:])); err != nil {
		return err
	}
	s := l.begin(f)
	if s.owned == nil {
		s.owned, s.in, s.out = blanks(len(l.results)), blanks(len(l.args)-1), blanks(1+len(l.results))
		s.in[0] = value.New(dtype.Int64)
	}
	return l.end(f, s.owned, l.iterate(f, s))
}

func (l *loop) iterate(f *frame, s *state) error {
	body := f.enter(&s.frames[0], l.body)
	carried, stacks := s.owned[:l.carried], s.owned[l.carried:]
	next, items := s.out[1:1+l.carried], s.out[1+l.carried:]
	for i, v := range carried {
		if err := f.assign(v, s.args[2+i]); err != nil {
			return err
		}
	}
	for i, stack := range stacks {
		stack.Elem, stack.Shape = l.results[l.carried+i].Type.Elem, f.sizes(stack.Shape, l.empty[i])
		stack.Data, stack.Strings = stack.Data[:0], stack.Strings[:0]
	}
	copy(s.in[1:], s.args[2:])
	limit := int64(binary.LittleEndian.Uint64(s.args[0].Data))
	for count, holds := int64(0), s.args[1]; count < limit && holds.Data[0] != 0; count, holds = count+1, s.out[0] {
		if err := f.ctx.Err(); err != nil {
			return err
		}
		binary.LittleEndian.PutUint64(s.in[0].Data, uint64(count))
		copy(s.in[1:], carried)
		if err := body.run(s.in, s.out); err != nil {
			return err
		}
		if err := cmp.Or(f.downloadAll(s.out[:1]), f.downloadAll(items)); err != nil {
			return err
		}
		for i := range carried {
			carried[i], next[i] = next[i], carried[i]
		}
		for i, stack := range stacks {
			if err := f.push(stack, items[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// push adds an item to a stack of them.
func (x *Executor) push(stack, item *value.Value) error {
	if stack.Shape[0] == 0 {
		copy(stack.Shape[1:], item.Shape)
	} else if !slices.Equal(stack.Shape[1:], item.Shape) {
		return fmt.Errorf("iteration %d gives shape %v to stack on those of shape %v", stack.Shape[0], item.Shape, stack.Shape[1:])
	}
	stack.Shape[0]++
	return x.extend(stack, item)
}
