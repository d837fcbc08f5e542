package differential

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
)

func gather(g *generator, x tensor) tensor {
	x = g.filled(x, 1)
	axis := g.axis(x)
	ids := g.indices(x.shape[axis], g.shape(g.between(0, 2), room(with(x.shape, axis, one)))...)
	return g.node(x.shaped(slices.Concat(x.shape[:axis], ids.shape, x.shape[axis+1:])...), fmt.Sprintf("Gather<axis = %d>", axis), x, ids)
}

func gatherElements(g *generator, x tensor) tensor {
	x = g.filled(x, 1)
	axis := g.axis(x)
	ids := g.indices(x.shape[axis], with(x.shape, axis, g.size(room(with(x.shape, axis, one))))...)
	return g.node(x.shaped(ids.shape...), fmt.Sprintf("GatherElements<axis = %d>", axis), x, ids)
}

// scatter always combines, since ONNX does not say which of two updates to one place wins.
func scatter(g *generator, x tensor) tensor {
	x = g.summable(g.as(g.filled(x, 1), dtype.Float32, dtype.Int32, dtype.Int64))
	axis := g.axis(x)
	count := g.size(room(with(x.shape, axis, one)))
	ids := g.indices(x.shape[axis], with(x.shape, axis, count)...)
	updates := g.summable(g.twin(x.elem, ids.shape...))
	op := fmt.Sprintf("ScatterElements<axis = %d, reduction = %q>", axis, pick(g, "add", "max", "min"))
	return g.node(x.within(x.or(updates.margin).summed(x.elem, count.most()+1)), op, x, ids, updates)
}

// nonZero gathers by a mask, so that a size depends on data.
func nonZero(g *generator, x tensor) tensor {
	x = g.ranked(x, 1)
	axis := g.axis(x)
	var count size
	mask := g.given(tensor{elem: dtype.Bool, shape: x.shape[axis : axis+1]}, false, func(r *rand.Rand, run, _ int) uint64 {
		bit := min(r.IntN(3), 1)
		count[run] += bit
		return uint64(bit)
	})
	ids := g.node(tensor{elem: dtype.Int64, shape: shape{one, count}, margin: margin{bound: float64(x.shape[axis].most())}}, "NonZero", mask)
	ids = g.node(ids.shaped(count), "Squeeze", ids, g.list(0))
	return g.node(x.shaped(with(x.shape, axis, count)...), fmt.Sprintf("Gather<axis = %d>", axis), x, ids)
}
