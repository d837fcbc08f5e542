package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/cmd/compile/internal/inspect"
	"github.com/smelt/smelt/internal/atomicfile"
	"github.com/smelt/smelt/internal/model/compiler"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/passes"
)

type inspectFlags struct {
	modelFlags
	in                        inputFlags
	stage, after, kernel, why string // what to show: one at most
	json, dot, html           bool   // in which form: one at most
	emit, out                 string
}

func inspectCommand() *cobra.Command {
	var f inspectFlags
	cmd := &cobra.Command{
		Use:   "inspect MODEL",
		Short: "Show what the compiler made of a model",
		Long: `Show a model's signature, its kernels and the order in which they run; or one stage, kernel or value.

Inputs are needed only where they decide the model's structure. --html times the model on them, and
makes some up if there are none.`,
		Example: `  compile inspect model.onnx
  compile inspect model.onnx --html -o model.html
  compile inspect model.onnx --stage imported --dot | dot -Tsvg > imported.svg
  compile inspect model.onnx --kernel k3 --emit asm
  compile inspect model.onnx --why /encoder/layer.0/output/Add`,
		RunE: verb(f.run),
	}
	f.addCompiling(cmd)
	f.addTarget(cmd)
	f.in.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.stage, "stage", "", "show the model at a `STAGE`: imported, fused or lowered")
	flags.StringVar(&f.after, "after", "", "show the graph after a `PASS`, named as for --skip")
	flags.StringVar(&f.kernel, "kernel", "", "show the kernel `NAME`, such as k0, with its code")
	flags.StringVar(&f.emit, "emit", "", "show only that kernel's code in a `LANGUAGE`: ir, go, asm or cuda")
	flags.StringVar(&f.why, "why", "", "say whether an ONNX `VALUE`, or the node of that name, is stored or fused away, and why")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	flags.BoolVar(&f.dot, "dot", false, "print a graph for Graphviz")
	flags.BoolVar(&f.html, "html", false, "print a web page with a picture of the kernels, their code and their times")
	flags.IntVar(&f.threads, "threads", 0, "let --html time the model on `N` threads (default: one for each CPU)")
	flags.StringVarP(&f.out, "out", "o", "", "write to `FILE` in place of standard output")
	cmd.MarkFlagsMutuallyExclusive("stage", "after", "kernel", "why", "html")
	cmd.MarkFlagsMutuallyExclusive("json", "dot", "html")
	offer(cmd, "stage", slices.Sorted(maps.Keys(inspect.Stages)))
	offer(cmd, "after", passes.Names())
	offer(cmd, "emit", []string{inspect.IR, inspect.Go, inspect.Assembly, inspect.CUDA})
	return cmd
}

func (f *inspectFlags) check(path string) error {
	languages := inspect.Languages(f.target)
	switch {
	case f.target == settings.Reference:
		return misusef("the target %q has no kernels; it runs what --stage imported shows", f.target)
	case f.stage != "" && inspect.Stages[f.stage] == nil:
		return misusef("--stage is %q, but must be imported, fused or lowered", f.stage)
	case f.after != "" && !slices.Contains(passes.Names(), f.after):
		return misusef("--after is %q, but the passes are %s", f.after, strings.Join(passes.Names(), ", "))
	case f.emit != "" && f.kernel == "":
		return misusef("--emit needs --kernel")
	case f.emit == inspect.CUDA && f.target != settings.CUDA:
		return misusef("--emit cuda needs --target cuda, which has kernels of its own")
	case f.emit != "" && !slices.Contains(languages, f.emit):
		return misusef("--emit is %q, but the target %q has %s", f.emit, f.target, strings.Join(languages, ", "))
	case sameFile(path, f.out):
		return misusef("-o names the model itself")
	}
	return nil
}

func (f *inspectFlags) run(cmd *cobra.Command, path string) (err error) {
	if err := f.check(path); err != nil {
		return err
	}
	var subject inspect.Subject
	if subject.Source, subject.Settings, err = f.source(path); err != nil {
		return err
	}
	defer subject.Source.Close()
	if f.in.given != nil || f.in.data != "" || f.in.random || f.in.sizes != nil {
		ports, _ := subject.Source.Ports()
		values, err := f.in.read(cmd, ports)
		if err != nil {
			return err
		}
		subject.Sample = values.Ordered(ports)
	}
	write, err := f.answer(cmd, subject, filepath.Base(path))
	if err != nil {
		return compiler.Named(path, err)
	}
	buffered := func(w io.Writer) error {
		buffer := bufio.NewWriter(w)
		return errors.Join(write(buffer), buffer.Flush())
	}
	if f.out != "" {
		return atomicfile.Write(f.out, buffered)
	}
	return buffered(cmd.OutOrStdout())
}

// answer does all the work, and returns the function that writes its result.
func (f *inspectFlags) answer(cmd *cobra.Command, subject inspect.Subject, title string) (func(io.Writer) error, error) {
	if f.html {
		page, err := subject.Page(cmd.Context(), title)
		if err != nil {
			return nil, err
		} else if page.Untimed != "" {
			fmt.Fprintln(cmd.ErrOrStderr(), "compile: the page has no times:", page.Untimed)
		}
		return page.Write, nil
	}
	view, err := f.view(subject)
	return func(w io.Writer) error {
		switch {
		case f.json:
			return printJSON(w, view.Data)
		case f.dot:
			view.Diagram.PrintDOT(w, view.Caption)
		default:
			view.Data.Print(w)
		}
		return nil
	}, err
}

func (f *inspectFlags) view(subject inspect.Subject) (inspect.View, error) {
	switch {
	case f.stage != "":
		return inspect.Stages[f.stage](subject)
	case f.after != "":
		return subject.After(f.after)
	case f.kernel != "":
		return subject.Kernel(f.kernel, f.emit)
	case f.why != "":
		return subject.Why(f.why)
	}
	view, err := subject.Overview()
	if needs, depends := errors.AsType[*specialise.Needs](err); depends && subject.Sample == nil && !f.dot {
		return subject.Undecided(needs), nil
	}
	return view, err
}
