package importer

import (
	"fmt"
	"iter"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// An aspect is a part of a value that can decide structure.
type aspect uint8

const (
	itsRank aspect = iota
	oneSize
	axisList // its elements, which are axes
	contents // its elements
)

// undecided abandons an op that asks for what only a run can tell.
type undecided struct {
	about aspect
	value *graph.Value
	size  dim.Expr
}

// Error is seen only if an op asks about something that none of its operands decides.
func (u *undecided) Error() string {
	return "its structure depends on a value that is none of its operands"
}

// A question is an undecided, traced to the operand whose rank, size or contents would settle it.
type question struct {
	about   aspect
	operand int
	axis    int // of oneSize
}

// question traces u back to one of operands.
func (im *importer) question(u *undecided, operands []*graph.Value) (q question, found bool) {
	if u.about == itsRank {
		i := slices.Index(operands, u.value)
		return question{about: itsRank, operand: i}, i >= 0
	}
	values, dims, seen := []*graph.Value{u.value}, []dim.Expr{u.size}, map[any]bool{(*graph.Value)(nil): true}
	for len(values)+len(dims) > 0 {
		for ; len(values) > 0; values = values[1:] {
			v := values[0]
			if seen[v] {
				continue
			}
			seen[v] = true
			if _, isConstant := im.folder.Constant(v); isConstant {
				continue
			}
			if i := slices.Index(operands, v); i >= 0 {
				if axis := slices.IndexFunc(v.Shape, func(d dim.Expr) bool { return d.Terms() != nil }); axis >= 0 {
					return question{oneSize, i, axis}, true
				}
				if u.about == axisList {
					return question{about: axisList, operand: i}, true
				}
				return question{about: contents, operand: i}, true
			}
			if v.Def != nil {
				values = append(values, v.Def.In...)
				v.Def.Mentions(func(d dim.Expr) { dims = append(dims, d) })
			}
		}
		for ; len(dims) > 0; dims = dims[1:] {
			if q, found := sizeQuestion(dims[0], operands); found {
				return q, true
			}
			for _, symbol := range dims[0].Symbols() {
				if s := im.sources[symbol]; !seen[symbol] {
					seen[symbol], values, dims = true, append(values, s.values...), append(dims, s.dims...)
				}
			}
		}
	}
	return question{}, false
}

// sizeQuestion finds the dim of an operand that is d, or else one that shares a symbol with it.
func sizeQuestion(d dim.Expr, operands []*graph.Value) (q question, found bool) {
	for i, v := range operands {
		for axis := 0; v != nil && axis < v.Rank() && d.Terms() != nil; axis++ {
			if v.Shape[axis] == d {
				return question{oneSize, i, axis}, true
			} else if !found && ShareSymbol(v.Shape[axis], d) {
				q, found = question{oneSize, i, axis}, true
			}
		}
	}
	return q, found
}

// ShareSymbol reports whether any symbol occurs in both a and b.
func ShareSymbol(a, b dim.Expr) bool { return slices.ContainsFunc(a.Symbols(), b.Uses) }

// An answer is what a question may turn out to be: a rank, a size or the elements of the operand.
type answer struct {
	number   int64 // the rank, the size, or the only element
	ranked   graph.Type
	elements *value.Value
}

// Where ranks are not known, a few guesses show what types of elements a node gives.
const mostGuessedRank = 5

// answers lists what q may turn out to be. If that is not complete, they are guesses.
func (im *importer) answers(q question, operands []*graph.Value) (answers iter.Seq[answer], complete bool) {
	v, list := operands[q.operand], []answer(nil)
	switch q.about {
	case itsRank:
		types, highest := im.possible[v], im.options.MaxRank
		// Every rank of one operand can be tried, but not of several together.
		if complete = types != nil || !slices.ContainsFunc(operands, func(other *graph.Value) bool {
			return other != nil && other != v && other.AnyRank && im.possible[other] == nil
		}); !complete {
			highest = mostGuessedRank
		}
		for rank := 0; im.possible[v] == nil && rank <= highest; rank++ {
			types = append(types, graph.Tensor(v.Elem, slices.Repeat([]dim.Expr{graph.AnySize}, rank)...))
		}
		list = convert(types, func(t graph.Type) answer { return answer{number: int64(t.Rank()), ranked: t} })
	case oneSize:
		sizes := im.possibleSizes(v.Shape[q.axis])
		if complete = sizes != nil; !complete {
			sizes = convert(append(Span(1, 2*im.options.MaxRank+1), 0), func(size int) int64 { return int64(size) })
		}
		list = convert(sizes, func(size int64) answer { return answer{number: size} })
	case axisList:
		shape, _ := v.Static()
		count, rank := (&value.Value{Shape: shape}).Len(), 0
		for _, operand := range operands {
			if operand != nil {
				rank = max(rank, operand.Rank())
			}
		}
		// Unsqueeze counts in its result, which has more axes than any operand.
		if rank += count; count > 1 {
			return func(yield func(answer) bool) {
				subsets(nil, count, rank, func(axes []int) bool { return yield(holding(v, axes...)) })
			}, false
		}
		for axis := -rank; axis < rank; axis++ {
			list = append(list, holding(v, axis))
		}
		complete = true
	case contents:
		list = []answer{holding(v, 1), holding(v, 0), holding(v, 2)}
	}
	return slices.Values(list), complete
}

// holding returns the answer that v holds numbers, repeated as often as it takes to fill it.
func holding(v *graph.Value, numbers ...int) answer {
	shape, _ := v.Static()
	elements := value.New(v.Elem, shape...)
	for i := 0; v.IsPlain() && i < elements.Len(); i++ {
		v.Elem.Store(elements.Data, i, v.Elem.FromInt(int64(numbers[i%len(numbers)])))
	}
	return answer{number: int64(numbers[0]), elements: elements}
}

// subsets yields each way to extend chosen to count rising numbers below limit, until yield says no.
func subsets(chosen []int, count, limit int, yield func([]int) bool) bool {
	if len(chosen) == count {
		return yield(chosen)
	}
	first := 0
	if len(chosen) > 0 {
		first = chosen[len(chosen)-1] + 1
	}
	for next := first; next <= limit-count+len(chosen); next++ {
		if !subsets(append(slices.Clip(chosen), next), count, limit, yield) {
			return false
		}
	}
	return true
}

// assuming returns operands as they are if a is the answer to q.
func (n *Node) assuming(q question, a answer, operands []*graph.Value) []*graph.Value {
	v := operands[q.operand]
	var settled *graph.Value
	switch q.about {
	case itsRank:
		settled = n.Call("Copy", a.ranked, v)
	case oneSize:
		shape := graph.With(v.Shape, q.axis, dim.Const(a.number))
		if v.IsPlain() {
			settled = n.Slice(v, q.axis, dim.Expr{}, shape[q.axis])
		} else {
			settled = n.Call("Copy", graph.Tensor(v.Elem, shape...), v)
		}
	default:
		settled = n.Const(a.elements)
	}
	return convert(operands, func(operand *graph.Value) *graph.Value {
		if operand == v {
			return settled
		}
		return operand
	})
}

// asked returns the number that answers q in a run, and a message for one that the op cannot take.
func (n *Node) asked(q question, operands []*graph.Value) (number dim.Expr, refusal string) {
	v := operands[q.operand]
	switch q.about {
	case itsRank:
		number, refusal = n.Call("ShapeOf", graph.Tensor(dtype.Int64, graph.AnySize), unconverted(v)).Shape[0], "has rank {}"
	case oneSize:
		number, refusal = v.Shape[q.axis], fmt.Sprintf("has size {} on axis %d", q.axis)
	default:
		number, refusal = n.OneSize(v), "names axis {}"
	}
	return number, fmt.Sprintf("its input %d %s, which does not fit the node", q.operand, refusal)
}
