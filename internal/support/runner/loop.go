package runner

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

type loopState struct {
	in, out  []*value.Value // of one call to the body
	accounts []account      // by result
	stacked  []int64        // the bytes in each stack
}

func (l *Loop) run(f *Frame) error {
	s := l.Exchange.begin(f)
	if results := len(l.Exchange.Results); s.loop == nil {
		s.owned = value.Blanks(results)
		s.loop = &loopState{
			in: make([]*value.Value, len(s.args)-1), out: value.Blanks(1 + results),
			accounts: make([]account, results), stacked: make([]int64, len(l.Stacks)),
		}
		s.loop.in[0] = value.New(dtype.Int64)
	}
	return l.Exchange.end(f, s.owned, l.iterate(f, s.args, s.owned, f.enter(&s.frames[0], l.Body), s.loop))
}

func (l *Loop) iterate(f *Frame, args, results []*value.Value, body *Frame, s *loopState) error {
	carried, stacks := results[:l.Carried], results[l.Carried:]
	next, items := s.out[1:1+l.Carried], s.out[1+l.Carried:]
	for i, v := range carried {
		if err := f.assign(v, args[2+i], &s.accounts[i], byRunner, true); err != nil {
			return err
		}
	}
	for i, stack := range stacks {
		stack.Elem, stack.Shape = l.Exchange.Results[l.Carried+i].Type.Elem, f.shape(stack.Shape, l.Stacks[i])
		stack.Data, stack.Strings, s.stacked[i] = stack.Data[:0], stack.Strings[:0], 0
	}
	copy(s.in[1:], args[2:])
	limit := int64(binary.LittleEndian.Uint64(args[0].Data))
	for count, holds := int64(0), args[1]; count < limit && holds.Data[0] != 0; count, holds = count+1, s.out[0] {
		if f.client.Spend(0, f.stop) != nil || f.ctx.Err() != nil {
			return f.ctx.Err()
		}
		binary.LittleEndian.PutUint64(s.in[0].Data, uint64(count))
		copy(s.in[1:], carried)
		if err := body.run(s.in, s.out); err != nil {
			return err
		}
		for i := range carried {
			carried[i], next[i] = next[i], carried[i]
			if err := f.charge(&s.accounts[i], storedBytes(carried[i]), byRunner); err != nil {
				return err
			}
		}
		for i, stack := range stacks {
			s.stacked[i] += elementBytes(items[i])
			if err := f.charge(&s.accounts[l.Carried+i], s.stacked[i], byRunner); err != nil {
				return err
			}
			if err := f.push(stack, items[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// push adds an item to a stack of them.
func (r *Runner) push(stack, item *value.Value) error {
	if stack.Shape[0] == 0 {
		copy(stack.Shape[1:], item.Shape)
	} else if !slices.Equal(stack.Shape[1:], item.Shape) {
		return fmt.Errorf("iteration %d gives shape %v to stack on those of shape %v", stack.Shape[0], item.Shape, stack.Shape[1:])
	}
	if bytes := int64(len(stack.Data)) + int64(len(item.Data)); bytes > int64(cap(stack.Data)) {
		old, err := r.grow(r.host, stack, bytes, byRunner)
		if err != nil {
			return err
		}
		stack.Data = append(stack.Data[:0], old.Data...)
		r.host.Free(new(old))
	}
	stack.Shape[0]++
	stack.Data, stack.Strings = append(stack.Data, item.Data...), append(stack.Strings, item.Strings...)
	return nil
}
