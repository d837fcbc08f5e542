package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/cmd/compile/internal/feed"
	"github.com/smelt/smelt/cmd/compile/internal/progress"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/spf13/cobra"
)

// inputFlags are the flags that say where a model's inputs come from.
type inputFlags struct {
	given  []string
	data   string
	random bool
	sizes  map[string]int
	values feed.Values // once they are read
}

func (f *inputFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.given, "input", nil, "read an input, as `NAME=FILE` (.npy, .npz, .pb, .json, .csv), as NAME=JSON, or as just FILE")
	flags.StringVar(&f.data, "data", "", "read the Kth input from `DIR`/input_K.pb")
	flags.BoolVar(&f.random, "random", false, "make up the inputs that are not given")
	flags.StringToIntVar(&f.sizes, "size", nil, "with --random, give a dim a size, as `NAME=SIZE`")
	flags.Lookup("size").DefValue = "" // not [], in the help
	cmd.MarkFlagDirname("data")
}

// read returns a value for each port that needs one.
func (f *inputFlags) read(cmd *cobra.Command, ports []specialise.Port) (feed.Values, error) {
	switch {
	case f.values != nil:
		return f.values, nil
	case f.random && f.data != "":
		return nil, misusef("--data gives all the inputs, which leaves none for --random")
	case len(f.sizes) > 0 && !f.random:
		return nil, misusef("--size needs --random")
	case len(f.sizes) > 0 && slices.Min(slices.Collect(maps.Values(f.sizes))) < 0:
		return nil, misusef("--size must not be negative")
	}
	progress.Say(cmd.Context(), "reading the inputs")
	values := feed.Values{}
	f.values = values
	for _, argument := range f.given {
		if err := values.Add(argument, ports, func(note string) { fmt.Fprintln(cmd.ErrOrStderr(), "compile:", note) }); err != nil {
			return nil, err
		}
	}
	switch missing := values.Missing(ports); {
	case f.data != "":
		return values, values.AddFolder(f.data, ports)
	case f.random:
		guessed, err := values.AddRandom(ports, f.sizes)
		if len(guessed) > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "compile: guessing --size %s\n", spellSizes(guessed))
		}
		return values, err
	case len(missing) > 0:
		err := fmt.Errorf("input %q is missing: give a %v with --input, or use --data or --random", missing[0].Name, missing[0].Type)
		if len(f.given) == 0 {
			return nil, misuse{err}
		}
		return nil, err
	}
	return values, nil
}

func spellSizes(sizes map[string]int) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		pairs = append(pairs, fmt.Sprintf("%s=%d", name, sizes[name]))
	}
	text := strings.Join(pairs, ",")
	if strings.ContainsAny(text, " *()[]") {
		return "'" + text + "'"
	}
	return text
}

// sourceAndSample opens a model whose source is to be emitted, and reads the inputs of --data if there are any.
func (f *buildFlags) sourceAndSample(path string) (specialise.Source, []*value.Value, error) {
	source, _, err := f.source(path)
	if err != nil || f.data == "" {
		return source, nil, err
	}
	sample, err := readSample(f.data, source)
	if err != nil {
		source.Close()
		return nil, nil, err
	}
	return source, sample, nil
}

// readSample reads a folder of test data, in the order of the inputs.
func readSample(folder string, source specialise.Source) ([]*value.Value, error) {
	ports, _ := source.Ports()
	values := feed.Values{}
	if missing := values.Missing(ports); folder == "" && len(missing) > 0 {
		return nil, misusef("the model takes input %q: give it with --data", missing[0].Name)
	}
	err := values.AddFolder(folder, ports)
	return values.Ordered(ports), err
}

func public(values feed.Values) smelt.Values {
	hidden := smelt.Values{}
	for name, v := range values {
		hidden[name] = (*smelt.Value)(value.Hide(v))
	}
	return hidden
}
