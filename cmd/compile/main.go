// Command compile compiles ONNX models, shows what became of them, and runs them.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"

	"github.com/smelt/smelt/cmd/compile/internal/progress"
	"github.com/spf13/cobra"
)

func main() { os.Exit(execute(os.Args[1:])) }

// A failure is an error in a model or its inputs. Any other error is in the command line.
type failure struct{ error }

// A misuse is an error in the command line that only the verb can see.
type misuse struct{ error }

// verb adapts the body of a command, whose errors are failures unless it says otherwise.
func verb(body func(cmd *cobra.Command, model string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if info, err := os.Stderr.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
			ctx, line := progress.Start(cmd.Context(), os.Stderr, "compiling")
			defer line.Stop()
			cmd.SetContext(ctx)
			cmd.SetOut(line.Results(os.Stdout))
			cmd.SetErr(line.Notes(os.Stderr))
		}
		err := body(cmd, args[0])
		if _, misused := errors.AsType[misuse](err); err == nil || misused {
			return err
		} else if errors.Is(err, context.Canceled) {
			err = errors.New("interrupted")
		}
		return failure{err}
	}
}

func execute(args []string) (status int) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // a second interrupt ends the process, wherever it is
	cobra.EnableCommandSorting = false
	root := buildCommand()
	root.Version = version()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.AddCommand(runCommand(), benchCommand(), inspectCommand(), verifyCommand(), serveCommand())
	guide(root)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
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

// version is the module's, which Go takes from the commit when it builds in a clone.
func version() string {
	module := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		module = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", module, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
