package passes

import (
	"runtime"
	"slices"
	"sync"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/mapfile"
	"github.com/smelt/smelt/internal/support/value"
)

// intoPanels copies the elements of source that strided places, as [panels, axes..., width]. The
// last panel is filled up with zeros.
func intoPanels(source *value.Value, shape []int, strided graph.Strided, width int, allocate func(int) []byte) *value.Value {
	last := len(shape) - 1
	c := panelCopy{rows: []int{int(strided.Offset.Offset())}, columns: shape[last], step: int(strided.Strides[last].Offset()), width: width}
	for axis, size := range shape[:last] {
		var rows []int
		for _, start := range c.rows {
			for i := range size {
				rows = append(rows, start+i*int(strided.Strides[axis].Offset()))
			}
		}
		c.rows = rows
	}
	panels := (c.columns + width - 1) / width
	out := &value.Value{Elem: source.Elem, Shape: slices.Concat([]int{panels}, shape[:last], []int{width})}
	out.Data = allocate(out.Len() * source.Elem.Size())

	copyPanels := map[int]func(c panelCopy, to, from []byte, first, last int){
		1: copyPanels[uint8], 2: copyPanels[uint16], 4: copyPanels[uint32], 8: copyPanels[uint64], 16: copyPanels[[2]uint64],
	}[source.Elem.Size()]
	inParallel(panels, len(out.Data), func(first, last int) { copyPanels(c, out.Data, source.Data, first, last) })
	mapfile.Evict(source.Data)
	return out
}

// inParallel divides panels among as many goroutines as are worth starting for that many bytes.
func inParallel(panels, bytes int, do func(first, last int)) {
	var all sync.WaitGroup
	parts := min(runtime.GOMAXPROCS(0), 1+bytes/smallConstant, max(panels, 1))
	for part := 1; part < parts; part++ {
		all.Go(func() { do(panels*part/parts, panels*(part+1)/parts) })
	}
	do(0, panels/parts)
	all.Wait()
}

type panelCopy struct {
	rows                 []int // where each starts in the source
	columns, step, width int
}

// copyPanels takes a band of rows at a time, so that it reads whole pages of the source whichever
// way that lies.
func copyPanels[T any](c panelCopy, toBytes, fromBytes []byte, first, last int) {
	to, from := value.Cast[T](toBytes), value.Cast[T](fromBytes)
	band := len(c.rows)
	if c.step == 1 {
		band = 16
	}
	for top := 0; top < len(c.rows); top += band {
		for panel := first; panel < last; panel++ {
			column := panel * c.width
			width := min(c.width, c.columns-column)
			for i, start := range c.rows[top:min(top+band, len(c.rows))] {
				row, at := to[(panel*len(c.rows)+top+i)*c.width:][:width], start+column*c.step
				switch {
				case c.step == 1 && width == kernel.Panel:
					*(*[kernel.Panel]T)(row) = [kernel.Panel]T(from[at:])
				case c.step == 1:
					copy(row, from[at:])
				default:
					for j := range row {
						row[j] = from[at+j*c.step]
					}
				}
			}
		}
	}
}
