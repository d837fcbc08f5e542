// Package independence proves that an axis of a model's inputs is a batch: that a run on many rows
// gives for each just what a run on that row alone would, up to the order of floating-point sums.
//
// The proof is an abstract interpretation of the graph, fused or not. Each value is either shared,
// which is the same whatever the batch, or is split into rows along one axis. An op with no rule
// here is followed through its graph.Define. If it has neither, or is used outside its rule, the
// proof ends. So a new op may cost batching, but never a right answer.
package independence

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
)

// Shared stands for the axis of a port that has no batch axis.
const Shared = -1

// Port is an input or an output.
type Port struct {
	Name string
	Type graph.Type
	Axis int // along which its rows lie one after the other, or Shared
}

// Batch says where the rows of a model's inputs and outputs are. Each input that is not Shared has
// one element of its axis for each row. An output may have several.
type Batch struct{ Inputs, Outputs []Port }

// Prove returns a batch of g, or else why the likeliest one is none.
func Prove(g *graph.Graph) (*Batch, error) {
	var first error
	for _, symbols := range candidates(g) {
		batch, err := prove(g, symbols)
		if err == nil {
			return batch, nil
		}
		first = cmp.Or(first, fmt.Errorf("along %v, %w", symbols, err))
	}
	return nil, cmp.Or(first, errors.New("no dim of its inputs is free"))
}

// Assume returns the batch that the first axes of g's inputs and outputs would be, with no proof.
func Assume(g *graph.Graph) (*Batch, error) {
	batch := &Batch{ports(g.InputNames, g.Inputs), ports(g.OutputNames, g.Outputs)}
	for _, side := range [][]Port{batch.Inputs, batch.Outputs} {
		for i, port := range side {
			if port.Type.Rank() > 0 && len(port.Type.Shape[0].Symbols()) > 0 {
				side[i].Axis = 0
			}
		}
	}
	if i := slices.IndexFunc(batch.Outputs, func(p Port) bool { return p.Axis == Shared }); i >= 0 {
		return nil, fmt.Errorf("output %q is %v, whose first dim is not free", batch.Outputs[i].Name, batch.Outputs[i].Type)
	} else if len(leading(g)) == 0 {
		return nil, errors.New("no input has a free first dim")
	}
	return batch, nil
}

func ports(names []string, values []*graph.Value) []Port {
	ports := make([]Port, len(values))
	for i, v := range values {
		ports[i] = Port{names[i], v.Dense(), Shared}
	}
	return ports
}

func leading(g *graph.Graph) (symbols []dim.Expr) {
	for _, v := range g.Inputs {
		if v.Rank() > 0 && v.Shape[0].IsSymbol() && !slices.Contains(symbols, v.Shape[0]) {
			symbols = append(symbols, v.Shape[0])
		}
	}
	return symbols
}

// mostCandidates bounds the work on a model with hundreds of unnamed dims.
const mostCandidates = 8

// candidates lists the sets of symbols that may count rows, the likeliest first. The first dims
// come together, since many exporters give each of them a name of its own.
func candidates(g *graph.Graph) (sets [][]dim.Expr) {
	if symbols := leading(g); len(symbols) > 1 {
		sets = append(sets, symbols)
	}
	seen := map[dim.Expr]bool{}
	for _, symbol := range append(leading(g), graph.BareSymbols(g.Inputs)...) {
		if !seen[symbol] && len(sets) < mostCandidates {
			seen[symbol], sets = true, append(sets, []dim.Expr{symbol})
		}
	}
	return sets
}

func prove(g *graph.Graph, symbols []dim.Expr) (_ *Batch, err error) {
	defer graph.Catch(&err)
	p := newProof(symbols)
	batch := &Batch{ports(g.InputNames, g.Inputs), ports(g.OutputNames, g.Outputs)}
	inputs := make([]fact, len(g.Inputs))
	for i, v := range g.Inputs {
		p.where = fmt.Sprintf("input %q", g.InputNames[i])
		if inputs[i] = p.alongBatch(v.Shape); inputs[i].split {
			p.require(p.size(v.Shape[inputs[i].axis]) == count, "has a dim that is computed from the batch's")
			batch.Inputs[i].Axis = inputs[i].axis
		}
	}
	for i, f := range p.graph(g, inputs) {
		if p.where = fmt.Sprintf("output %q", g.OutputNames[i]); f.split {
			p.plain(f)
			p.require(f.outer == dim.One, "interleaves the rows")
			batch.Outputs[i].Axis = f.axis
		}
	}
	return batch, nil
}
