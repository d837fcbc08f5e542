package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/smelt/smelt/cmd/compile/internal/gotarget"
	"github.com/smelt/smelt/codegen/cudasrc"
	"github.com/smelt/smelt/internal/atomicfile"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/report"
	"github.com/spf13/cobra"
)

// emitCUDA writes the source that the target "cuda" compiles, and the launches as inspect shows them.
func emitCUDA(_ *cobra.Command, flags *buildFlags, path string) error {
	flags.target = settings.CUDA
	source, sample, err := flags.sourceAndSample(path)
	if err != nil {
		return err
	}
	defer source.Close()
	program, _, err := gotarget.Specialise(source, sample, plan.GPU)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := os.MkdirAll(flags.out, 0o777); err != nil {
		return err
	}
	return cmp.Or(
		atomicfile.WriteBytes(filepath.Join(flags.out, "kernels.cu"), []byte(cudasrc.Module(cudasrc.Functions(program)))),
		atomicfile.Write(filepath.Join(flags.out, "launches.txt"), func(w io.Writer) error {
			report.OnGPU(program).Print(w)
			return nil
		}))
}
