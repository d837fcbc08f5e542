package runtime

import (
	"fmt"
	"log/slog"
	"math"

	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/support/pool"
)

// Option is a choice about how a model is compiled or run.
type Option func(*settings.Settings)

// Target picks what runs the model:
//
//   - "auto", the default: the best of "avx512", "avx2" and "neon" that the CPU has, else "portable"
//   - "portable": plain Go, for any machine and for hosts that forbid executable memory
//   - "cuda": an NVIDIA GPU, in a program that imports package runtime/cuda
//   - "reference": the graph op by op, in the simplest code, to check the others against
func Target(name string) Option { return func(s *settings.Settings) { s.Target = name } }

// Precision sets how exactly products by constant weights are computed: "float32", the default, or
// "bfloat16". The latter rounds both operands to 8 significant bits and sums in float32, on a CPU that
// has AVX-512 BF16 or Arm's BFDOT. On any other target it changes nothing.
func Precision(name string) Option {
	return func(s *settings.Settings) {
		if s.BFloat16 = name == "bfloat16"; !s.BFloat16 && name != "float32" {
			s.Err = fmt.Errorf(`the precision is %q, but must be "float32" or "bfloat16"`, name)
		}
	}
}

// mostThreads is far above any machine's cores, and keeps a typing slip from taking all memory.
const mostThreads = 4096

// Threads sets how many threads work on one run: the goroutine that calls Run, and n-1 workers that
// all runs of the model share. So with several callers more than n cores may be busy, which
// ShareCores can prevent. The default, 0, is GOMAXPROCS.
func Threads(n int) Option {
	return func(s *settings.Settings) {
		if s.Threads = n; n < 0 || n > mostThreads {
			s.Err = fmt.Errorf("the number of threads is %d, but must be from 0 to %d", n, mostThreads)
		}
	}
}

// Cores is a bound on how many threads compute at once, over all the models that are given it.
type Cores struct{ cores *pool.Cores }

// NewCores returns a bound of n threads.
func NewCores(n int) *Cores {
	if n < 1 || n > mostThreads {
		return &Cores{}
	}
	return &Cores{pool.NewCores(n)}
}

// ShareCores keeps the model within a bound, however many goroutines run it. A run waits while all
// the cores are taken, and short runs go before long ones. By default, all the models of a process
// share GOMAXPROCS cores in the same way.
func ShareCores(c *Cores) Option {
	return func(s *settings.Settings) {
		if c == nil || c.cores == nil {
			s.Err = fmt.Errorf("the cores to share must come from NewCores, with a number from 1 to %d", mostThreads)
		} else {
			s.Cores = c.cores
		}
	}
}

// MemoryLimit sets how many bytes one run may need, weights aside. The default is 8 GiB.
func MemoryLimit(bytes int64) Option {
	return func(s *settings.Settings) { s.MemoryLimit, s.Err = positive("limit", bytes) }
}

// MemoryBudget sets how many bytes all the model's runs and sessions may have together, weights
// aside. A run for which there is no room waits its turn, and one that needs more than the whole
// budget fails with ErrLimit. By default there is no budget.
//
// A run whose need shows only as it goes may give its memory back and start again, and so call a
// custom op twice.
func MemoryBudget(bytes int64) Option {
	return func(s *settings.Settings) { s.MemoryBudget, s.Err = positive("budget", bytes) }
}

func positive(what string, bytes int64) (int64, error) {
	if bytes <= 0 {
		return 0, fmt.Errorf("the memory %s is %d, but must be positive", what, bytes)
	}
	return min(bytes, math.MaxInt/2), nil
}

// Name names the model in logs and CPU profiles. The default is the name of its file, or "model".
func Name(name string) Option { return func(s *settings.Settings) { s.Name = name } }

// Logger is told what makes a model slower than it might be: at the level Warn that the system
// forbids executable memory, and at Info each program that a run has had to compile and each
// kernel that runs in plain Go. By default nothing is logged.
func Logger(l *slog.Logger) Option { return func(s *settings.Settings) { s.Logger = l } }
