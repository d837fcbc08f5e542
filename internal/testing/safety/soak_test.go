package safety

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/smelt/smelt"
)

var soakTime = flag.Duration("soak", 3*time.Second, "how long TestSoak runs")

// A soak is a service: callers share a model that is replaced again and again.
type soak struct {
	*testing.T
	paths  []string
	model  atomic.Pointer[smelt.Model]
	inputs []smelt.Values
	want   []smelt.Values

	right, cancelled, refused, reloads atomic.Int64
}

const (
	soakLimit  = 12 << 20
	soakBudget = 24 << 20
	soakCap    = 256 << 20 // for the heap of the whole process
)

// TestSoak mixes shapes, cancellations, refusals and reloads. It runs in rounds, after each of which
// no model is open, and so nothing may have grown.
func TestSoak(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(soakCap))
	s := &soak{T: t, paths: []string{filepath.Join(t.TempDir(), "layer.onnx"), filepath.Join(t.TempDir(), "layer.smelt")}}
	if err := errors.Join(os.WriteFile(s.paths[0], layer(), 0o666), smelt.Build(s.paths[0], s.paths[1])); err != nil {
		t.Fatal(err)
	}
	alone := openLayer(t, smelt.Threads(1))
	for _, n := range slices.Concat(lengths, []int{700, 1000}) {
		s.inputs, s.want = append(s.inputs, rows(n)), append(s.want, run(t, alone, rows(n)))
	}
	alone.Close()
	const rounds = 6
	var first footprint
	for round := range uint64(rounds) {
		peak := s.round(round, *soakTime/rounds)
		now := measure()
		if round == 0 {
			first = now
		}
		for tries := 0; tries < 100 && !now.within(first); tries++ { // the dropped models take some collections
			now = measure()
		}
		t.Logf("round %d: a model held up to %d KiB; afterwards %+v", round, peak>>10, now)
		if !now.within(first) || peak > soakBudget {
			t.Fatalf("it grew from %+v", first)
		}
	}
	t.Logf("%d right answers, %d cancelled, %d refused, %d reloads", s.right.Load(), s.cancelled.Load(), s.refused.Load(), s.reloads.Load())
	if min(s.right.Load(), s.cancelled.Load(), s.refused.Load(), s.reloads.Load()) == 0 {
		t.Error("something has never happened")
	}
}

func (f footprint) within(first footprint) bool {
	return f.heap < first.heap+1<<20 && f.goroutines <= first.goroutines && f.mappings <= first.mappings
}

// round returns the most memory that a model was seen to hold.
func (s *soak) round(seed uint64, length time.Duration) (peak int64) {
	ctx, cancel := context.WithTimeout(s.Context(), length)
	defer cancel()
	s.reload()
	var callers sync.WaitGroup
	for id := range uint64(12) {
		callers.Go(func() { s.call(ctx, rand.New(rand.NewPCG(seed, id))) })
	}
	for tick := 1; ctx.Err() == nil; tick++ {
		time.Sleep(5 * time.Millisecond)
		if peak = max(peak, s.model.Load().Stats().Memory); tick%20 == 0 {
			// One in three is dropped and not closed.
			if old := s.reload(); tick%60 != 0 {
				old.Close()
			}
		}
	}
	callers.Wait()
	s.model.Swap(nil).Close()
	return peak
}

func (s *soak) reload() (old *smelt.Model) {
	n := s.reloads.Add(1)
	options := []smelt.Option{smelt.MemoryLimit(soakLimit), smelt.MemoryBudget(soakBudget), smelt.Threads(int(n % 4))}
	if n%3 == 0 {
		options = append(options, smelt.CopyWeights(), smelt.ShareCores(smelt.NewCores(2)))
	}
	return s.model.Swap(openFile(s, s.paths[n%2], options...))
}

func (s *soak) call(until context.Context, random *rand.Rand) {
	var model *smelt.Model
	var session *smelt.Session
	reused := smelt.Values{}
	tooLarge := smelt.Values{"x": smelt.Tensor(make([]float32, 20000*width), 20000, width)}
	for until.Err() == nil && !s.Failed() {
		if current := s.model.Load(); current != model {
			model, session = current, current.NewSession()
		}
		k, patience, refusal := random.IntN(len(s.inputs)), time.Hour, error(nil)
		inputs := s.inputs[k]
		switch random.IntN(10) {
		case 0:
			inputs, refusal = tooLarge, smelt.ErrLimit
		case 1:
			inputs, refusal = smelt.Values{"x": smelt.Tensor([]float32{1}, 1, 1)}, smelt.ErrInput
		case 2, 3:
			patience = time.Duration(random.IntN(2000)) * time.Microsecond
		}
		ctx, cancel := context.WithTimeout(s.Context(), patience)
		got, err := reused, error(nil)
		if random.IntN(2) == 0 {
			err = session.Run(ctx, inputs, reused)
		} else {
			got, err = model.Run(ctx, inputs)
		}
		switch cancel(); {
		case errors.Is(err, smelt.ErrClosed) && model != s.model.Load():
		case errors.Is(err, context.DeadlineExceeded) && patience < time.Hour:
			s.cancelled.Add(1)
		case refusal != nil && errors.Is(err, refusal):
			s.refused.Add(1)
		case refusal == nil && err == nil && same(s.want[k], got):
			s.right.Add(1)
		default:
			s.Errorf("%v gives a wrong result, or the error %v", inputs, err)
		}
	}
}
