package gotarget

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/smelt/smelt/codegen/gosource"
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/standalone"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/runtime"
)

// Emit writes the package for a model to dir. Its test replays a run on the sample, or on made-up
// inputs if that is nil. Where there can be no test, untested says why.
func Emit(ctx context.Context, source specialise.Source, sample []*value.Value, dir string, o gosource.Options) (untested, err error) {
	p, fixed, err := Specialise(source, sample, plan.CPU)
	if err != nil {
		return nil, err
	}
	if untested = repeatable(p); untested == nil {
		model, err := runtime.New(specialise.Only(p.Graph))
		if err != nil {
			return nil, err
		}
		defer model.Close()
		if sample == nil {
			o.Recording, untested = recordMadeUp(ctx, model, p.Graph)
		} else if o.Recording, err = record(ctx, model, p.Graph, sample); err != nil {
			return nil, err
		}
	}
	o.Fixed = fixed
	files, err := gosource.Emit(p, o)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return nil, err
	}
	return untested, gosource.Write(dir, files)
}

// repeatable returns the reason, if any, why a test cannot replay a run of p.
func repeatable(p *plan.Program) (reason error) {
	p.Main.Walk(func(step plan.Step) {
		if call, ok := step.(*plan.Call); ok {
			op, isCall := call.Node.Op.(graph.Call)
			if _, inLibrary := (specialise.Options{}).Calls(call.Name); !isCall || !inLibrary {
				reason = errors.New("the model has custom ops")
			} else if op.Impure {
				reason = errors.New("the model's results are random")
			}
		}
	})
	return reason
}

func record(ctx context.Context, model *runtime.Model, g *graph.Graph, sample []*value.Value) (*standalone.Recording, error) {
	inputs, recording := runtime.Values{}, &standalone.Recording{Inputs: sample}
	for i, name := range g.InputNames {
		inputs[name] = (*runtime.Value)(value.Hide(sample[i]))
	}
	outputs, err := model.Run(ctx, inputs)
	if err != nil {
		return nil, err
	}
	for _, name := range g.OutputNames {
		recording.Outputs = append(recording.Outputs, (*value.Opaque)(outputs[name]).Reveal())
	}
	return recording, nil
}

const (
	// patience bounds the runs on made-up inputs, which may keep a loop going for ever.
	patience = 20 * time.Second
	// mostMadeUp bounds the elements of such an input, since the package holds a copy.
	mostMadeUp = 1 << 22
)

// recordMadeUp tries each way of giving the first few symbols the sizes 2 and 1, since one may have to
// be the sum of others. Then it gives all a size that windows and strides may need.
func recordMadeUp(ctx context.Context, model *runtime.Model, g *graph.Graph) (*standalone.Recording, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var symbols []dim.Expr
	for _, s := range graph.BareSymbols(g.Inputs) {
		if !slices.Contains(symbols, s) {
			symbols = append(symbols, s)
		}
	}
	ways := 1 << min(len(symbols), 5)
	for way := range ways + 1 {
		sizes := map[dim.Expr]int64{}
		for i, s := range symbols {
			if sizes[s] = int64(2 - way>>i&1); way == ways {
				sizes[s] = 32
			}
		}
		random, sample := rand.New(rand.NewPCG(1, 2)), make([]*value.Value, len(g.Inputs))
		for i, v := range g.Inputs {
			sample[i] = madeUp(v.Type, sizes, random)
		}
		if recording, err := record(ctx, model, g, sample); err == nil {
			return recording, nil
		}
	}
	return nil, errors.New("the model does not run on made-up inputs; give some with --data")
}

// madeUp returns floats from 0 to 1 and integers that are 0 or 1, which most models take.
func madeUp(t graph.Type, sizes map[dim.Expr]int64, random *rand.Rand) *value.Value {
	switch t.Kind {
	case value.Map:
		return &value.Value{Kind: t.Kind, Items: []*value.Value{value.New(t.Elem, 1), value.New(t.Item.Elem, 1)}}
	case value.Sequence, value.Optional:
		return &value.Value{Kind: t.Kind, Items: []*value.Value{madeUp(*t.Item, sizes, random)}}
	}
	shape := make([]int, t.Rank())
	for axis, d := range t.Shape {
		size, _ := d.Eval(sizes)
		if shape[axis] = int(size); d == graph.AnySize {
			shape[axis] = 1
		}
	}
	if n, err := value.Count(shape); err != nil || n > mostMadeUp {
		return value.New(t.Elem, 0) // which the model refuses
	}
	v := value.New(t.Elem, shape...)
	for i := range v.Len() {
		if x := random.Float64(); t.Elem.IsFloat() {
			t.Elem.Store(v.Data, i, t.Elem.FromFloat(x))
		} else if t.Elem.IsInt() || t.Elem == dtype.Bool {
			t.Elem.Store(v.Data, i, t.Elem.FromInt(int64(2*x)))
		}
	}
	return v
}
