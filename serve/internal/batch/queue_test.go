package batch_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/onnxtext"
	"github.com/smelt/smelt/serve/internal/batch"
	"github.com/smelt/smelt/serve/internal/independence"
)

var errUnlucky = errors.New("13 is unlucky")

// A rig is a queue before a model that takes a second to return its input x, and fails on a 13.
type rig struct {
	batch.Queue
	clients sync.WaitGroup
	start   time.Time

	mu      sync.Mutex
	runs    []string // "start-end elements"
	waiting int
}

func newRig(limits batch.Limits) *rig {
	x := []independence.Port{{Name: "x", Type: graph.Tensor(dtype.Int64, dim.Size("N"), dim.Size("S"))}}
	r := &rig{start: time.Now()}
	r.Queue = batch.Queue{Batch: &independence.Batch{Inputs: x, Outputs: x}, Limits: limits, Observer: r, Model: r.model}
	return r
}

func (r *rig) model(ctx context.Context, in batch.Values) (_ batch.Values, err error) {
	start, x := time.Since(r.start), value.Elems[int64](in["x"])
	select {
	case <-time.After(time.Second):
	case <-ctx.Done():
		err = ctx.Err()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.runs = append(r.runs, fmt.Sprintf("%g-%g %v", start.Seconds(), time.Since(r.start).Seconds(), x))
	if slices.Contains(x, 13) {
		err = errUnlucky
	}
	return in, err
}

func (r *rig) Queued(change int)    { r.waiting += change }
func (r *rig) Waited(time.Duration) {}
func (r *rig) Batched(int)          {}

// send makes a request that must come back as it is, or fail with want.
func (r *rig) send(t *testing.T, patience time.Duration, want error, tensor string) {
	r.clients.Go(func() {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		x := onnxtext.Values("int64" + tensor)[0]
		if out, err := r.Run(ctx, batch.Values{"x": x}); !errors.Is(err, want) || err == nil && !value.Same(out["x"], x) {
			t.Errorf("%s gives %v, %v", tensor, out["x"], err)
		}
	})
	synctest.Wait()
}

func (r *rig) expect(t *testing.T, runs ...string) {
	r.clients.Wait()
	synctest.Wait()
	if slices.Sort(r.runs); !slices.Equal(r.runs, runs) || r.waiting != 0 {
		t.Errorf("the runs are %q, not %q, and %d requests still wait", r.runs, runs, r.waiting)
	}
}

func TestRequestsThatAgreeAreJoinedAndTheFirstDoesNotWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(batch.Limits{Rows: 4, Waiting: 9, Runs: 1})
		for _, x := range []string{"[1,1] {1}", "[1,1] {2}", "[1,2] {3, 4}", "[2,1] {5, 6}", "[2,1] {7, 8}", "[1,1] {9}", "[0,1] {}"} {
			r.send(t, time.Hour, nil, x)
		}
		r.expect(t, "0-1 [1]", "1-2 [2 5 6 9]", "2-3 [3 4]", "3-4 [7 8]", "4-5 []")
	})
}

func TestSpareRunsGoToOtherShapesAndToFullBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(batch.Limits{Rows: 2, Waiting: 9, Runs: 3})
		for _, x := range []string{"[1,1] {1}", "[1,1] {2}", "[1,2] {3, 4}", "[1,1] {5}", "[1,1] {6}"} {
			r.send(t, time.Hour, nil, x)
		}
		r.expect(t, "0-1 [1]", "0-1 [2 5]", "0-1 [3 4]", "1-2 [6]")
	})
}

func TestABadRequestFailsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(batch.Limits{Rows: 8, Waiting: 9, Runs: 1})
		for _, x := range []int{1, 2, 3, 13, 4} {
			r.send(t, time.Hour, map[int]error{13: errUnlucky}[x], fmt.Sprintf("[1,1] {%d}", x))
		}
		r.expect(t, "0-1 [1]", "1-2 [2 3 13 4]", "2-3 [2 3]", "3-4 [13 4]", "4-5 [13]", "5-6 [4]")
	})
}

func TestAFullQueueRefusesAndAClientThatLeavesMakesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(batch.Limits{Rows: 8, Waiting: 1, Runs: 1})
		r.send(t, time.Hour, nil, "[1,1] {1}")
		r.send(t, time.Second/4, context.DeadlineExceeded, "[1,1] {2}")
		r.send(t, time.Hour, batch.ErrFull, "[1,1] {3}")
		time.Sleep(time.Second / 2)
		r.send(t, time.Hour, nil, "[1,1] {4}")
		r.expect(t, "0-1 [1]", "1-2 [4]")
	})
}

func TestARunStopsWhenItsLastClientLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(batch.Limits{Rows: 2, Waiting: 9, Runs: 1})
		for i, patience := range []time.Duration{250, 500, 750, 1000} {
			r.send(t, patience*time.Millisecond, context.DeadlineExceeded, fmt.Sprintf("[1,1] {%d}", i))
		}
		r.send(t, time.Hour, nil, "[1,1] {4}")
		r.expect(t, "0-0.25 [0]", "0.25-0.75 [1 2]", "0.75-1.75 [3 4]")
	})
}

func TestWhatMayBeJoined(t *testing.T) {
	n, s := dim.Size("N"), dim.Size("S")
	b := &independence.Batch{Inputs: []independence.Port{
		{Name: "x", Type: graph.Tensor(dtype.String, s, n), Axis: 1},
		{Name: "y", Type: graph.Tensor(dtype.Int64, dim.Size("M"))},
		{Name: "scale", Type: graph.Tensor(dtype.Int64, s), Axis: independence.Shared},
	}}
	request := func(text string) batch.Values {
		v := onnxtext.Values(text)
		return batch.Values{"x": v[0], "y": v[1], "scale": v[2]}
	}
	key := func(r batch.Values) string { _, key := batch.Classify(b, r); return key }
	one := request(`string[2,1] {"a", "b"}, int64[1] {1}, int64[2] {5, 6}`)
	two := request(`string[2,2] {"c", "d", "e", "f"}, int64[2] {2, 3}, int64[2] {5, 6}`)
	if key(one) == "" || key(one) != key(two) || key(one) == key(request(`string[2,1] {"a", "b"}, int64[1] {1}, int64[2] {5, 7}`)) {
		t.Error("the keys do not follow the shared input")
	}
	if got := batch.Join(b, []batch.Values{one, two})["x"]; !value.Same(got, onnxtext.Values(`string[2,3] {"a", "c", "d", "b", "e", "f"}`)[0]) {
		t.Errorf("they are joined to %v", got)
	}
	for _, text := range []string{
		`string[2,1] {"a", "b"}, int64[2] {1, 2}, int64[2] {5, 6}`, // its inputs differ in their rows
		`string[2,1] {"a", "b"}, int64[1] {1}, int64[1] {5}`,       // and here in S
		`string[2,1] {"a", "b"}, int32[1] {1}, int64[2] {5, 6}`,
	} {
		if key(request(text)) != "" {
			t.Errorf("%s may be joined", text)
		}
	}
}
