// Package layered places the boxes of a directed acyclic graph in rows, so that it reads from the top down.
//
// No two boxes overlap, and no arrow passes through one: arrows turn only in the gaps between rows,
// and those of one box that skip rows share a straight trunk that runs beside them.
package layered

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// Sizes in pixels. A box holds two lines of about 27 characters.
const (
	boxWidth, boxHeight = 196, 44
	columnGap, rowGap   = 14, 34
	trunkGap            = 9
	margin              = 24
	// mostAbreast keeps the picture within the width of a window.
	mostAbreast = 4
	// sweeps is how often the rows are adjusted, downwards and upwards in turn. More change little.
	sweeps = 5
)

// Layout is a picture, in pixels.
type Layout struct {
	Width     float64 `json:"width"`
	Height    float64 `json:"height"`
	BoxWidth  float64 `json:"box_width"`
	BoxHeight float64 `json:"box_height"`
	RowGap    float64 `json:"row_gap"`
	Places    []Place `json:"places"`
}

// Place is where a box is.
type Place struct {
	X     float64 `json:"x"`     // of its middle
	Y     float64 `json:"y"`     // of its top
	Trunk float64 `json:"trunk"` // the x of its arrows between the rows that they skip
}

type arrangement struct {
	from, to [][]int
	row      []int
	rows     [][]int
	x        []float64
}

// Arrange lays out a graph, in which from[i] lists the earlier boxes that have an arrow to box i.
func Arrange(from [][]int) Layout {
	a := &arrangement{from: from, to: make([][]int, len(from)), row: make([]int, len(from)), x: make([]float64, len(from))}
	for i := range from {
		for _, j := range from[i] {
			a.to[j] = append(a.to[j], i)
		}
	}
	a.assignRows()
	for sweep := range sweeps {
		rows, neighbours := slices.All(a.rows), a.from
		if sweep%2 == 1 {
			rows, neighbours = slices.Backward(a.rows), a.to
		}
		for _, row := range rows {
			a.place(row, neighbours)
		}
	}
	return a.finish(a.trunks())
}

// assignRows puts each box as near as there is room to its first reader, so that the inputs of a late
// layer stand beside that layer. A box that has no reader follows what it reads.
func (a *arrangement) assignRows() {
	below := func(i int) (row int) {
		for k, j := range a.from[i] {
			if k == 0 || a.row[j] >= row {
				row = a.row[j] + 1
			}
		}
		return row
	}
	taken := map[int]int{}
	seat := func(i, row, step int) {
		for taken[row] == mostAbreast {
			row += step
		}
		a.row[i] = row
		taken[row]++
	}
	for i := range a.from {
		a.row[i] = below(i)
	}
	for i, readers := range slices.Backward(a.to) {
		// An output must not hold back a box that later ones read as well.
		if inner := slices.DeleteFunc(slices.Clone(readers), func(j int) bool { return len(a.to[j]) == 0 }); len(inner) > 0 {
			readers = inner
		}
		if len(readers) > 0 {
			seat(i, a.row[slices.MinFunc(readers, func(j, k int) int { return a.row[j] - a.row[k] })]-1, -1)
		}
	}
	for i, readers := range a.to {
		if len(readers) == 0 {
			seat(i, below(i), 1)
		}
	}
	used := slices.Sorted(maps.Keys(taken))
	a.rows = make([][]int, len(used))
	for i := range a.row {
		a.row[i], _ = slices.BinarySearch(used, a.row[i])
		a.rows[a.row[i]] = append(a.rows[a.row[i]], i)
	}
}

// place orders a row by where its boxes want to be, which is at the mean of their neighbours in the
// next row, and moves them from there by the least squares that part them.
func (a *arrangement) place(row []int, neighbours [][]int) {
	for _, i := range row {
		sum, count := 0.0, 0.0
		for _, j := range neighbours[i] {
			if gap := a.row[i] - a.row[j]; gap == 1 || gap == -1 {
				sum, count = sum+a.x[j], count+1
			}
		}
		if count > 0 {
			a.x[i] = sum / count
		}
	}
	slices.SortStableFunc(row, func(i, j int) int { return cmp.Compare(a.x[i], a.x[j]) })

	// A run is boxes that touch. Less their own widths, the runs' means must ascend.
	const pitch = boxWidth + columnGap
	type run struct{ sum, count float64 }
	var runs []run
	for k, i := range row {
		r := run{a.x[i] - float64(k*pitch), 1}
		for ; len(runs) > 0 && runs[len(runs)-1].sum*r.count > r.sum*runs[len(runs)-1].count; runs = runs[:len(runs)-1] {
			r = run{r.sum + runs[len(runs)-1].sum, r.count + runs[len(runs)-1].count}
		}
		runs = append(runs, r)
	}
	// A row is drawn towards the middle, or a deep graph would drift sideways layer by layer.
	drift := 0.0
	for _, i := range row {
		drift += a.x[i] / float64(len(row))
	}
	k := 0
	for _, r := range runs {
		for range int(r.count) {
			a.x[row[k]] = math.Round(r.sum/r.count-drift) + float64(k*pitch)
			k++
		}
	}
}

// trunks finds the x of each box's trunk. The short ones come first, and so lie innermost.
func (a *arrangement) trunks() []float64 {
	left, right := make([]float64, len(a.rows)), make([]float64, len(a.rows))
	for r, row := range a.rows {
		left[r], right[r] = a.x[row[0]]-boxWidth/2-trunkGap, a.x[row[len(row)-1]]+boxWidth/2+trunkGap
	}
	end, order := make([]int, len(a.to)), []int{}
	for i, readers := range a.to {
		for _, j := range readers {
			end[i] = max(end[i], a.row[j])
		}
		if end[i] > a.row[i]+1 {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(i, j int) int { return (end[i] - a.row[i]) - (end[j] - a.row[j]) })
	trunks := slices.Clone(a.x)
	for _, i := range order {
		side := right[a.row[i]+1 : end[i]]
		trunks[i] = max(slices.Max(side)+trunkGap, a.x[i])
		other := left[a.row[i]+1 : end[i]]
		if x := min(slices.Min(other)-trunkGap, a.x[i]); a.x[i]-x < trunks[i]-a.x[i] {
			side, trunks[i] = other, x
		}
		for r := range side {
			side[r] = trunks[i]
		}
	}
	return trunks
}

func (a *arrangement) finish(trunks []float64) Layout {
	var left, right float64
	for i, x := range a.x {
		left, right = min(left, x-boxWidth/2, trunks[i]), max(right, x+boxWidth/2, trunks[i])
	}
	l := Layout{
		Width: right - left + 2*margin, Height: float64(len(a.rows)*(boxHeight+rowGap) - rowGap + 2*margin),
		BoxWidth: boxWidth, BoxHeight: boxHeight, RowGap: rowGap,
	}
	for i, x := range a.x {
		l.Places = append(l.Places, Place{x - left + margin, float64(margin + a.row[i]*(boxHeight+rowGap)), trunks[i] - left + margin})
	}
	return l
}
