// Package importer turns an ONNX model into a graph of primitives.
//
// It resolves names, orders nodes, inlines functions and closes subgraphs, but knows no op: each
// is a small function over a Node, which a sibling package registers. Ops build with no error
// handling. Whatever is wrong panics with a graph.Failure, which is caught here and names the node.
//
// Types come from the inputs alone. The shapes that a file declares for other values are ignored.
package importer

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/fold"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/value"
)

// Model is a parsed file. It is safe for many goroutines.
type Model struct {
	*onnxpb.Model
	External func(location string) ([]byte, error) // as onnxpb.Tensor.Decode takes it

	decoded sync.Map // from *onnxpb.Tensor to *value.Value, so that all programs share each weight
}

func (m *Model) decode(t *onnxpb.Tensor) *value.Value {
	v, ok := m.decoded.Load(t)
	if !ok {
		decoded, err := t.Decode(m.External)
		check(fault.Default(fault.ErrModel, err)) // even if a run's inputs have led here
		v, _ = m.decoded.LoadOrStore(t, decoded)
	}
	return v.(*value.Value)
}

// importer is the state of one import.
type importer struct {
	ctx       context.Context
	model     *Model
	options   specialise.Options
	functions map[functionName]*onnxpb.Function
	plans     map[any]*plan // by *onnxpb.Graph or *onnxpb.Function
	budget    int           // of nodes, since a subgraph may be imported several times
	folder    fold.Folder
	storage   storage

	frame    *frame
	counts   []*graph.Value // of the loops whose bodies are being built
	sources  map[dim.Expr]source
	possible map[*graph.Value][]graph.Type // for a tensor of unknown rank, one for each rank that it may have
	names    symbolNames

	inputs         map[*graph.Value]string      // those that a Spec could fix
	axes           map[dim.Expr]specialise.Axis // where each symbol of those first stands
	counted        map[dim.Expr]int             // the symbols for which the Spec has a count
	openContainers []string                     // inputs whose items have a rank that a Spec could fix
	needs          specialise.Needs
}

func (m *Model) newImporter(ctx context.Context, options specialise.Options) *importer {
	options.MaxNodes = cmp.Or(options.MaxNodes, specialise.DefaultMaxNodes)
	options.MaxNesting = cmp.Or(options.MaxNesting, specialise.DefaultMaxNesting)
	options.MaxRank = cmp.Or(options.MaxRank, specialise.DefaultMaxRank)
	im := &importer{
		ctx: ctx, model: m, options: options, functions: map[functionName]*onnxpb.Function{}, plans: map[any]*plan{},
		budget: 4 * options.MaxNodes, folder: fold.Folder{MaxBytes: options.MaxFolded, Calls: options.Calls}, frame: newFrame(nil),
		inputs: map[*graph.Value]string{}, sources: map[dim.Expr]source{}, possible: map[*graph.Value][]graph.Type{},
	}
	im.storage.provenances = map[*graph.Value]provenance{}
	for _, f := range m.Functions {
		im.functions[functionName{f.Domain, f.Name, f.Overload}] = f
	}
	return im
}

// Import builds the graph that spec picks. Its error is a *specialise.Needs if spec says too little.
func (m *Model) Import(ctx context.Context, options specialise.Options, spec specialise.Spec) (g *graph.Graph, err error) {
	defer graph.Catch(&err)
	im := m.newImporter(ctx, options)
	outputNames := options.Outputs
	if len(outputNames) == 0 {
		outputNames = names(m.Graph.Outputs)
	}
	p := im.planGraph(m.Graph, outputNames)
	if len(p.free) > 0 {
		graph.Failf("nothing defines the value %q", p.free[0])
	}
	im.survey(p)

	top := &scope{opsets: m.Opsets}
	top.open(m.Graph)
	inputNames := im.declareInputs(top, spec)
	for _, node := range p.nodes {
		im.unlessBlocked(top, node)
	}
	if len(im.needs.Values)+len(im.needs.Shapes)+len(im.needs.Counts) > 0 {
		return nil, &im.needs
	}
	im.frame.Origins = nil
	g = im.frame.Finish(im.lookupAll(top, outputNames)...)
	g.InputNames, g.OutputNames = inputNames, outputNames
	return g, nil
}

// unlessBlocked imports a node of the main graph. One that waits for a Spec only blocks those that
// depend on it, so that an import reports all that it can.
func (im *importer) unlessBlocked(s *scope, node *onnxpb.Node) {
	err := try(func() { im.node(s, node) })
	if errors.Is(err, errBlocked) {
		for _, name := range node.Outputs {
			s.values[name] = binding{blocked: true}
		}
		return
	}
	check(err)
}

var errBudget = fault.Errorf(fault.ErrLimit, "the model's loops and branches are nested too deeply to compile within the limit on nodes")

// spend accounts for building one node, and ends the import if it is cancelled.
func (im *importer) spend() {
	if im.budget--; im.budget < 0 {
		check(errBudget)
	}
	check(im.ctx.Err())
}

// passOn panics with err if it ends more than the attempt that met it.
func (im *importer) passOn(err error) {
	if _, asks := errors.AsType[*undecided](err); asks || errors.Is(err, errBlocked) || errors.Is(err, errBudget) || im.ctx.Err() != nil {
		check(err)
	}
}

func try(f func()) (err error) {
	defer graph.Catch(&err)
	f()
	return nil
}

func check(err error) {
	if err != nil {
		panic(graph.Failure{Err: err})
	}
}

func names(infos []onnxpb.ValueInfo) []string {
	names := make([]string, len(infos))
	for i, info := range infos {
		names[i] = info.Name
	}
	return names
}
