package fold_test

import (
	"math/rand/v2"
	"testing"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/fold"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/reference"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func scalar(b *graph.Builder, n int64) *graph.Value { return b.Const(value.Of([]int64{n})) }

// Whatever the folder says of a random expression over sizes, a run must give.
func TestSymbolicAgreesWithRuns(t *testing.T) {
	random, followed := rand.New(rand.NewPCG(3, 4)), 0
	m, n := dim.Size("m"), dim.Size("n")
	const trials = 300
	for range trials {
		var b graph.Builder
		b.Input(graph.Tensor(dtype.Bool, m, n))
		pool := []*graph.Value{b.Op(graph.Dims{Values: []dim.Expr{m, n}, Shape: []int{2}})}
		pick := func() *graph.Value {
			if random.IntN(3) == 0 {
				return scalar(&b, random.Int64N(9)-4)
			}
			return pool[random.IntN(len(pool))]
		}
		row := func(names ...string) string { return names[random.IntN(len(names))] }
		for range 3 {
			x := pool[len(pool)-1]
			test := func() *graph.Value { return b.Apply(row("equal", "less", "greater_equal", "not_equal"), x, pick()) }
			switch random.IntN(8) {
			case 0:
				x = b.Apply("where", b.Apply(row("and", "or", "xor"), test(), b.Apply("not", test())), x, pick())
			case 1:
				x = b.Apply(row("neg", "abs", "sign"), x)
			case 2:
				x = b.Cast(b.Cast(x, []dtype.Type{dtype.Bool, dtype.Int32, dtype.Uint8, dtype.Uint64}[random.IntN(4)]), dtype.Int64)
			case 3:
				x = b.Op(graph.Gather{From: []int{graph.Indexed}}, b.Op(graph.Concat{}, x, b.Op(graph.Reduce{By: graph.Product, Axes: []int{0}}, x)),
					b.Const(value.Of([]int64{-1, 0}, 2)))
			case 4:
				divisor := b.Apply("max", pick(), scalar(&b, 1))
				x = b.Apply(row("div", "rem", "mod"), x, []*graph.Value{divisor, scalar(&b, random.Int64N(7)-3)}[random.IntN(2)])
			default:
				x = b.Apply(row("add", "sub", "mul", "min", "max"), x, pick())
			}
			pool = append(pool, x)
		}
		g := b.Finish(pool[len(pool)-1])
		es, ok := new(fold.Folder).Symbolic(g.Outputs[0])
		if !ok {
			continue
		}
		followed++
		for _, size := range [][2]int{{0, 0}, {0, 3}, {1, 1}, {2, 0}, {7, 20}} {
			out, err := reference.Run(t.Context(), g, []*value.Value{value.New(dtype.Bool, size[:]...)}, reference.Options{})
			if err != nil {
				t.Fatal(err)
			}
			for i, want := range value.Elems[int64](out[0]) {
				if got, err := es[i].Eval(map[dim.Expr]int64{m: int64(size[0]), n: int64(size[1])}); got != want || err != nil {
					t.Fatalf("at %v, %v is %d (%v), but a run gives %d:\n%v", size, es[i], got, err, want, g)
				}
			}
		}
	}
	if followed < trials/2 {
		t.Errorf("only %d of %d expressions were followed", followed, trials)
	}
}

func TestLongChain(t *testing.T) {
	var b graph.Builder
	x, one := scalar(&b, 0), scalar(&b, 1)
	for range 100_000 {
		x = b.Apply("add", x, one)
	}
	if v, ok := new(fold.Folder).Constant(x); !ok || value.Elems[int64](v)[0] != 100_000 {
		t.Errorf("got %v", v)
	}
}

func TestWhatIsNotConstant(t *testing.T) {
	var b graph.Builder
	one, text := scalar(&b, 1), []graph.Type{graph.Tensor(dtype.String)}
	f := fold.Folder{MaxBytes: 64}
	for name, v := range map[string]*graph.Value{
		"an input":       b.Apply("add", one, b.Input(one.Type)),
		"too large":      b.Broadcast(one, dim.Const(9)),
		"a failure":      b.Op(graph.Gather{From: []int{graph.Indexed}}, b.Op(graph.Iota{Size: dim.One}), one),
		"an impure call": b.Op(graph.Call{Name: "FormatNumbers", Results: text, Impure: true}, one),
	} {
		if _, ok := f.Constant(v); ok {
			t.Errorf("%s was folded", name)
		}
	}
	if v, ok := f.Constant(b.Op(graph.Call{Name: "FormatNumbers", Results: text}, one)); !ok || v.Strings[0] != "1" {
		t.Errorf("a pure call gave %v", v)
	}
}
