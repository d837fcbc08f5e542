// Package fold finds out what a value holds before any run: its elements if it depends only on
// constants, and else expressions over symbols if it is a small tensor of sizes.
//
// Nothing is evaluated until it is asked for, and nothing twice. The graph may still be growing.
package fold

import (
	"cmp"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/reference"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/library"
	"github.com/smelt/smelt/internal/support/value"
)

// DefaultMaxBytes holds a float32 mask of 2048 by 2048.
const DefaultMaxBytes = 16 << 20

// Folder remembers what it has found. The zero value is ready for use.
type Folder struct {
	MaxBytes int64                                  // of a tensor that it computes; by default DefaultMaxBytes
	Budget   int64                                  // in bytes, for all of them beyond what constants earn; by default four times MaxBytes
	Calls    func(name string) (library.Func, bool) // as in reference.Options

	facts map[*graph.Value]fact
	made  map[*value.Value]bool // a constant that it computed itself earns nothing
	spent int64                 // the bytes that it has computed, less those that the graph's constants have earned
}

// All that is folded stays in memory. So that this grows no faster than the model, each byte of a
// constant pays for this many. Tensors of sizes are folded even when nothing is left.
const earnings = 8

// fact is what is known of a value. The zero value is nothing.
type fact struct {
	constant *value.Value
	symbolic []dim.Expr // in row-major order, if some of them are not constants
}

func (k fact) isKnown() bool { return k.constant != nil || k.symbolic != nil }

// Constant returns the elements of v, which the caller must not change. A node that would fail has
// none: its error waits for a run that reaches it. Nor has a loop, which might not end.
func (f *Folder) Constant(v *graph.Value) (*value.Value, bool) {
	k := f.fact(v)
	return k.constant, k.constant != nil
}

// Symbolic returns the elements of a tensor of integers or bools (as 0 and 1) in row-major order,
// if it has at most MaxSymbolic. The caller must not change them.
func (f *Folder) Symbolic(v *graph.Value) ([]dim.Expr, bool) {
	if !isSmall(v.Type) {
		return nil, false
	}
	return f.fact(v).exprs()
}

// Assume says what an input holds, before anything that depends on it is asked for.
func (f *Folder) Assume(input *graph.Value, holds *value.Value) {
	f.fact(input)
	f.facts[input] = fact{constant: holds}
}

// fact visits the operands before each node with a stack of its own, since chains can be long.
func (f *Folder) fact(v *graph.Value) fact {
	if f.facts == nil {
		f.facts, f.made = map[*graph.Value]fact{}, map[*value.Value]bool{}
	}
	type visit struct {
		*graph.Value
		next int // the first operand that is not yet known
	}
	for stack := []visit{{v, 0}}; len(stack) > 0; {
		top := &stack[len(stack)-1]
		_, done := f.facts[top.Value]
		switch n := top.Def; {
		case done:
		case n == nil || top.next == 0 && !f.mayFold(n):
			f.facts[top.Value] = fact{}
		case top.next == len(n.In):
			f.evaluate(n)
		default:
			if k, done := f.facts[n.In[top.next]]; !done {
				stack = append(stack, visit{n.In[top.next], 0})
			} else if k.isKnown() {
				top.next++
			} else {
				f.facts[top.Value] = fact{}
			}
			continue
		}
		stack = stack[:len(stack)-1]
	}
	return f.facts[v]
}

// mayFold rules out what it can before any operand is evaluated.
func (f *Folder) mayFold(n *graph.Node) bool {
	switch op := n.Op.(type) {
	case graph.Const:
		return true
	case graph.Call:
		return !op.Impure
	case graph.If, graph.Loop:
		return false
	}
	return !slices.ContainsFunc(n.Out, func(v *graph.Value) bool {
		_, static := v.Static()
		bytes, _ := v.Bytes().Const()
		return !static || bytes > f.maxBytes()
	})
}

func (f *Folder) maxBytes() int64 { return cmp.Or(f.MaxBytes, DefaultMaxBytes) }

// evaluate finds the results of a node whose operands are all known.
func (f *Folder) evaluate(n *graph.Node) {
	for _, v := range n.Out {
		f.facts[v] = fact{}
	}
	constants := make([]*value.Value, len(n.In))
	for i, v := range n.In {
		constants[i] = f.facts[v].constant
	}
	if _, isDims := n.Op.(graph.Dims); isDims || slices.Contains(constants, nil) {
		f.facts[n.Out[0]] = factOf(n.Out[0].Type, f.symbolic(n, f.Symbolic))
		return
	}
	if op, ok := n.Op.(graph.Const); ok {
		if !f.made[op.Value] {
			f.spent -= earnings * int64(len(op.Value.Data))
		}
	} else if f.spent > cmp.Or(f.Budget, 4*min(f.maxBytes(), 1<<56)) && slices.ContainsFunc(n.Out, func(v *graph.Value) bool { return v.Len().Estimate() > MaxSymbolic }) {
		return
	}
	// Sums are taken in elements up to eight times as wide.
	results, err := reference.Apply(n, constants, reference.Options{Calls: f.Calls, MaxBytes: 8 * min(f.maxBytes(), 1<<56)})
	if err == nil {
		for i, v := range n.Out {
			if f.facts[v] = (fact{constant: results[i]}); !graph.Is[graph.Const](v) {
				f.spent, f.made[results[i]] = f.spent+int64(len(results[i].Data)), true
			}
		}
	}
}

func factOf(t graph.Type, es []dim.Expr) fact {
	if es == nil {
		return fact{}
	}
	shape, _ := t.Static()
	v := value.New(t.Elem, shape...)
	for i, e := range es {
		n, ok := e.Const()
		if !ok {
			return fact{symbolic: es}
		}
		t.Elem.Store(v.Data, i, t.Elem.FromInt(n))
	}
	return fact{constant: v}
}

func (k fact) exprs() ([]dim.Expr, bool) {
	v := k.constant
	if v == nil {
		return k.symbolic, k.symbolic != nil
	}
	es := make([]dim.Expr, v.Len())
	for i := range es {
		n := v.Elem.Int(v.Elem.Load(v.Data, i))
		if n < 0 && v.Elem == dtype.Uint64 {
			return nil, false
		}
		es[i] = dim.Const(n)
	}
	return es, true
}
