// Command compile compiles ONNX models, shows what became of them, and runs them.
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/smelt/smelt/cmd/compile/internal/progress"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/spf13/cobra"
)

// headroom is never touched, and so takes no memory. It only makes the collector, which paces itself by
// the size of the heap, wait as it would in a larger program: else it runs ten times for a small model.
const headroom = 24 << 20

func main() {
	unused := make([]byte, headroom)
	status := execute(os.Args[1:])
	runtime.KeepAlive(unused)
	os.Exit(status)
}

// A failure is an error in a model or its inputs. Any other error is in the command line.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// A misuse is an error in the command line that only the verb can see.
type misuse struct{ error }

// verb adapts the body of a command, whose errors are failures unless it says otherwise.
func verb(body func(cmd *cobra.Command, model string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if info, err := os.Stderr.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
			ctx, line := progress.Start(cmd.Context(), os.Stderr, "compiling")
			defer line.Stop()
			cmd.SetContext(ctx)
			cmd.SetOut(line.Results(cmd.OutOrStdout()))
			cmd.SetErr(line.Notes(os.Stderr))
		}
		defer exitIfStuck(cmd)()
		err := func() (err error) {
			defer fault.Contain(&err, debug.SetPanicOnFault(true))
			return body(cmd, args[0])
		}()
		if _, misused := errors.AsType[misuse](err); err == nil || misused {
			return err
		} else if errors.Is(err, context.Canceled) {
			err = errors.New("interrupted")
		}
		return failure{err}
	}
}

func execute(args []string) (status int) {
	ctx, stop := untilSignal()
	defer stop()
	cobra.EnableCommandSorting = false
	root := buildCommand()
	root.Version = version()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.AddCommand(runCommand(), benchCommand(), inspectCommand(), verifyCommand(), serveCommand())
	guide(root)
	root.SetArgs(args)
	var stdout checkedStdout
	root.SetOut(&stdout)
	cmd, err := root.ExecuteContextC(ctx)
	if stdout.err != nil && (err == nil || errors.Is(err, stdout.err)) {
		err = failure{fmt.Errorf("cannot write to standard output: %w", stdout.err)}
	}
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "compile:", err)
	if _, failed := errors.AsType[failure](err); failed {
		return 1
	}
	fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	return 2
}

// checkedStdout remembers why a write failed, so that no verb has to check each line that it prints.
type checkedStdout struct{ err error }

func (w *checkedStdout) Write(p []byte) (int, error) {
	n, err := os.Stdout.Write(p)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		w.err = failed.Err
	}
	return n, err
}

// version is the module's, which Go takes from the commit when it builds in a clone.
func version() string {
	module := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		module = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", module, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
