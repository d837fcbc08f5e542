package standalone

import (
	"encoding/gob"
	"os"
	"slices"
	"time"

	"github.com/smelt/smelt/internal/support/clock"
	"github.com/smelt/smelt/internal/support/value"
)

// Job is what smelt asks of a program that it has built from an emitted package.
type Job struct {
	Inputs   []*value.Value
	Threads  int
	MaxBytes int64
	Measure  time.Duration // how long to time further runs, if at all
}

// Report is the answer to a Job.
type Report struct {
	Outputs []*value.Value
	Error   string
	Load    time.Duration
	Times   []time.Duration // in ascending order
}

// An Opener readies a job. It returns a function that runs it, and one that gives the last outputs.
type Opener func(*Job) (run func() error, outputs func() []*value.Value, err error)

// Serve does the job on standard input, and reports on standard output.
func Serve(open Opener) {
	var asked Job
	var answer Report
	err := gob.NewDecoder(os.Stdin).Decode(&asked)
	if err == nil {
		err = answer.fill(&asked, open)
	}
	if err != nil {
		answer.Error = err.Error()
	}
	if err := gob.NewEncoder(os.Stdout).Encode(&answer); err != nil {
		panic(err)
	}
}

func (r *Report) fill(j *Job, open Opener) error {
	began := clock.Now()
	run, outputs, err := open(j)
	if r.Load = clock.Now() - began; err == nil {
		err = run()
	}
	began = clock.Now()
	for before := time.Duration(0); err == nil && j.Measure > 0 && (len(r.Times) < 3 || before < j.Measure); {
		err = run()
		now := clock.Now() - began
		r.Times, before = append(r.Times, now-before), now
	}
	if slices.Sort(r.Times); err == nil {
		r.Outputs = outputs()
	}
	return err
}
