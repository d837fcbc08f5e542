package gotarget

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"

	"github.com/smelt/smelt/codegen/gosource"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/standalone"
	"github.com/smelt/smelt/internal/support/value"
)

// Run emits the package for a job's inputs, builds it with the go command, and has it do the job.
func Run(ctx context.Context, source specialise.Source, job standalone.Job) (*standalone.Report, error) {
	p, fixed, err := Specialise(source, append([]*value.Value{}, job.Inputs...), plan.CPU)
	if err != nil {
		return nil, err
	}
	// The weights stay out of the build, which Go's cache then serves for less.
	files, err := gosource.Emit(p, gosource.Options{Package: "main", Fixed: fixed, EmbedLimit: -1, Driver: true})
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "smelt")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := gosource.Write(dir, append(files, gosource.File{Name: "go.mod", Parts: [][]byte{goMod()}})); err != nil {
		return nil, err
	}
	program := filepath.Join(dir, "model.exe")
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", program)
	build.Dir = dir
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-mod=mod", "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
	if out, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("the target \"go\" cannot build its package: %w\n%s", err, out)
	}

	var request, stderr bytes.Buffer
	if err := gob.NewEncoder(&request).Encode(job); err != nil {
		return nil, err
	}
	child := exec.CommandContext(ctx, program)
	child.Dir, child.Stdin, child.Stderr = dir, &request, &stderr
	reply, err := child.Output()
	if err != nil {
		return nil, fmt.Errorf("the emitted program ended with %w\n%s", err, &stderr)
	}
	var report standalone.Report
	if err := gob.NewDecoder(bytes.NewReader(reply)).Decode(&report); err != nil {
		return nil, err
	} else if report.Error != "" {
		return nil, errors.New(report.Error)
	}
	return &report, nil
}

// goMod asks for the gonum and x/image that smelt was built with. Go fetches each only if the package imports it.
func goMod() []byte {
	text := []byte("module model\n\ngo 1.26\n")
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range info.Deps {
			if dep.Path == "gonum.org/v1/gonum" || dep.Path == "golang.org/x/image" {
				text = fmt.Appendf(text, "\nrequire %s %s\n", dep.Path, dep.Version)
			}
		}
	}
	return text
}
