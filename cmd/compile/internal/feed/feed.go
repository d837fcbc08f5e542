// Package feed gathers a model's inputs from where the command line says they are: files, text, a
// folder of test data, or nowhere, in which case it makes them up.
package feed

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/smelt/smelt/cmd/compile/internal/tensorfile"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/suggest"
	"github.com/smelt/smelt/internal/support/value"
)

// Values are inputs by name.
type Values map[string]*value.Value

// Ordered returns the value of each port that has no default.
func (values Values) Ordered(ports []specialise.Port) []*value.Value {
	ordered := []*value.Value{}
	for _, port := range required(ports) {
		ordered = append(ordered, values[port.Name])
	}
	return ordered
}

func required(ports []specialise.Port) []specialise.Port {
	return slices.DeleteFunc(slices.Clone(ports), func(p specialise.Port) bool { return p.HasDefault })
}

// Missing lists the ports that need a value and have none.
func (values Values) Missing(ports []specialise.Port) []specialise.Port {
	return slices.DeleteFunc(required(ports), func(p specialise.Port) bool { return values[p.Name] != nil })
}

// AddFolder reads input_K.pb for the Kth port with no default, unless that has a value.
func (values Values) AddFolder(folder string, ports []specialise.Port) (err error) {
	for k, port := range required(ports) {
		if values[port.Name] == nil {
			if values[port.Name], err = tensorfile.ReadNumbered(folder, k, port); err != nil {
				return err
			}
		}
	}
	return nil
}

// Add reads NAME=FILE, NAME=JSON, or a FILE whose values have names or need none. A later value of
// an input replaces an earlier one. note is as for tensorfile.Read.
func (values Values) Add(argument string, ports []specialise.Port, note func(string)) error {
	read, err := read(argument, ports, note)
	for _, v := range read {
		values[v.Name] = v.Value
	}
	return err
}

var literal = regexp.MustCompile(`^([\[{"]|(-?[\d.]+([eE][-+]?\d+)?|true|false|null)$)`)

func read(argument string, ports []specialise.Port, note func(string)) ([]tensorfile.Named, error) {
	var names []string
	for _, port := range ports { // a name may have = in it, and so may a path
		text, ok := strings.CutPrefix(argument, port.Name+"=")
		switch {
		case ok && literal.MatchString(text) && !tensorfile.Known(text):
			return tensorfile.Literal(text, port)
		case ok:
			return tensorfile.Read(text, []specialise.Port{port}, note)
		}
		names = append(names, port.Name)
	}
	if name, _, named := strings.Cut(argument, "="); named {
		if _, err := os.Stat(argument); err != nil {
			return nil, fmt.Errorf("the model has no input %q; %s", name, suggest.Hint(name, names))
		}
	}
	return tensorfile.Read(argument, ports, note)
}
