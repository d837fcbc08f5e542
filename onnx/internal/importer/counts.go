package importer

import (
	"maps"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/specialise"
)

// Most ranks that depend on the shape of an input come from a squeeze, which asks only whether a dim is
// 1. A program is then specialised on whether it is 0, 1 or more, and still serves every other size.

// countSymbols notes where the symbols of the inputs stand, and what spec says of them.
func (im *importer) countSymbols(ports []specialise.Port, spec specialise.Spec) {
	im.axes, im.counted = map[dim.Expr]specialise.Axis{}, map[dim.Expr]int{}
	for _, port := range slices.Backward(ports) {
		for axis, d := range port.Type.Shape {
			if at := (specialise.Axis{Input: port.Name, Axis: axis}); d.IsSymbol() {
				im.axes[d] = at
				if count, ok := spec.Counts[at]; ok {
					im.counted[d] = count
				}
			}
		}
	}
}

// requireMany makes the graph check what it assumes, since an emitted package is given any inputs.
func (im *importer) requireMany() {
	for _, d := range slices.SortedFunc(maps.Keys(im.counted), func(a, b dim.Expr) int { return strings.Compare(a.String(), b.String()) }) {
		if im.sources[d].inputs != nil { // it has not become a constant
			im.frame.Node(graph.Require{
				Violation: graph.Exceeds(dim.Const(specialise.Many), d), Args: []dim.Expr{d},
				Message: "a dim of {} gives other ranks than this program was compiled for",
			})
		}
	}
}

// byCounts returns the value of a condition on sizes, if the counts in the Spec decide it.
func (im *importer) byCounts(condition dim.Expr) (holds, known bool) {
	return ifMany(condition, func(symbol dim.Expr) bool { return im.counted[symbol] == specialise.Many })
}

// specialiseOnCounts abandons the node if the counts of some dims of the inputs would decide a condition.
func (im *importer) specialiseOnCounts(condition dim.Expr) {
	var needs specialise.Needs
	_, wouldDecide := ifMany(condition, func(symbol dim.Expr) bool {
		at, isInput := im.axes[symbol]
		if _, isCounted := im.counted[symbol]; isInput && !isCounted {
			needs.Counts = append(needs.Counts, at)
		}
		return isInput
	})
	if wouldDecide && needs.Counts != nil {
		im.needs.Add(needs)
		check(errBlocked)
	}
}

// ifMany returns the value of a condition if that is sure once the symbols that isMany picks are above 1.
func ifMany(condition dim.Expr, isMany func(symbol dim.Expr) bool) (holds, known bool) {
	shifted := map[dim.Expr]dim.Expr{}
	for _, symbol := range condition.Symbols() {
		if isMany(symbol) {
			shifted[symbol] = symbol.Plus(specialise.Many)
		}
	}
	if len(shifted) > 0 {
		condition = condition.Substitute(shifted)
	}
	c, known := condition.Const()
	return c != 0, known
}
