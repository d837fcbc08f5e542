package tensorfile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// A table is the rows of a file, from some row on.
type table struct {
	rows []row
	marks
	note notes
}

// readCSV gives each input the column that is headed by its name. If none is, the table is one value.
func readCSV(data []byte, ports []specialise.Port, note notes) (contents, error) {
	data, err := text(data)
	if err != nil {
		return nil, err
	}
	rows, separator, err := readRows(data, ports)
	if err != nil {
		return nil, err
	} else if len(rows) == 0 {
		return nil, errors.New("it is empty")
	}
	var once sync.Once // and not for each column
	all := table{rows, marksOf(rows, separator), func(text string) { once.Do(func() { note(text) }) }}
	widest := 0 // of the rows above
	for i, header := range rows[:min(len(rows), headings(rows)+1)] {
		if names := headerNames(header, widest, ports); names != nil {
			return all.from(i+1).columns(names, header.line), nil
		}
		widest = max(widest, len(header.cells))
	}
	if i := slices.IndexFunc(rows, func(r row) bool { return len(r.cells) == 1 && namesStrings(ports, r.cells[0]) }); i > 0 {
		note(fmt.Sprintf("line %d has the input's name, and is read as data; if it is a header, delete the lines above it", rows[i].line))
	}
	return contents{"": all.whole}, nil
}

// namesStrings reports whether an input of strings has that name, in any case.
func namesStrings(ports []specialise.Port, name string) bool {
	return slices.ContainsFunc(ports, func(p specialise.Port) bool { return takesStrings(p) && strings.EqualFold(p.Name, name) })
}

func takesStrings(p specialise.Port) bool { return p.Type.Elem == dtype.String }

func (t table) from(first int) table {
	t.rows = t.rows[first:]
	return t
}

// headings counts the titles and headers above the first row with a number in it.
func headings(rows []row) int {
	if i := slices.IndexFunc(rows, func(r row) bool { return slices.ContainsFunc(r.cells, numeric.MatchString) }); i >= 0 {
		return i
	}
	return len(rows)
}

// headerNames returns the cells of r if it is a header: one names an input that takes one value a row.
// A lone string that equals its input's name is data, unless the rows above are narrower, as titles are.
func headerNames(r row, widestAbove int, ports []specialise.Port) []string {
	names := make([]string, len(r.cells))
	for k, cell := range r.cells {
		names[k] = strings.TrimSpace(cell)
	}
	var named []specialise.Port
	for _, p := range ports {
		if k := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, p.Name) }); k >= 0 && !slices.Contains(names, p.Name) {
			names[k] = p.Name
		}
		if slices.Contains(names, p.Name) && (len(p.Type.Shape) < 2 || dim.Product(p.Type.Shape[1:]...) == dim.One) {
			named = append(named, p)
		}
	}
	if len(named) == 0 || len(named) == 1 && takesStrings(named[0]) && widestAbove >= len(names) {
		return nil
	}
	return names
}

// columns has an entry for each name of the header on a line.
func (t table) columns(names []string, line int) contents {
	c := contents{}
	for k, name := range names {
		c[name] = func(want graph.Type) (*value.Value, error) {
			if slices.Index(names, name) != k {
				return nil, fmt.Errorf("line %d has two columns of that name", line)
			}
			return t.tensor(k, k+1, len(names), want)
		}
	}
	delete(c, "")
	return c
}

// whole reads all the columns as one value.
func (t table) whole(want graph.Type) (*value.Value, error) {
	first := 0 // the first column of data
	if rows := t.rows; want.Elem != dtype.String {
		start := headings(rows)
		if start < len(rows)-1 && countsColumns(rows[start], rows[start+1]) {
			if rows[start].cells[0] != "" {
				return nil, fmt.Errorf("line %d may be data or the numbers of the columns; delete it, or write its 0 as 0.0", rows[start].line)
			}
			start++
		}
		if 0 < start && start < len(rows) && rows[start-1].cells[0] == "" && len(rows[start-1].cells) == len(rows[start].cells) { // pandas and R leave the index unnamed
			first = 1
		}
		t = t.from(start)
	}
	if len(t.rows) == 0 {
		return nil, errors.New("it has no rows of data")
	}
	model := t.rows[0]
	if want.Elem == dtype.String { // any row may end in empty ones
		model = slices.MaxFunc(t.rows, func(a, b row) int { return len(a.cells) - len(b.cells) })
	}
	width := len(model.cells)
	for _, r := range t.rows {
		if len(r.cells) != width && (want.Elem != dtype.String || r.fields < width) {
			return nil, fmt.Errorf("line %d has %d values, but line %d has %d", r.line, len(r.cells), model.line, width)
		}
	}
	return t.tensor(first, width, width, want)
}

// countsColumns reports whether r looks like the header 0,1,2 that pandas gives columns with no names.
func countsColumns(r, next row) bool {
	cells := r.cells
	if cells[0] == "" {
		cells = cells[1:]
	}
	for i, cell := range cells {
		if cell != strconv.Itoa(i) {
			return false
		}
	}
	return len(r.cells) > 2 || r.cells[0] == "" || strings.Contains(next.cells[0], ".")
}

// tensor reads the columns from first up to end, of rows that are at most width long.
func (t table) tensor(first, end, width int, want graph.Type) (*value.Value, error) {
	shape, err := fit(len(t.rows), end-first, want)
	if err != nil {
		return nil, err
	}
	v, i := value.New(want.Elem, shape...), 0
	for _, r := range t.rows {
		if len(r.cells) > width {
			return nil, fmt.Errorf("line %d has %d values, but the header has %d", r.line, len(r.cells), width)
		}
		for k := first; k < end; k, i = k+1, i+1 {
			cell := ""
			if k < len(r.cells) {
				cell = r.cells[k]
			}
			if err := t.parse(v, i, cell); err != nil {
				return nil, fmt.Errorf("line %d, column %d: %w", r.line, k+1, err)
			}
		}
	}
	if text := gaps(t.rows); text != "" {
		t.note(text)
	}
	return v, nil
}
