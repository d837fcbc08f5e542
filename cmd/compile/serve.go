package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/serve"
	"github.com/spf13/cobra"
)

type serveFlags struct {
	modelFlags
	config                     serve.Config
	listen, logLevel           string
	tokenFile, tlsCert, tlsKey string
	drainDelay                 time.Duration
	memoryBudget               int64
}

func serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve PATH...",
		Short: "Serve models over REST and gRPC",
		Long: `Serve models by the Open Inference Protocol, which KServe and Triton speak, over REST and gRPC on one port.

A PATH is a model, an artifact, or a folder with NAME/model.onnx, NAME/model.smelt or NAME/VERSION/model.onnx.
A file that changes is loaded again. SIGTERM ends the server once its requests are answered.`,
		Example: `  compile serve model.onnx
  compile serve models --listen 0.0.0.0:8080 --token-file token --tls-cert cert.pem --tls-key key.pem`,
		Args: func(_ *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return errors.New("name what to serve: a model, an artifact or a folder of them")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := f.check(paths); err != nil {
				return err
			} else if err := f.serve(cmd.Context()); err != nil {
				return failure{err}
			}
			return nil
		},
	}
	flags, c := cmd.Flags(), &f.config
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8000", "listen on `ADDRESS`; 0.0.0.0:PORT lets other machines in")
	flags.StringVar(&c.Name, "name", "", "serve a PATH that is one model as `NAME` (default: that of its file or folder)")
	flags.DurationVar(&c.Poll, "poll", time.Second, "look for changed files at this `INTERVAL`, or never if it is 0")
	flags.IntVar(&c.MaxBatch, "max-batch", 32, "join requests to at most `N` rows; 1 runs each alone")
	flags.StringArrayVar(&c.ForceBatch, "force-batch", nil, "batch the model `NAME` even if it mixes rows, so that a result depends on other requests")
	flags.IntVar(&c.MaxQueue, "max-queue", 256, "refuse a request if `N` wait for its model")
	flags.Int64Var(&c.MaxBody, "max-body", 64<<20, "refuse a request of more than `BYTES`")
	flags.Int64Var(&f.memoryBudget, "memory-budget", 8<<30, "let the runs of one model take `BYTES` together, weights aside")
	flags.DurationVar(&c.Timeout, "timeout", time.Minute, "give a request this `TIME` to arrive, and as long to wait and run")
	flags.DurationVar(&f.drainDelay, "drain-delay", time.Second, "after SIGTERM, take new requests for this `TIME` while load balancers notice")
	flags.StringVar(&f.tokenFile, "token-file", "", "require the bearer token in `FILE`")
	flags.StringVar(&f.tlsCert, "tls-cert", "", "speak TLS, with the PEM certificates in `FILE`")
	flags.StringVar(&f.tlsKey, "tls-key", "", "the PEM `FILE` with the key for --tls-cert")
	flags.StringVar(&f.logLevel, "log-level", "info", "log from `LEVEL` up: debug, which has every request, info, warn or error")
	offer(cmd, "log-level", []string{"debug", "info", "warn", "error"})
	f.addRunning(cmd)
	return cmd
}

// check completes f.config, and returns any mistake in the command line.
func (f *serveFlags) check(paths []string) (err error) {
	c := &f.config
	var level slog.Level
	switch _, _, badAddress := net.SplitHostPort(f.listen); {
	case badAddress != nil:
		return fmt.Errorf("--listen is %q, but must be HOST:PORT", f.listen)
	case level.UnmarshalText([]byte(f.logLevel)) != nil:
		return fmt.Errorf("--log-level is %q, but must be debug, info, warn or error", f.logLevel)
	case min(int64(c.MaxBatch), int64(c.MaxQueue), c.MaxBody, f.memoryBudget, int64(c.Timeout)) <= 0:
		return errors.New("--max-batch, --max-queue, --max-body, --memory-budget and --timeout must be positive")
	case min(c.Poll, f.drainDelay) < 0:
		return errors.New("--poll and --drain-delay must not be negative")
	case (f.tlsCert == "") != (f.tlsKey == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case f.target == goTarget:
		return errors.New("the target go cannot be served: it builds a program for each run")
	case c.Poll == 0:
		c.Poll = -1
	}
	c.Paths, c.Logger = paths, slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	c.Options, err = f.options()
	c.Options = append(c.Options, smelt.MemoryLimit(f.memoryBudget), smelt.MemoryBudget(f.memoryBudget))
	if f.threads > 0 { // for all the models together
		c.Options = append(c.Options, smelt.ShareCores(smelt.NewCores(f.threads)))
	}
	return err
}

// serve runs until ctx ends, and then until its requests do.
func (f *serveFlags) serve(ctx context.Context) error {
	log := f.config.Logger
	server, err := f.server()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", f.listen) // before the models, which may take long to load
	if err != nil {
		return err
	}
	defer listener.Close()
	handler, err := serve.New(ctx, f.config)
	if errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	defer handler.Close()
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() && f.config.Token == "" {
		log.Warn("whoever can reach this address can run the models; --token-file requires a token")
	}
	log.Info("listening", "address", listener.Addr().String(), "tls", f.tlsCert != "")
	server.Handler = handler
	failed := make(chan error, 1)
	go func() {
		if f.tlsCert != "" {
			failed <- server.ServeTLS(listener, "", "")
		} else {
			failed <- server.Serve(listener)
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	handler.Drain()
	log.Info("draining")
	time.Sleep(f.drainDelay)
	// Shutdown drops a connection whose request it has not yet read, so the last to get in have a moment.
	listener.Close()
	time.Sleep(250 * time.Millisecond)
	return server.Shutdown(context.Background()) // the handler bounds the time of each request
}

// server reads the secrets, and returns an http.Server that lacks only its handler.
func (f *serveFlags) server() (*http.Server, error) {
	server := &http.Server{
		Protocols:         new(http.Protocols),
		ReadHeaderTimeout: min(10*time.Second, f.config.Timeout),
		IdleTimeout:       5 * time.Minute, // longer than a proxy's, so that it is the proxy that closes
		MaxHeaderBytes:    64 << 10,
		HTTP2:             &http.HTTP2Config{WriteByteTimeout: f.config.Timeout},
		ErrorLog:          slog.NewLogLogger(f.config.Logger.Handler(), slog.LevelWarn),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	if f.tlsCert != "" {
		pair, err := tls.LoadX509KeyPair(f.tlsCert, f.tlsKey)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert %s and --tls-key %s: %w", f.tlsCert, f.tlsKey, err)
		}
		server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	if f.tokenFile != "" {
		text, err := os.ReadFile(f.tokenFile)
		if err != nil {
			return nil, err
		}
		token := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
		if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
			return nil, fmt.Errorf("%s must hold a token: one line of ASCII", f.tokenFile)
		}
		f.config.Token = token
	}
	return server, nil
}
