package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"time"

	"github.com/smelt/smelt/cmd/compile/internal/gotarget"
	"github.com/smelt/smelt/cmd/compile/internal/progress"
	"github.com/smelt/smelt/cmd/compile/internal/tensorfile"
	"github.com/smelt/smelt/codegen/gosource"
	"github.com/smelt/smelt/internal/support/standalone"
	"github.com/spf13/cobra"
)

// goTarget is the target that runs in a program of its own, so only the command line has it.
const goTarget = "go"

func emitGo(cmd *cobra.Command, flags *buildFlags, path string) error {
	dir, err := filepath.Abs(flags.out)
	if err != nil {
		return err
	}
	options := gosource.Options{Package: cmp.Or(flags.pkg, filepath.Base(dir)), Source: filepath.Base(path)}
	if err := gosource.CheckPackage(options.Package); err != nil {
		return misusef("%w; give one with --package", err)
	}
	source, sample, err := flags.sourceAndSample(path)
	if err != nil {
		return err
	}
	defer source.Close()
	untested, err := gotarget.Emit(cmd.Context(), source, sample, flags.out, options)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	} else if untested != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "compile: the package has no test, since", untested)
	}
	return nil
}

// runAsGo runs a model on the target "go", and then times it for a while unless that is 0.
func (f *runFlags) runAsGo(cmd *cobra.Command, path string, measure time.Duration) (*standalone.Report, []tensorfile.Named, error) {
	source, s, err := f.source(path)
	if err != nil {
		return nil, nil, err
	}
	defer source.Close()
	ports := gotarget.Required(source)
	inputs, err := f.inputs.read(cmd, ports)
	if err != nil {
		return nil, nil, err
	}
	progress.Say(cmd.Context(), "building and running the Go package")
	job := standalone.Job{Inputs: inputs.Ordered(ports), Threads: s.Threads, MaxBytes: s.MemoryLimit, Measure: measure}
	report, err := gotarget.Run(cmd.Context(), source, job)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	var outputs []tensorfile.Named
	_, ports = source.Ports()
	for k, port := range ports {
		outputs = append(outputs, tensorfile.Named{Name: port.Name, Value: report.Outputs[k]})
	}
	return report, outputs, nil
}
