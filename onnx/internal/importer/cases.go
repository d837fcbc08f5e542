package importer

import (
	"cmp"
	"errors"
	"runtime"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
)

const (
	// mostCases is how often one node may be built, as for four operands of two possible ranks each.
	mostCases = 16
	// mostTrials bounds the search for cases once it has one. Every rank of one operand fits, with
	// one of a few for another.
	mostTrials = 256
	// mostGuesses bounds the search for the first case, as over six guesses for each of five operands.
	mostGuesses = 10_000
)

// run builds the op of n on operands, in the graph that is being built.
func (n *Node) run(build Build, operands []*graph.Value) (results []*graph.Value, err error) {
	attempt := *n
	attempt.Builder, attempt.inputs = &n.im.frame.Builder, slices.Clone(operands)
	defer graph.Catch(&err)
	defer func() {
		if r := recover(); r != nil {
			if cause, ok := r.(runtime.Error); ok { // ops index their attributes and shapes freely
				graph.Failf("its inputs and attributes do not fit together (%w)", cause)
			}
			panic(r)
		}
	}()
	build(&attempt)
	for i := range n.outputs {
		if !n.Wants(i) {
			continue
		}
		if i >= len(attempt.results) || attempt.results[i] == nil {
			graph.Failf("it has no output %d", i)
		} else if rank := attempt.results[i].Rank(); rank > n.im.options.MaxRank {
			graph.FailPastLimit("it gives %d axes, past the limit of %d", rank, n.im.options.MaxRank)
		}
		results = append(results, attempt.results[i])
	}
	return results, nil
}

// pending returns the question that err asks about operands, if it asks one.
func (im *importer) pending(err error, operands []*graph.Value) (question, bool) {
	if u, ok := errors.AsType[*undecided](err); ok {
		return im.question(u, operands)
	}
	return question{}, false
}

// decide builds the op of n, and returns the outputs that n wants. If the op asks for what only a
// run can tell, it is built for each answer, or else deferred.
func (n *Node) decide(build Build) []*graph.Value {
	results, err := n.run(build, n.inputs)
	q, asks := n.im.pending(err, n.inputs)
	if !asks {
		check(err)
		return results
	}
	s := search{n: n, build: build, ranksKnown: true, complete: true}
	root := s.explore(q, n.inputs)
	switch {
	case len(s.outcomes) == 0:
		check(cmp.Or(s.failure, err))
	case s.complete && len(s.outcomes) <= mostCases:
		return n.branch(root, build, n.inputs)
	}
	return n.deferred(build, &s)
}

// A fork is a question, and the answers for which the op can be built.
type fork struct {
	question
	answers []answer
	next    []*fork // for each answer, the question that follows it, or nil
}

// A search builds an op for the answers that its questions may get, in graphs that it throws away.
type search struct {
	n     *Node
	build Build

	trials     int
	outcomes   [][]outcome // the results of each trial that succeeded
	failure    error       // of the first that did not
	complete   bool        // every answer was tried
	ranksKnown bool        // the answers left out would give no other ranks
}

// An outcome is one result of a trial.
type outcome struct {
	graph.Type
	possible []graph.Type
}

func (s *search) explore(q question, operands []*graph.Value) *fork {
	n, f := s.n, &fork{question: q}
	answers, complete := n.im.answers(q, operands)
	for a := range answers {
		if s.trials++; s.trials > mostGuesses || s.trials > mostTrials && len(s.outcomes) > 0 {
			s.complete, s.ranksKnown = false, false
			break
		}
		n.im.spend()
		n.subgraph(func() []*graph.Value {
			s.try(f, a, operands)
			return nil
		})
		if !complete && len(f.answers) > 0 {
			break
		}
	}
	s.complete, s.ranksKnown = s.complete && complete, s.ranksKnown && (complete || q.about == axisList)
	return f
}

// try adds a to f, if the op can be built with that answer.
func (s *search) try(f *fork, a answer, operands []*graph.Value) {
	n := s.n
	var results []*graph.Value
	err := try(func() { operands = n.assuming(f.question, a, operands) })
	if err == nil {
		results, err = n.run(s.build, operands)
	}
	if q, asks := n.im.pending(err, operands); asks {
		if next := s.explore(q, operands); len(next.answers) > 0 {
			f.answers, f.next = append(f.answers, a), append(f.next, next)
		}
		return
	}
	if err != nil {
		n.im.passOn(err)
		s.failure = cmp.Or(s.failure, err)
		return
	}
	f.answers, f.next = append(f.answers, a), append(f.next, nil)
	s.outcomes = append(s.outcomes, convert(results, func(v *graph.Value) outcome { return outcome{v.Dense(), n.im.possibleTypes(v)} }))
}

// branch builds the op once for each case of f, in a chain of Ifs.
func (n *Node) branch(f *fork, build Build, operands []*graph.Value) []*graph.Value {
	if f == nil {
		results, err := n.run(build, operands)
		check(err)
		return results
	}
	number, refusal := n.asked(f.question, operands)
	differs := func(a answer) dim.Expr { return dim.NonZero(number.Sub(dim.Const(a.number))) }
	var from func(i int) []*graph.Value
	from = func(i int) []*graph.Value {
		this := func() []*graph.Value {
			return n.branch(f.next[i], build, n.assuming(f.question, f.answers[i], operands))
		}
		if i == len(f.answers)-1 {
			n.Require(differs(f.answers[i]), refusal, number)
			return this()
		}
		return n.If(n.Of(dtype.Bool, differs(f.answers[i])), func() []*graph.Value { return from(i + 1) }, this)
	}
	return from(0)
}
