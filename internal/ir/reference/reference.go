// Package reference evaluates a graph op by op, in the simplest code that will do. It is the
// oracle for every other target, and what folds constants.
//
// Row-major values come in and go out, and layouts are ignored. Floats are combined in float64
// and rounded once. It shares no index arithmetic with the lowering that it checks.
package reference

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/library"
	"github.com/smelt/smelt/internal/support/library/catalog"
	"github.com/smelt/smelt/internal/support/value"
)

// Options adjust a run. The zero value will do.
type Options struct {
	Calls    func(name string) (library.Func, bool) // by default catalog.Lookup
	MaxBytes int64                                  // of any one tensor; by default DefaultMaxBytes

	// Watch shows the results of some nodes to a function each, which may replace them or end the run.
	Watch map[*graph.Node]func(results []*value.Value) error
}

// DefaultMaxBytes is 8 GiB where an int can hold that.
const DefaultMaxBytes = min(8<<30, math.MaxInt)

// Run evaluates g. It leaves inputs as they are, and the results share memory with nothing.
func Run(ctx context.Context, g *graph.Graph, inputs []*value.Value, options Options) (outputs []*value.Value, err error) {
	defer graph.Catch(&err)
	if len(inputs) != len(g.Inputs) {
		return nil, fmt.Errorf("the model takes %d inputs, but got %d", len(g.Inputs), len(inputs))
	}
	s := newScope(ctx, options)
	s.model = g
	s.arrive(graph.Types(g.Inputs), inputs, func(i int) string {
		if g.InputNames == nil {
			return fmt.Sprintf("input %d", i)
		}
		return fmt.Sprintf("input %q", g.InputNames[i])
	})
	for _, v := range s.run(g, inputs) {
		outputs = append(outputs, v.Clone())
	}
	return outputs, nil
}

// Apply evaluates one node that mentions no symbols. The results may share memory with operands.
func Apply(n *graph.Node, operands []*value.Value, options Options) (results []*value.Value, err error) {
	defer graph.Catch(&err)
	s := newScope(context.Background(), options)
	defer blame(n)
	return s.denseAll(s.node(n, wholeAll(operands))), nil
}

// scope is the state of one run of one graph. Its methods panic with a graph.Failure.
type scope struct {
	ctx context.Context
	Options
	symbols map[dim.Expr]int64
	model   *graph.Graph // whose inputs a message names
}

func newScope(ctx context.Context, options Options) *scope {
	if options.Calls == nil {
		options.Calls = catalog.Lookup
	}
	options.MaxBytes = cmp.Or(options.MaxBytes, DefaultMaxBytes)
	return &scope{ctx, options, map[dim.Expr]int64{}, &graph.Graph{}}
}

func check(err error) {
	if err != nil {
		panic(graph.Failure{Err: err})
	}
}

// blame, when deferred, puts the name of n before a failure.
func blame(n *graph.Node) {
	switch r := recover().(type) {
	case nil:
	case graph.Failure:
		graph.Failf("%s: %w", n.Label(), r.Err)
	default:
		panic(r)
	}
}

// run evaluates a graph whose inputs have arrived, and drops each value after its last use.
func (s *scope) run(g *graph.Graph, inputs []*value.Value) []*value.Value {
	arrays, uses := map[*graph.Value]array{}, g.Uses()
	take := func(values []*graph.Value) []array {
		taken := make([]array, len(values))
		for i, v := range values {
			taken[i] = arrays[v]
			if uses[v]--; uses[v] == 0 {
				delete(arrays, v)
			}
		}
		return taken
	}
	for i, v := range g.Inputs {
		arrays[v] = whole(inputs[i])
	}
	for _, n := range g.Nodes {
		check(s.ctx.Err())
		func() {
			if _, blamesWithin := n.Op.(graph.Fused); !blamesWithin {
				defer blame(n)
			}
			results := s.node(n, take(n.In))
			if watch := s.Watch[n]; watch != nil {
				values := s.denseAll(results)
				check(watch(values))
				results = wholeAll(values)
			}
			for i, a := range results {
				arrays[n.Out[i]] = a
			}
		}()
	}
	outputs := make([]*value.Value, len(g.Outputs))
	for i, a := range take(g.Outputs) {
		func() {
			if n := g.Outputs[i].Def; n != nil {
				defer blame(n)
			}
			outputs[i] = s.dense(a)
		}()
	}
	return outputs
}

func (s *scope) node(n *graph.Node, in []array) []array {
	if op, ok := n.Op.(graph.Fused); ok {
		return wholeAll(s.run(op.Body, s.denseAll(in)))
	}
	for _, c := range n.Constraints {
		if s.eval(c.Violation) != 0 {
			check(s.explain(c))
		}
	}
	if definition, ok := graph.Define(n); ok {
		return wholeAll(s.run(definition, s.denseAll(in)))
	}
	switch op := n.Op.(type) {
	case graph.Require:
		return nil
	case graph.Let:
		s.symbols[op.Symbol] = s.eval(op.Value)
		return nil
	case graph.Bind:
		for i, x := range value.Elems[int64](s.dense(in[0])) {
			s.symbols[op.Symbols[i]] = x
		}
		return nil
	case graph.If:
		return s.declared(n, s.branch(op, s.denseAll(in)))
	case graph.Loop:
		return s.declared(n, s.loop(op, s.denseAll(in)))
	case graph.Call:
		return s.declared(n, s.call(op, s.denseAll(in)))
	}
	return []array{s.tensor(n, s.shape(n.Out[0].Shape), in)}
}

// tensor evaluates an op that gives one tensor, of the given shape.
func (s *scope) tensor(n *graph.Node, shape []int, in []array) array {
	switch op := n.Op.(type) {
	case graph.Const:
		return whole(op.Value)
	case graph.Dims:
		return whole(value.Of(s.evalAll(op.Values), shape...))
	case graph.Iota:
		return s.iota(shape[0])
	case graph.Pointwise:
		return s.pointwise(op, n.Out[0].Elem, in)
	case graph.Store:
		return in[0]
	case graph.Reshape:
		return whole(s.dense(in[0])).reshaped(shape)
	case graph.Transpose:
		return in[0].transposed(op.Perm)
	case graph.Broadcast:
		return in[0].broadcast(shape)
	case graph.Slice:
		return in[0].sliced(op.Axis, int(s.eval(op.Start)), int(s.eval(op.Step)), shape[op.Axis])
	case graph.Window:
		return in[0].windows(op, shape[op.Axis], shape[len(shape)-1])
	case graph.Pad:
		return s.pad(in[0], in[1], s.evalAll(op.Before), shape)
	case graph.Concat:
		return s.concat(in, op.Axis, shape)
	case graph.Unpack:
		return s.unpack(in[0], shape)
	case graph.Gather:
		return s.gather(op, in[0], in[1:])
	case graph.Scatter:
		if op.By == "" {
			return s.scatter(op, in[0], in[1], in[2:])
		}
	}
	return s.arithmetic(n, shape, in)
}
