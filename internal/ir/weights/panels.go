package weights

import (
	"cmp"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/mapfile"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/value"
)

// Panels is the form [panels, axes..., Width] of a view [axes..., columns], in which a GEMM reads each
// panel of columns from start to end. The last panel is filled up with zeros.
const Panels = "panels"

// LayoutOf returns a layout of the view of a constant that has a static type and strides.
func LayoutOf(form string, width int, t graph.Type, view graph.Strided) Layout {
	l := Layout{Form: form, Width: width, Size: t.Elem.Size(), Offset: int(view.Offset.Offset())}
	l.Shape, _ = t.Static()
	for axis, stride := range view.Strides {
		if l.Strides = append(l.Strides, int(stride.Offset())); l.Shape[axis] == 1 {
			l.Strides[axis] = 0
		}
	}
	return l
}

// PackedShape is the shape of the form Panels.
func (l Layout) PackedShape() []int {
	last := len(l.Shape) - 1
	return slices.Concat([]int{(l.Shape[last] + l.Width - 1) / l.Width}, l.Shape[:last], []int{l.Width})
}

// FillPanels writes the form Panels of a constant's bytes.
func (l Layout) FillPanels(to, from []byte) {
	l.copy(to, from, false)
	mapfile.Evict(from)
}

// Rows returns where each row of the view starts in the constant.
func (l Layout) Rows() []int {
	rows := []int{l.Offset}
	for axis, size := range l.Shape[:len(l.Shape)-1] {
		outer := rows
		rows = make([]int, 0, len(outer)*size)
		for _, start := range outer {
			for i := range size {
				rows = append(rows, start+i*l.Strides[axis])
			}
		}
	}
	return rows
}

// copy moves elements from a constant to its panels, or back.
func (l Layout) copy(packed, source []byte, back bool) {
	last := len(l.Shape) - 1
	c := panelCopy{rows: l.Rows(), columns: l.Shape[last], step: l.Strides[last], width: l.Width, back: back}
	InParallel(l.PackedShape()[0], len(packed), func(first, last int) { copiers[l.Size](c, packed, source, first, last) })
}

// InParallel divides panels among as many goroutines as are worth starting for that many bytes.
func InParallel(panels, bytes int, do func(first, last int)) {
	const worthStarting = 256 << 10
	var all sync.WaitGroup
	parts := min(runtime.GOMAXPROCS(0), 1+bytes/worthStarting, max(panels, 1))
	failures := make([]error, parts)
	run := func(part int) {
		defer fault.Contain(&failures[part], debug.SetPanicOnFault(true)) // the weights' file may have been cut short
		do(panels*part/parts, panels*(part+1)/parts)
	}
	for part := 1; part < parts; part++ {
		all.Go(func() { run(part) })
	}
	run(0)
	if all.Wait(); cmp.Or(failures...) != nil {
		panic(cmp.Or(failures...))
	}
}

type panelCopy struct {
	rows                 []int // where each starts in the source
	columns, step, width int
	back                 bool
}

// copiers has one for each size of element.
var copiers = map[int]func(c panelCopy, packed, source []byte, first, last int){
	1: copyPanels[uint8], 2: copyPanels[uint16], 4: copyPanels[uint32], 8: copyPanels[uint64], 16: copyPanels[[2]uint64],
}

// copyPanels takes a band of rows at a time, so that it reads whole pages of the source whichever
// way that lies.
func copyPanels[T any](c panelCopy, packedBytes, sourceBytes []byte, first, last int) {
	packed, source := value.Cast[T](packedBytes), value.Cast[T](sourceBytes)
	band := len(c.rows)
	if c.step == 1 {
		band = 16
	}
	for top := 0; top < len(c.rows); top += band {
		for panel := first; panel < last; panel++ {
			column := panel * c.width
			width := min(c.width, c.columns-column)
			for i, start := range c.rows[top:min(top+band, len(c.rows))] {
				row, at := packed[(panel*len(c.rows)+top+i)*c.width:][:width], start+column*c.step
				switch {
				case c.back:
					for j, element := range row {
						source[at+j*c.step] = element
					}
				case c.step == 1 && width == kernel.Panel:
					*(*[kernel.Panel]T)(row) = [kernel.Panel]T(source[at:])
				case c.step == 1:
					copy(row, source[at:])
				default:
					for j := range row {
						row[j] = source[at+j*c.step]
					}
				}
			}
		}
	}
}
