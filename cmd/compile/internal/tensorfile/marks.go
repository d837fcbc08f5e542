package tensorfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

// marks are what the numbers of a table show about their points and commas.
type marks struct {
	semicolons     bool // part the cells, as where a point parts thousands
	points, commas bool // are decimal marks in some number
}

var (
	// numeric matches what is meant as a number, even if it is none that can be read.
	numeric = regexp.MustCompile(`(?i)^(\PL*\d|[-+]?(nan|inf|infinity)$|(true|false|na|n/a|#n/a|null)$)`)
	// thousands matches the numbers whose one mark may be a decimal one or not.
	thousands = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
	decimal   = regexp.MustCompile(`^[-+]?\d*[.,]\d+([eE][-+]?\d+)?$`)
)

func marksOf(rows []row, separator rune) marks {
	m := marks{semicolons: separator == ';'}
	for _, r := range rows {
		for _, cell := range r.cells {
			point, comma := strings.Contains(cell, "."), strings.Contains(cell, ",")
			if (point && !m.points || comma && !m.commas) && decimal.MatchString(cell) && !thousands.MatchString(cell) {
				m.points, m.commas = m.points || point, m.commas || comma
			}
		}
	}
	return m
}

// parse sets element i of v from a cell, unless that could be read in two ways.
func (m marks) parse(v *value.Value, i int, cell string) error {
	if v.Elem == dtype.String {
		return parse(v, i, cell)
	}
	switch cell = strings.TrimSpace(cell); {
	case cell == "":
		return errors.New("the cell is empty; write nan for a float that is missing")
	case m.commas && !m.points && !strings.Contains(cell, "."):
		cell = strings.Replace(cell, ",", ".", 1)
	case strings.Contains(cell, ","), (m.semicolons || m.commas) && !m.points && thousands.MatchString(cell):
		return fmt.Errorf("%q could be read in two ways; save the table with decimal points, commas between cells and no mark between thousands", cell)
	}
	return parse(v, i, cell)
}
