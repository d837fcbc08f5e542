package tensorfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

type row struct {
	line  int
	cells []string // up to the last that is not empty
}

// readCSV gives each input the column that is headed by its name. If none is, the table is one value.
func readCSV(data []byte, ports []specialise.Port) (contents, error) {
	data, err := text(data)
	if err != nil {
		return nil, err
	}
	if !bytes.Contains(data, []byte("\n")) { // Excel on a Mac
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	data, separators := excelHint.ReplaceAll(data, nil), "\t;,|"
	if !slices.ContainsFunc(ports, func(p specialise.Port) bool { return p.Type.Elem == dtype.String }) {
		data, separators = comment.ReplaceAll(data, nil), separators+" "
	}
	between := separator(data, separators)
	rows, err := split(data, between)
	if err != nil {
		return nil, err
	} else if len(rows) == 0 {
		return nil, errors.New("it is empty")
	}
	m := marksOf(rows, between)
	for i, header := range rows[:min(len(rows), headings(rows)+1)] {
		if c := columns(header, rows[i+1:], m, ports); len(c) > 0 {
			return c, nil
		}
	}
	return contents{"": func(t graph.Type) (*value.Value, error) { return wholeTable(rows, m, t) }}, nil
}

// separator picks the first of the choices that splits most of the first rows.
func separator(data []byte, choices string) (best rune) {
	best, most := ',', 0
	for _, choice := range choices {
		rows, _ := split(data[:min(len(data), 1<<16)], choice)
		if n := len(slices.DeleteFunc(rows, func(r row) bool { return len(r.cells) < 2 })); n > most {
			best, most = choice, n
		}
	}
	return best
}

var (
	excelHint = regexp.MustCompile(`^sep=.`)
	comment   = regexp.MustCompile(`(?m)^# .*`) // the space tells it from a spreadsheet's #N/A
)

// split returns the rows that hold anything, as far as the first error.
func split(data []byte, separator rune) (rows []row, err error) {
	r := csv.NewReader(bytes.NewReader(data))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = separator, -1, separator != '\t'
	for {
		cells, err := r.Read()
		if err == io.EOF {
			return rows, nil
		} else if err != nil {
			return rows, err
		}
		for i, cell := range cells {
			cells[i] = strings.TrimSpace(cell)
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if line, _ := r.FieldPos(0); len(cells) > 0 {
			rows = append(rows, row{line, cells})
		}
	}
}

// headings counts the titles and headers above the first row with a number in it.
func headings(rows []row) int {
	if i := slices.IndexFunc(rows, func(r row) bool { return slices.ContainsFunc(r.cells, numeric.MatchString) }); i >= 0 {
		return i
	}
	return len(rows)
}

// columns has an entry for each cell of a header, if one names an input that takes one value a row.
func columns(header row, rows []row, m marks, ports []specialise.Port) contents {
	names := slices.Clone(header.cells)
	for _, p := range ports {
		if k := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, p.Name) }); k >= 0 && !slices.Contains(names, p.Name) {
			names[k] = p.Name
		}
	}
	if !slices.ContainsFunc(ports, func(p specialise.Port) bool {
		return slices.Contains(names, p.Name) && (len(p.Type.Shape) < 2 || dim.Product(p.Type.Shape[1:]...) == dim.One)
	}) {
		return nil
	}
	c := contents{}
	for k, name := range names {
		c[name] = func(t graph.Type) (*value.Value, error) {
			if slices.Index(names, name) != k {
				return nil, fmt.Errorf("line %d has two columns of that name", header.line)
			}
			return tensorFromRows(rows, k, k+1, len(names), m, t)
		}
	}
	delete(c, "")
	return c
}

func wholeTable(rows []row, m marks, t graph.Type) (*value.Value, error) {
	first := 0 // the first column of data
	if t.Elem != dtype.String {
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
		rows = rows[start:]
	}
	if len(rows) == 0 {
		return nil, errors.New("it has no rows of data")
	}
	width := len(rows[0].cells)
	for _, r := range rows {
		if len(r.cells) != width {
			return nil, fmt.Errorf("line %d has %d values, but line %d has %d", r.line, len(r.cells), rows[0].line, width)
		}
	}
	return tensorFromRows(rows, first, width, width, m, t)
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

// tensorFromRows reads the columns from first up to end, of rows that are at most width long.
func tensorFromRows(rows []row, first, end, width int, m marks, t graph.Type) (*value.Value, error) {
	shape, err := fit(len(rows), end-first, t)
	if err != nil {
		return nil, err
	}
	v, i := value.New(t.Elem, shape...), 0
	for _, r := range rows {
		if len(r.cells) > width {
			return nil, fmt.Errorf("line %d has %d values, but the header has %d", r.line, len(r.cells), width)
		}
		for k := first; k < end; k, i = k+1, i+1 {
			cell := ""
			if k < len(r.cells) {
				cell = r.cells[k]
			}
			if err := m.parse(v, i, cell); err != nil {
				return nil, fmt.Errorf("line %d, column %d: %w", r.line, k+1, err)
			}
		}
	}
	return v, nil
}
