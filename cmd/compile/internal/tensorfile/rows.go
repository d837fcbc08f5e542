package tensorfile

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/model/specialise"
)

// A row is one that holds anything.
type row struct {
	line    int
	cells   []string // up to the last that holds anything
	fields  int      // how many there are with the empty ones
	skipped []int    // the lines of the empty rows just above
}

var (
	excelHint = regexp.MustCompile(`^sep=.`)
	comment   = regexp.MustCompile(`(?m)^# .*`) // the space tells it from a spreadsheet's #N/A
)

// readRows cuts a table into cells. Where a port takes strings, a quoted cell is kept as it is, even if
// it is empty. Where none does, spaces may part cells and there may be comments.
func readRows(data []byte, ports []specialise.Port) (rows []row, separator rune, err error) {
	hasStrings := slices.ContainsFunc(ports, takesStrings)
	if !bytes.Contains(data, []byte("\n")) { // Excel on a Mac
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	data = excelHint.ReplaceAll(data, nil)
	s, separators := splitter{bytes.Split(data, []byte("\n")), hasStrings}, "\t;,|"
	if !hasStrings {
		data, separators = comment.ReplaceAll(data, nil), separators+" "
	}
	// Under a header of one column, nothing is a separator.
	if separator = noSeparator; !namesStrings(ports, strings.Trim(string(s.lines[0]), "\" \r")) {
		separator = s.separator(data, separators)
	}
	rows, err = s.split(data, separator)
	return rows, separator, err
}

// noSeparator is a code point that is set aside as no character.
const noSeparator = '\uffff'

// A splitter has the lines of a file, to see the quotes and the empty lines that package csv hides.
type splitter struct {
	lines      [][]byte
	hasStrings bool
}

// separator picks the first of the choices that splits most of the first rows.
func (s splitter) separator(data []byte, choices string) (best rune) {
	best, most := ',', 0
	for _, choice := range choices {
		rows, _ := s.split(data[:min(len(data), 1<<16)], choice)
		if n := len(slices.DeleteFunc(rows, func(r row) bool { return len(r.cells) < 2 })); n > most {
			best, most = choice, n
		}
	}
	return best
}

// split returns the rows as far as the first error.
func (s splitter) split(data []byte, separator rune) (rows []row, err error) {
	r := csv.NewReader(bytes.NewReader(data))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = separator, -1, separator != '\t'
	for next := 1; ; { // the line below the last row
		cells, err := r.Read()
		if err == io.EOF {
			return rows, nil
		} else if err != nil {
			return rows, err
		}
		found := row{fields: len(cells)}
		found.line, _ = r.FieldPos(0)
		last, _ := r.FieldPos(len(cells) - 1)
		last += strings.Count(cells[len(cells)-1], "\n")
		for i, cell := range cells {
			line, column := r.FieldPos(i)
			text := s.lines[line-1]
			kept := s.hasStrings && bytes.HasPrefix(text[min(column-1, len(text)):], []byte(`"`))
			if !kept {
				cells[i] = strings.TrimSpace(cell)
			}
			if kept || cells[i] != "" {
				found.cells = cells[:i+1]
			}
		}
		if found.cells == nil {
			continue
		}
		for ; next < found.line; next++ {
			if !bytes.HasPrefix(s.lines[next-1], []byte("# ")) {
				found.skipped = append(found.skipped, next)
			}
		}
		rows, next = append(rows, found), last+1
	}
}

// gaps says where empty rows lie between rows of data, or gives "".
func gaps(rows []row) string {
	var lines []int
	for _, r := range rows[min(1, len(rows)):] {
		lines = append(lines, r.skipped...)
	}
	const effect = "so later outputs do not line up with the file's rows"
	switch len(lines) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("line %d is empty and is skipped, %s", lines[0], effect)
	}
	return fmt.Sprintf("line %d and %d more are empty and are skipped, %s", lines[0], len(lines)-1, effect)
}
