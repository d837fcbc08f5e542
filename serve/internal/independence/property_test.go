package independence_test

import (
	"context"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/reference"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/differential"
	"github.com/smelt/smelt/serve/internal/batch"
	"github.com/smelt/smelt/serve/internal/independence"
)

var scale = flag.Int("scale", 1, "how many times more seeds the property tests take")

type runFunc func(batch.Values) (batch.Values, error)

// inParts runs each of some rows on its own, and joins the outputs. That is the server's work the other way round.
func inParts(b *independence.Batch, run runFunc, inputs batch.Values, rows []int) (batch.Values, error) {
	mirror := &independence.Batch{Inputs: b.Outputs, Outputs: b.Inputs}
	parts, err := batch.Split(mirror, inputs, rows)
	for i := 0; i < len(parts) && err == nil; i++ {
		parts[i], err = run(parts[i])
	}
	if err != nil {
		return nil, err
	}
	return batch.Join(mirror, parts), nil
}

func named(ports []independence.Port, values []*value.Value) batch.Values {
	byName := batch.Values{}
	for i, port := range ports {
		byName[port.Name] = values[i]
	}
	return byName
}

func ordered(ports []independence.Port, byName batch.Values) (values []*value.Value) {
	for _, port := range ports {
		values = append(values, byName[port.Name])
	}
	return values
}

// These are the compiler's own random models, with all kinds of ops, fused and run as machine code.
func TestProvenModelsGiveTheSameInParts(t *testing.T) {
	proven, seeds := 0, 120**scale
	for seed := range seeds {
		c := differential.Cases(true).Example(seed)
		g, err := graphOf(c.Model())
		if err != nil { // its structure depends on its inputs
			continue
		}
		b, err := independence.Prove(g)
		if err != nil {
			continue
		}
		proven++
		model, err := smelt.Compile(c.Model(), smelt.Threads(1))
		if err != nil {
			t.Fatal(err)
		}
		run := func(inputs batch.Values) (batch.Values, error) {
			given, outputs := smelt.Values{}, batch.Values{}
			for name, v := range inputs {
				given[name] = (*smelt.Value)(value.Hide(v))
			}
			results, err := model.Run(context.Background(), given)
			for name, v := range results {
				outputs[name] = (*value.Opaque)(v).Reveal()
			}
			return outputs, err
		}
		for i := range differential.Runs {
			inputs := named(b.Inputs, c.Inputs(i))
			if rows, key := batch.Classify(b, inputs); key != "" && rows > 1 {
				whole, err := run(inputs)
				if err != nil {
					t.Fatal(err)
				}
				parts, err := inParts(b, run, inputs, []int{1, rows - 1})
				if err == nil {
					err = c.Compare(i, ordered(b.Outputs, parts), ordered(b.Outputs, whole))
				}
				if err != nil {
					t.Fatalf("seed %d, run %d, with the axes %s: %v\n%#v", seed, i, verdict(b, nil), err, c)
				}
			}
		}
		model.Close()
	}
	if t.Logf("%d of %d are proven", proven, seeds); proven < seeds/10 {
		t.Error("too few are proven for the test to mean much")
	}
}

// These graphs do little but move rows about, so that most are close to the line, on either side.
func TestProvenShufflesGiveTheSameInParts(t *testing.T) {
	proven, seeds := 0, 4000**scale
	for seed := range seeds {
		r := rand.New(rand.NewPCG(uint64(seed), 0))
		g := shuffle(r)
		b, err := independence.Prove(g)
		if err != nil {
			continue
		}
		proven++
		run := func(inputs batch.Values) (batch.Values, error) {
			outputs, err := reference.Run(context.Background(), g, ordered(b.Inputs, inputs), reference.Options{})
			if err != nil {
				return nil, err
			}
			return named(b.Outputs, outputs), nil
		}
		x := value.New(dtype.Int64, 3, 2, 3)
		for i := range x.Len() {
			x.Elem.Store(x.Data, i, r.Uint64N(1000))
		}
		whole, errWhole := run(batch.Values{"x": x})
		parts, errParts := inParts(b, run, batch.Values{"x": x}, []int{1, 2})
		if (errWhole == nil) != (errParts == nil) || errWhole == nil && !value.Same(whole["y"], parts["y"]) {
			t.Fatalf("seed %d, with the axes %s: the whole gives %v, %v, and the parts %v, %v\n%v", seed, verdict(b, nil), whole["y"], errWhole, parts["y"], errParts, g)
		}
	}
	if t.Logf("%d of %d are proven", proven, seeds); proven < seeds/10 {
		t.Error("too few are proven for the test to mean much")
	}
}

// shuffle returns a graph of exact arithmetic from x, an int64[N, 2, S], to y.
func shuffle(r *rand.Rand) *graph.Graph {
	s := shuffler{Rand: r}
	x := s.Input(graph.Tensor(dtype.Int64, dim.Size("N"), dim.Const(2), dim.Size("S")))
	for range 1 + r.IntN(5) {
		x = s.step(x)
	}
	g := s.Finish(x)
	g.InputNames, g.OutputNames = []string{"x"}, []string{"y"}
	return g
}

type shuffler struct {
	graph.Builder
	*rand.Rand
}

func (s *shuffler) step(x *graph.Value) *graph.Value {
	axis, last := s.IntN(x.Rank()), x.Rank()-1
	size := x.Shape[axis]
	switch s.IntN(16) {
	case 0, 1:
		return s.Transpose(x, s.Perm(x.Rank())...)
	case 2, 3:
		return s.Reshape(x, s.regroup(x.Shape)...)
	case 4:
		return s.Apply("add", x, s.like(x))
	case 5:
		return s.Op(graph.Reduce{By: graph.Sum, Axes: []int{axis}}, x)
	case 6:
		return s.Op(graph.Scan{By: graph.Sum, Axis: axis}, x)
	case 7:
		return s.Op(graph.Slice{Axis: axis, Start: size.Plus(-1), Step: dim.Const(-1), Size: size}, x)
	case 8:
		return s.Op(graph.Concat{Axis: axis}, x, s.like(x))
	case 9:
		none := make([]dim.Expr, x.Rank())
		return s.Op(graph.Pad{Before: graph.With(none, axis, dim.One), After: graph.With(none, axis, dim.Const(-1))}, x, s.Scalar(x.Elem, 7))
	case 10:
		if x.Rank() > 1 {
			return s.Op(graph.MatMul{}, x, s.Transpose(s.like(x), append(graph.Axes(last-1), last, last-1)...))
		}
	case 11:
		return s.Op(graph.Gather{From: graph.With(graph.Axes(x.Rank()), axis, graph.Indexed)}, s.like(x), s.index(x.Shape, size))
	case 14:
		one := s.spread(s.Scalar(x.Elem, 1), x.Shape, 0)
		return s.Op(graph.Gather{From: graph.With(graph.Axes(x.Rank()), axis, graph.Indexed)}, s.like(x), s.Apply("min", x, one))
	case 12:
		return s.Op(graph.Scatter{From: graph.With(graph.Axes(x.Rank()), axis, graph.Indexed), By: graph.Sum}, s.like(x), x, s.index(x.Shape, size))
	case 13:
		return s.Op(graph.Gather{From: []int{graph.Indexed}}, s.Reshape(x, x.Len()), s.index(s.regroup(x.Shape), x.Len()))
	}
	return s.Apply("mul", x, s.index(x.Shape, size))
}

// regroup deals the factors of a shape to new axes, most often in their order.
func (s *shuffler) regroup(shape []dim.Expr) []dim.Expr {
	var factors []dim.Expr
	for _, d := range shape {
		for _, f := range []dim.Expr{dim.Size("N"), dim.Const(2), dim.Size("S")} {
			if q, ok := d.DivExactly(f); ok {
				factors, d = append(factors, f), q
			}
		}
		factors = append(factors, d)
	}
	if s.IntN(3) == 0 {
		s.Shuffle(len(factors), func(i, j int) { factors[i], factors[j] = factors[j], factors[i] })
	}
	dims := []dim.Expr{dim.One}
	for _, f := range factors {
		if s.IntN(3) == 0 && len(dims) < 4 {
			dims = append(dims, dim.One)
		}
		dims[len(dims)-1] = dims[len(dims)-1].Mul(f)
	}
	return dims
}

// like returns x's elements or a count along one axis, in x's shape but perhaps in another order.
func (s *shuffler) like(x *graph.Value) *graph.Value {
	y := s.Reshape(x, s.regroup(x.Shape)...)
	if axis := s.IntN(3 * y.Rank()); axis < y.Rank() {
		y = s.spread(s.Op(graph.Iota{Size: y.Shape[axis]}), y.Shape, axis)
	}
	if s.IntN(2) == 0 {
		y = s.Transpose(y, s.Perm(y.Rank())...)
	}
	return s.Reshape(y, x.Shape...)
}

// index sums multiples of the coordinates, which may or may not stay below size, or in their row.
func (s *shuffler) index(shape []dim.Expr, size dim.Expr) *graph.Value {
	sum := s.spread(s.Scalar(dtype.Int64, uint64([]int{0, 0, 0, 0, 1, -1}[s.IntN(6)])), shape, 0)
	for axis, d := range shape {
		step := []dim.Expr{{}, dim.One, dim.Product(shape[axis+1:]...), size.Div(d)}[s.IntN(4)]
		if step != (dim.Expr{}) {
			by := s.spread(s.Op(graph.Dims{Values: []dim.Expr{step}}), shape, 0)
			sum = s.Apply("add", sum, s.Apply("mul", s.spread(s.Op(graph.Iota{Size: d}), shape, axis), by))
		}
	}
	return sum
}

// spread broadcasts a scalar, or a vector that lies along axis.
func (s *shuffler) spread(v *graph.Value, shape []dim.Expr, axis int) *graph.Value {
	return s.Broadcast(s.Reshape(v, graph.With(slices.Repeat([]dim.Expr{dim.One}, len(shape)), axis, v.Len())...), shape...)
}
