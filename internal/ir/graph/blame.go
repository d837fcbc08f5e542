package graph

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
)

// mostBlamed keeps a message short where a size depends on hundreds of inputs.
const mostBlamed = 3

// Blamer knows the inputs of a model from which each of its symbols comes, so that the message of a
// shape constraint can name them.
type Blamer struct {
	model  *Graph
	behind map[dim.Expr][]culprit
}

// A culprit is an input whose shape, or else whose contents, give a symbol its value.
type culprit struct {
	input    int
	contents bool
}

// NewBlamer returns the Blamer for the constraints of g and of its subgraphs.
func NewBlamer(g *Graph) *Blamer {
	b, numbers := &Blamer{g, map[dim.Expr][]culprit{}}, map[*Value]int{}
	for i, v := range slices.Backward(g.Inputs[:len(g.InputNames)]) {
		numbers[v] = i
		for _, symbol := range BareSymbols([]*Value{v}) {
			b.behind[symbol] = []culprit{{input: i}}
		}
	}
	b.follow(g, numbers)
	return b
}

func (b *Blamer) follow(g *Graph, inputs map[*Value]int) {
	for _, n := range g.Nodes {
		switch op := n.Op.(type) {
		case Let:
			b.behind[op.Symbol] = b.culprits(op.Value)
		case Bind:
			if i, ok := inputs[n.In[0]]; ok {
				for _, symbol := range op.Symbols {
					b.behind[symbol] = []culprit{{i, true}}
				}
			}
		}
		if len(n.In) == 1 && len(n.Out) == 1 { // a view or a cast of an input still holds its contents
			if i, ok := inputs[n.In[0]]; ok {
				inputs[n.Out[0]] = i
			}
		}
		for _, sub := range Subgraphs(n.Op) {
			b.follow(sub, inputs)
		}
	}
}

func (b *Blamer) culprits(es ...dim.Expr) (found []culprit) {
	for _, e := range es {
		for _, symbol := range e.Symbols() {
			for _, c := range b.behind[symbol] {
				if len(found) < mostBlamed && !slices.Contains(found, c) {
					found = append(found, c)
				}
			}
		}
	}
	return found
}

// Blame returns c with a message that also names the inputs behind it, and the first of their names.
func (b *Blamer) Blame(c Constraint) (_ Constraint, input string) {
	culprits := b.culprits(append(slices.Clip(c.Args), c.Violation)...)
	for i, culprit := range culprits {
		// A name may hold what marks an argument.
		name := strings.ReplaceAll(strconv.Quote(b.model.InputNames[culprit.input]), "{}", `{\x7d`)
		c.Message += []string{", where ", " and "}[min(i, 1)]
		if shape := b.model.Inputs[culprit.input].Shape; culprit.contents {
			c.Message += fmt.Sprintf("input %s gives the sizes", name)
		} else {
			c.Message += fmt.Sprintf("input %s has shape [%s]", name, strings.TrimSpace(strings.Repeat("{} ", len(shape))))
			c.Args = slices.Concat(c.Args, shape)
		}
	}
	if culprits != nil {
		input = b.model.InputNames[culprits[0].input]
	}
	return c, input
}
