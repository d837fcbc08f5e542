// Package passes simplifies a graph, and fuses it into kernels for a target.
//
// A pass takes a graph and builds one that computes the same: pointwise results keep their bits, and
// only sums of reductions and contractions may change their order. Each pass also runs on every
// subgraph, and what it leaves unused is removed after it. Any of them may be left out.
//
// There are two stages. The neutral passes know nothing of the machine, and an artifact stores what
// they give. The target's passes run when a model is opened, and nothing later undoes their work.
package passes

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/ir/weights"
)

type pass struct {
	name string
	run  func(*Optimizer, *graph.Graph) *graph.Graph
}

var neutralPasses = []pass{
	{"fold", fold},
	{"common_subexpressions", commonSubexpressions},
	{"unmerge_axes", unmergeAxes},
	{"simplify_views", simplifyViews},
	{"integer_products", integerProducts},
	{"scale_weights", scaleWeights}, // needs the scales beside the convolution, with no transpose between
	{"fold", fold},                  // the scaled weights, and the views that were moved onto constants
	{"narrow_scales", narrowScales},
	{"scale_products", scaleProducts},
	{"split_reductions", splitReductions},
	{"store_views", storeViews},
}

// Of the target's passes none may fold: that would undo the layouts of the weights.
var targetPasses = []pass{
	{"pack_blocks", packBlocks},
	{"expand", expand}, // what pack_blocks has left
	{"winograd", winograd},
	{"round_products", roundProducts},
	{"pack_weights", packWeights},                   // those that the passes before it have left
	{"common_subexpressions", commonSubexpressions}, // fusion tells paths apart by their views
	{"limit_keys", limitKeys},                       // its comparisons must not be merged
	{"round_factors", roundFactors},                 // its casts must not be merged
	{"fuse", fuse},
	{"fuse_attention", fuseAttention},
	{"fuse_siblings", fuseSiblings},
}

// These are switched off by name as well: the rules of fuse, and the removal of dead code.
const (
	fusePointwise = "fuse_pointwise"
	fuseRows      = "fuse_rows"
	fuseEpilogues = "fuse_epilogues"
	deadCode      = "dead_code"
)

// Optimizer runs the passes. It keeps the weights that it has packed, so that all the programs of
// one model share them. It is not safe for many goroutines.
type Optimizer struct {
	// Skip names the passes that do not run.
	Skip []string
	// After, if set, sees the graph after each pass.
	After func(pass string, g *graph.Graph)
	// Stored, if set, hears of each value that fusion leaves in memory, and why.
	Stored func(v *graph.Value, why string)
	// Stopped, if set, is asked before each pass for an error that ends them.
	Stopped func() error
	// Machine is the target. The default is the CPU.
	Machine plan.Machine
	// Weights holds those that have been packed.
	Weights weights.Cache
}

// Names lists what can be skipped. Which passes there are may change with any release.
func Names() []string {
	var names []string
	for _, p := range slices.Concat(neutralPasses, targetPasses) {
		if !slices.Contains(names, p.name) {
			names = append(names, p.name)
		}
	}
	return append(names, fusePointwise, fuseRows, fuseEpilogues, deadCode)
}

// Run returns g after both stages.
func (o *Optimizer) Run(g *graph.Graph) (*graph.Graph, error) {
	defer o.Weights.KeepOnly(g)
	neutral, err := o.Neutral(g)
	if err != nil {
		return nil, err
	}
	if o.After == nil { // which might keep a graph
		o.Weights.Own(neutral, g)
	}
	return o.ForTarget(neutral)
}

// Neutral returns g after the passes that are the same for every target.
func (o *Optimizer) Neutral(g *graph.Graph) (*graph.Graph, error) {
	for _, name := range o.Skip {
		if !slices.Contains(Names(), name) {
			return nil, fmt.Errorf("there is no pass %q; there are %q", name, Names())
		}
	}
	return o.stage(g, neutralPasses)
}

// ForTarget takes a neutral graph through the target's passes, after which it is ready to lower.
func (o *Optimizer) ForTarget(g *graph.Graph) (*graph.Graph, error) {
	g, err := o.stage(g, targetPasses)
	if err == nil {
		o.Weights.Restore(g)
	}
	return g, err
}

func (o *Optimizer) machine() plan.Machine { return cmp.Or(o.Machine, plan.CPU) }

func (o *Optimizer) stage(g *graph.Graph, passes []pass) (_ *graph.Graph, err error) {
	defer graph.Catch(&err)
	defer o.Weights.Fill(nil) // after a failure, since the cache outlives it
	g = o.everywhere(g, nil)
	for _, p := range passes {
		if !o.runs(p.name) {
			continue
		}
		if o.Stopped != nil && o.Stopped() != nil {
			return nil, o.Stopped()
		}
		g = o.everywhere(g, p.run)
		if o.Weights.Fill(g); o.After != nil {
			o.After(p.name, g)
		}
	}
	return g, nil
}

func (o *Optimizer) runs(name string) bool { return !slices.Contains(o.Skip, name) }

// everywhere runs a pass on g, and then on its subgraphs. With no pass it only removes dead code, which must come first.
func (o *Optimizer) everywhere(g *graph.Graph, pass func(*Optimizer, *graph.Graph) *graph.Graph) *graph.Graph {
	before := g
	if pass != nil {
		g = pass(o, g)
	}
	if slices.ContainsFunc(g.Nodes, func(n *graph.Node) bool { return graph.Subgraphs(n.Op) != nil }) {
		g = graph.Rewrite(g, func(r *graph.Rewriter, n *graph.Node) []*graph.Value {
			if graph.Subgraphs(n.Op) == nil {
				return nil
			}
			op := graph.MapSubgraphs(n.Op, func(sub *graph.Graph) *graph.Graph { return o.everywhere(sub, pass) })
			return r.Node(op, r.All(n.In)...)
		})
	}
	if changed := !slices.Equal(g.Nodes, before.Nodes) || !slices.Equal(g.Outputs, before.Outputs); o.runs(deadCode) && (changed || pass == nil) {
		g = removeDeadCode(g)
	}
	return g
}
