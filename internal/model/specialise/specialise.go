// Package specialise says what a program is specialised on. The importer takes these types and the
// runtime keys its programs by them, so neither imports the other.
//
// Most models are one program. Where an input decides structure (a rank, a list of axes), an import
// fails with Needs, and is tried again with those inputs in its Spec.
package specialise

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/value"
)

// Spec picks one program of a model. The zero value is the most general one.
//
// The graph takes every input that has no initializer, in the model's order and whether it is
// specialised or not, and then those in Fed.
type Spec struct {
	Values map[string]*value.Value // inputs taken as constants, which the graph keeps
	Shapes map[string][]int        // inputs whose shapes are fixed; for a container, the one rank of its tensors, or nothing
	Counts map[Axis]int            // dims of inputs that are 0, 1 or Many
	Fed    []string                // initializers that the caller overrides
	Parted bool                    // no two dims of the inputs share a symbol
}

// Many stands for every size from 2 on, where all that matters of a dim is whether it is 1.
const Many = 2

// MostFixed is the most elements of an input on which a program is specialised: two pads for every axis.
const MostFixed = 2 * graph.MaxRank

// Needs is the error of an import whose Spec says too little. It lists only inputs that the Spec
// lacks, and the next import may ask for more.
type Needs struct {
	Values, Shapes []string // the inputs whose contents, or only whose shapes, decide structure; sorted
	Counts         []Axis   // the dims of which it only matters whether they are 1
}

// ByShape lists the inputs of which the shape, or a part of it, decides structure.
func (n *Needs) ByShape() []string {
	names := slices.Clone(n.Shapes)
	for _, at := range n.Counts {
		if !slices.Contains(n.Values, at.Input) {
			names = append(names, at.Input)
		}
	}
	return union(names, nil)
}

func (n *Needs) Error() string {
	var parts []string
	for _, name := range n.Values {
		parts = append(parts, fmt.Sprintf("the contents of input %q", name))
	}
	for _, name := range n.ByShape() {
		parts = append(parts, fmt.Sprintf("the shape of input %q", name))
	}
	return "the structure of the model depends on " + strings.Join(parts, " and ")
}

// Port is an input or output of a model, as the file declares it.
type Port struct {
	Name       string
	Type       graph.Type // AnyRank if no shape is declared
	HasDefault bool       // an initializer stands in for it unless it is fed
}
