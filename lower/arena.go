package lower

import (
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/plan"
)

// assignRegions lets temporaries that are never live together share a region of their segment's
// arena. It is done once, on symbolic sizes, so that binding only has to add those up.
func assignRegions(b *plan.Block) {
	lastUse := map[*plan.Buffer]plan.Step{}
	for _, segment := range b.Segments {
		for _, step := range segment.Steps {
			for _, buffer := range touched(step) {
				lastUse[buffer] = step
			}
		}
	}
	for _, out := range b.Outputs {
		delete(lastUse, out.Buffer)
	}
	for _, segment := range b.Segments {
		a := arena{Segment: segment}
		waiting, live := map[*plan.Buffer]bool{}, map[*plan.Buffer]bool{}
		for _, buffer := range segment.Buffers {
			waiting[buffer] = buffer.Home == plan.Temporary
		}
		take := func(buffer *plan.Buffer) {
			if waiting[buffer] {
				buffer.Place, waiting[buffer], live[buffer] = a.take(buffer.Type.Bytes()), false, true
			}
		}
		for _, step := range segment.Steps {
			buffers := touched(step)
			for _, buffer := range buffers {
				take(buffer)
			}
			for _, buffer := range buffers {
				if live[buffer] && lastUse[buffer] == step {
					a.free, live[buffer] = append(a.free, buffer.Place), false
				}
			}
		}
		for _, empty := range segment.Buffers {
			take(empty)
		}
	}
}

func touched(step plan.Step) []*plan.Buffer {
	var operands []plan.Operand
	switch step := step.(type) {
	case *plan.Launch:
		var buffers []*plan.Buffer
		for _, l := range step.Forms() {
			buffers = append(buffers, l.Buffers...)
		}
		return buffers
	case *plan.Fill:
		return []*plan.Buffer{step.To}
	case *plan.Bind:
		return []*plan.Buffer{step.Values.Buffer}
	case *plan.Call:
		operands = step.Args
	case *plan.If:
		operands = step.Args
	case *plan.Loop:
		operands = step.Args
	}
	buffers := make([]*plan.Buffer, len(operands))
	for i, operand := range operands {
		buffers[i] = operand.Buffer
	}
	return buffers
}

type arena struct {
	*plan.Segment
	free []int // regions, the one freed last at the end
}

const (
	// candidates bounds the search, so that planning takes linear time.
	candidates = 32
	// longestSize bounds the text of a region's size, which grows with each unproven maximum.
	longestSize = 400
)

// take returns the free region that is nearest in size and, among equals, likeliest to be in cache.
func (a *arena) take(size dim.Expr) int {
	best, least, want := -1, 0.0, size.Estimate()
	for i := len(a.free) - 1; i >= max(len(a.free)-candidates, 0); i-- {
		region := a.Regions[a.free[i]]
		have := region.Estimate()
		misfit := max(have, want) / max(min(have, want), 1)
		if (best < 0 || misfit < least) && misfit <= 16 && (size.AtMost(region) || len(region.String()) < longestSize) {
			best, least = i, misfit
		}
	}
	if best < 0 {
		a.Regions = append(a.Regions, size)
		return len(a.Regions) - 1
	}
	region := a.free[best]
	a.free = slices.Delete(a.free, best, best+1)
	a.Regions[region] = dim.Max(a.Regions[region], size)
	return region
}
