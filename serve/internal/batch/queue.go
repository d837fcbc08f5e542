// Package batch queues the requests for one model, and joins those that can share a run.
//
// No timer gathers a batch. A request runs at once unless the model is busy, and those that arrive
// meanwhile form the next batch, so batches grow with the load and a lone request never waits.
package batch

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/smelt/smelt/serve/internal/independence"
)

// ErrFull is the result of a request for which a queue has no room.
var ErrFull = errors.New("its queue is full")

// Limits bound a Queue.
type Limits struct {
	Rows    int // in a joined run; a request with as many runs alone
	Waiting int // requests
	Runs    int // at one time
}

// Observer is told what a Queue does, by many goroutines.
type Observer interface {
	Queued(change int)    // of the number of requests that wait
	Waited(time.Duration) // once for each request that starts
	Batched(requests int) // once for each run
}

// Queue runs a model for many goroutines. Its exported fields must not change once it is in use.
type Queue struct {
	Model func(context.Context, Values) (Values, error)
	Batch *independence.Batch // nil if requests are never joined
	Limits
	Observer

	mu      sync.Mutex
	waiting []*job   // the oldest first
	running []string // for each run, the key of the requests that wait for it, or ""
}

type job struct {
	ctx     context.Context
	inputs  Values
	rows    int
	key     string // "" if it runs alone
	arrived time.Time
	done    chan result
}

type result struct {
	outputs Values
	err     error
}

// Run returns what the model gives for inputs. It ends soon after ctx does.
func (q *Queue) Run(ctx context.Context, inputs Values) (Values, error) {
	j := &job{ctx: ctx, inputs: inputs, arrived: time.Now(), done: make(chan result, 1)}
	if j.rows, j.key = Classify(q.Batch, inputs); j.rows >= q.Rows {
		j.key = ""
	}
	q.mu.Lock()
	switch {
	case len(q.running) < q.Runs && !q.holdsBack(j.key):
		q.running = append(q.running, j.key)
		q.mu.Unlock()
		q.serve([]*job{j}, j.key) // on this goroutine, which saves a small model two handovers
		r := <-j.done
		return r.outputs, r.err
	case len(q.waiting) >= q.Waiting:
		q.mu.Unlock()
		return nil, ErrFull
	}
	q.waiting = append(q.waiting, j)
	q.Queued(1)
	q.dispatch()
	q.mu.Unlock()
	select {
	case r := <-j.done:
		return r.outputs, r.err
	case <-ctx.Done():
		q.mu.Lock()
		defer q.mu.Unlock()
		q.remove(func(other *job) bool { return other == j })
		return nil, ctx.Err()
	}
}

// holdsBack reports whether a run is under way that requests of this key do better to wait for. It
// has all the threads already, and those that gather behind it will read the weights only once.
func (q *Queue) holdsBack(key string) bool { return key != "" && slices.Contains(q.running, key) }

func (q *Queue) remove(match func(*job) bool) {
	before := len(q.waiting)
	q.waiting = slices.DeleteFunc(q.waiting, match)
	q.Queued(len(q.waiting) - before)
}

// dispatch starts all the runs that can start. The caller holds the lock.
func (q *Queue) dispatch() {
	for len(q.running) < q.Runs {
		first := q.next()
		if first == nil {
			return
		}
		var jobs []*job
		rows := 0
		q.remove(func(j *job) bool {
			joins := j == first || first.key != "" && j.key == first.key && rows+j.rows <= q.Rows
			if joins {
				jobs, rows = append(jobs, j), rows+j.rows
			}
			return joins
		})
		q.running = append(q.running, first.key)
		go q.serve(jobs, first.key)
	}
}

// next returns the oldest request that is not held back, or that starts a full batch.
func (q *Queue) next() *job {
	rows := map[string]int{}
	for _, j := range q.waiting {
		rows[j.key] += j.rows
	}
	for _, j := range q.waiting {
		if !q.holdsBack(j.key) || rows[j.key] >= q.Rows {
			return j
		}
	}
	return nil
}

func (q *Queue) serve(jobs []*job, key string) {
	defer func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		i := slices.Index(q.running, key)
		q.running = slices.Delete(q.running, i, i+1)
		q.dispatch()
	}()
	for _, j := range jobs {
		q.Waited(time.Since(j.arrived))
	}
	q.run(jobs)
}

// run answers every job. It halves a batch that fails, until the request to blame fails alone.
func (q *Queue) run(jobs []*job) {
	q.Batched(len(jobs))
	if len(jobs) == 1 {
		outputs, err := q.Model(jobs[0].ctx, jobs[0].inputs)
		jobs[0].done <- result{outputs, err}
		return
	}
	outputs, err := q.runJoined(jobs)
	if err == nil {
		for i, j := range jobs {
			j.done <- result{outputs: outputs[i]}
		}
		return
	}
	if jobs = slices.DeleteFunc(jobs, func(j *job) bool { return j.ctx.Err() != nil }); len(jobs) > 0 {
		for half := range slices.Chunk(jobs, (len(jobs)+1)/2) {
			q.run(half)
		}
	}
}

// runJoined stops once all the clients have left.
func (q *Queue) runJoined(jobs []*job) ([]Values, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var left atomic.Int64
	leave := func() {
		if left.Add(1) == int64(len(jobs)) {
			cancel()
		}
	}
	inputs, rows := make([]Values, len(jobs)), make([]int, len(jobs))
	for i, j := range jobs {
		inputs[i], rows[i] = j.inputs, j.rows
		defer context.AfterFunc(j.ctx, leave)()
	}
	outputs, err := q.Model(ctx, Join(q.Batch, inputs))
	if err != nil {
		return nil, err
	}
	return Split(q.Batch, outputs, rows)
}
