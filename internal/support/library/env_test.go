package library

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/pool"
	"github.com/smelt/smelt/internal/support/value"
)

var threeThreads = pool.New(3)

// callOnAnyThreads returns the results of f, which must be the same on one thread and on three.
func callOnAnyThreads(t *testing.T, f Func, args ...*value.Value) []*value.Value {
	t.Helper()
	alone, err := new(Env).Call(f, args...)
	shared, errShared := (&Env{Client: threeThreads.NewClient()}).Call(f, args...)
	if err != nil || errShared != nil || !reflect.DeepEqual(alone, shared) {
		t.Fatalf("one thread and three disagree, or fail: %v, %v", err, errShared)
	}
	return alone
}

// largeCalls has operands on which each function needs a megabyte or more.
func largeCalls() map[string][]*value.Value {
	const n = 1 << 18
	random := rand.New(rand.NewPCG(1, 2))
	numbers, yes, zero := value.New(dtype.Int64, n), value.Of([]bool{true}), value.Of([]int64{0})
	for i := range n {
		value.Elems[int64](numbers)[i] = random.Int64()
	}
	shaped := func(shape ...int) *value.Value {
		return &value.Value{Elem: dtype.Int64, Shape: shape, Data: numbers.Data}
	}
	texts := func(s string, shape ...int) *value.Value {
		v := &value.Value{Elem: dtype.String, Shape: shape}
		v.Strings = slices.Repeat([]string{s}, v.Len())
		return v
	}
	long, short := texts(strings.Repeat("a ", 2048), 512), texts("1", n)
	sequence := &value.Value{Kind: value.Sequence, Items: []*value.Value{numbers}}
	forest := completeForest(random, n, 1, 2, 2)
	return map[string][]*value.Value{
		"ConcatFromSequence": {sequence, zero, yes},
		"CouplePairs":        {value.New(dtype.Float32, n, 1)},
		"FindStrings":        {short, texts("1", 1)},
		"FormatNumbers":      {numbers},
		"JoinStrings":        {long, long},
		"LogCumSumExp":       {value.New(dtype.Float64, 1, n)},
		"MatchTokens":        {texts(strings.Repeat("a ", n/4), 1), texts("a", 1), zero, zero, texts("")},
		"NonZero":            {value.Of(slices.Repeat([]bool{true}, n), n)},
		"NormalizeStrings":   {long, texts("", 0), yes, texts("UPPER")},
		"ParseNumbers":       {short, zero},
		"SequenceAt":         {sequence, zero},
		"SequenceInsert":     {sequence, zero, numbers},
		"SplitStrings":       {long, texts(" "), value.Of([]int64{-1})},
		"SplitToSequence":    {numbers, zero, value.Of([]int64{n}, 1), value.Of([]bool{false})},
		"SumForest":          forest,
		"SumPackedForest":    packed(forest),
		"SuppressBoxes":      randomBoxes(random, 1, n/4, 10, 0.5),
		"TakeStrings":        {value.New(dtype.Int64, n), long},
		"TopK":               {shaped(1, n), value.Of([]int64{n}), yes},
		"Unique":             {shaped(n, 1), yes},
		"Wrap":               {numbers},
		"ZipMaps":            {value.New(dtype.Float32, n, 1), texts("key", 1)},
	}
}

func TestMemoryIsRefusedBeforeItIsAllocated(t *testing.T) {
	const limit = 1 << 19
	errLimit := errors.New("past the limit")
	env := Env{Afford: func(bytes int64) error {
		if bytes > limit {
			return errLimit
		}
		return nil
	}}
	for name, args := range largeCalls() {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := env.Call(functions[name], args...)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; err != errLimit || allocated > 2*limit {
			t.Errorf("%s allocated %d bytes, and gave the error %v", name, allocated, err)
		}
	}
}

func TestCancelledCallsStop(t *testing.T) {
	stop := make(chan struct{})
	close(stop)
	onlyCopy := []string{"SequenceAt", "SequenceInsert", "TakeStrings", "Wrap", "ZipMaps"}
	for name, args := range largeCalls() {
		for _, client := range []*pool.Client{nil, threeThreads.NewClient()} {
			if slices.Contains(onlyCopy, name) {
				continue
			}
			if _, err := (&Env{Client: client, Stop: stop}).Call(functions[name], args...); !errors.Is(err, pool.ErrStopped) {
				t.Errorf("%s gave the error %v", name, err)
			}
		}
	}
}
