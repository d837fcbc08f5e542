package standalone

import (
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// Holds is the value of a scalar bool.
func Holds(condition *value.Value) bool { return condition.Data[0] != 0 }

// LoopState holds the values of a loop. Its body reads Count and Carried, and writes Yields: the
// condition, the next carried values, and an item for each of Stacks.
type LoopState struct {
	Count                   *value.Value
	Carried, Yields, Stacks []*value.Value

	runner      *Runner
	label       string
	spare       []*value.Value // the yields of the turn before, which are being read
	turn, limit int64
	going       bool
}

// Loop starts loop n, which makes so many stacks.
func (r *Runner) Loop(n int, label string, stacks int, limit, condition *value.Value, carried ...*value.Value) *LoopState {
	kept := numbered(&r.loops, n)
	if yields := 1 + len(carried) + stacks; *kept == nil {
		*kept = &LoopState{
			Count: value.New(dtype.Int64), Yields: newValues(yields), Stacks: newValues(stacks),
			runner: r, label: label, spare: newValues(yields),
		}
	}
	l := *kept
	l.turn, l.limit, l.going = 0, View[int64](limit.Data)[0], Holds(condition)
	l.Carried = append(l.Carried[:0], carried...)
	if !l.going || l.limit <= 0 {
		// They are then the results, and outlive the memory that they came in.
		for i, v := range carried {
			r.Assign(l.spare[1+i], v)
			l.Carried[i] = l.spare[1+i]
		}
	}
	return l
}

// Empty gives a stack the type that it has if the loop never runs.
func (l *LoopState) Empty(stack int, elem dtype.Type, shape ...int64) {
	s := l.Stacks[stack]
	AsTensor(s, s.Data, elem, shape...).Strings = s.Strings[:0]
}

// Next takes the yields of the last turn, and reports whether there is to be another.
func (l *LoopState) Next() bool {
	if l.runner.poll(); l.turn > 0 {
		l.going = Holds(l.Yields[0])
		copy(l.Carried, l.Yields[1:])
		for i, item := range l.Yields[1+len(l.Carried):] {
			l.push(l.Stacks[i], item)
		}
		l.Yields, l.spare = l.spare, l.Yields
	}
	View[int64](l.Count.Data)[0] = l.turn
	l.turn++
	return l.going && l.turn <= l.limit
}

func (l *LoopState) push(stack, item *value.Value) {
	if stack.Shape[0] == 0 {
		copy(stack.Shape[1:], item.Shape)
	} else if !slices.Equal(stack.Shape[1:], item.Shape) {
		failf("%s: a scanned value has shape %v, but had %v before", l.label, item.Shape, stack.Shape[1:])
	}
	const stringSize = 16
	if limit := l.runner.engine.maxBytes; int64(len(stack.Data)+len(item.Data)+stringSize*len(stack.Strings)) > limit {
		failf("%s: a scanned value grows beyond the limit of %d bytes", l.label, limit)
	}
	stack.Shape[0]++
	stack.Data, stack.Strings = append(stack.Data, item.Data...), append(stack.Strings, item.Strings...)
}
