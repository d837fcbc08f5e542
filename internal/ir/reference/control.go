package reference

import (
	"fmt"
	"maps"
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/library"
	"github.com/smelt/smelt/internal/support/value"
)

// enter runs a subgraph. The symbols that it binds are its own.
func (s *scope) enter(g *graph.Graph, inputs []*value.Value) []*value.Value {
	check(s.ctx.Err())
	inner := &scope{s.ctx, s.Options, maps.Clone(s.symbols), s.model}
	inner.arrive(graph.Types(g.Inputs), inputs, func(i int) string { return fmt.Sprintf("value %d of its subgraph", i) })
	return inner.run(g, inputs)
}

func holds(condition *value.Value) bool { return condition.Data[0] != 0 }

func (s *scope) branch(op graph.If, in []*value.Value) []*value.Value {
	if holds(in[0]) {
		return s.enter(op.Then, in[1:])
	}
	return s.enter(op.Else, in[1:])
}

func (s *scope) loop(op graph.Loop, in []*value.Value) []*value.Value {
	limit, condition := value.Elems[int64](in[0])[0], in[1]
	carried, captured := in[2:2+op.Carried], in[2+op.Carried:]
	var stacks []*value.Value
	for _, t := range op.Results[op.Carried:] {
		stacks = append(stacks, s.emptyStack(t))
	}
	for count := int64(0); count < limit && holds(condition); count++ {
		out := s.enter(op.Body, slices.Concat([]*value.Value{value.Of([]int64{count})}, carried, captured))
		condition, carried = out[0], out[1:1+op.Carried]
		for i, item := range out[1+op.Carried:] {
			s.push(stacks[i], item)
		}
	}
	return slices.Concat(carried, stacks)
}

// emptyStack is what a loop that never runs has scanned. A dim that only the body could tell is 0.
func (s *scope) emptyStack(t graph.Type) *value.Value {
	stack := &value.Value{Elem: t.Elem, Shape: make([]int, t.Rank())}
	for axis := 1; axis < t.Rank(); axis++ {
		n, _ := t.Shape[axis].Eval(s.symbols)
		stack.Shape[axis] = int(n)
	}
	return stack
}

func (s *scope) push(stack, item *value.Value) {
	if stack.Shape[0] == 0 {
		copy(stack.Shape[1:], item.Shape)
	} else if !slices.Equal(stack.Shape[1:], item.Shape) {
		graph.Failf("a scanned value has shape %v, but had %v before", item.Shape, stack.Shape[1:])
	}
	stack.Shape[0]++
	s.afford(stack.Elem, stack.Shape)
	stack.Data, stack.Strings = append(stack.Data, item.Data...), append(stack.Strings, item.Strings...)
}

func (s *scope) call(op graph.Call, in []*value.Value) []*value.Value {
	if op.Deferred != nil {
		g, err := op.Deferred.Graph(s.ctx, in)
		check(err)
		return newScope(s.ctx, s.Options).enter(g, in)
	}
	f, ok := s.Calls(op.Name)
	if !ok {
		graph.Failf("there is no function %q", op.Name)
	}
	results, err := func() (results []*value.Value, err error) {
		defer func() {
			if r := recover(); r != nil {
				err = fmt.Errorf("the function %q failed: %v", op.Name, r)
			}
		}()
		return (&library.Env{Stop: s.ctx.Done(), Afford: s.affordCall}).Call(f, in...)
	}()
	check(s.ctx.Err())
	check(err)
	return results
}

func (s *scope) affordCall(bytes int64) error {
	if bytes > s.MaxBytes {
		return fault.Errorf(fault.ErrLimit, "the call needs %d bytes, which is too large: the limit is %d", bytes, s.MaxBytes)
	}
	return nil
}
