package runtime

import (
	"fmt"
	"math"

	"github.com/smelt/smelt/internal/model/settings"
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

// mostThreads is far above any machine's cores, and keeps a typing slip from taking all memory.
const mostThreads = 4096

// Threads sets how many threads all runs of a model share. The default, 0, is GOMAXPROCS.
func Threads(n int) Option {
	return func(s *settings.Settings) {
		if s.Threads = n; n < 0 || n > mostThreads {
			s.Err = fmt.Errorf("the number of threads is %d, but must be from 0 to %d", n, mostThreads)
		}
	}
}

// MemoryLimit sets how many bytes one run may take, weights aside. The default is 8 GiB.
func MemoryLimit(bytes int64) Option {
	return func(s *settings.Settings) {
		if s.MemoryLimit = min(bytes, math.MaxInt/2); bytes <= 0 {
			s.Err = fmt.Errorf("the memory limit is %d, but must be positive", bytes)
		}
	}
}
