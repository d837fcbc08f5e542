package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/smelt/smelt/internal/atomicfile"
	"github.com/spf13/cobra"
)

// grace is how long a verb has to end after a signal, unless it is serve, which drains.
// Compiling does not look at its context, nor does opening a pipe.
const grace = time.Second

// untilSignal returns a context that ends when the process is told to. No file is replaced after
// that, and a second signal ends the process wherever it is.
func untilSignal() (context.Context, func()) {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(hangUp) { // as it is under nohup
		signals = append(signals, hangUp)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	cancel := context.AfterFunc(ctx, func() {
		atomicfile.Abandon()
		stop()
	})
	return ctx, func() { cancel(); stop() }
}

// hangUp is SIGHUP, which package syscall does not name on every system.
const hangUp = syscall.Signal(1)

// exitIfStuck ends the process if cmd is still at work a while after a signal.
func exitIfStuck(cmd *cobra.Command) (done func() bool) {
	return context.AfterFunc(cmd.Context(), func() {
		time.Sleep(grace)
		fmt.Fprintln(cmd.ErrOrStderr(), "compile: interrupted")
		os.Exit(1)
	})
}
