package lower

import (
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/plan"
)

// A schedule asks about sizes with evaluator.when. If only binding can answer, the kernel is
// scheduled once for each answer, and the launch gets a variant for each "yes".

// A variant is a schedule, and the sizes that it is for.
type variant struct {
	name string
	when dim.Expr
	*schedule
}

// A question is a condition on sizes, and the answer that a schedule was written for.
type question struct {
	name      string
	condition dim.Expr // 1 or 0
	holds     bool
}

// choices are the questions that have an answer so far.
type choices []question

// mostQuestions bounds a kernel's variants, which double with each. Further ones get a "no".
const mostQuestions = 3

// when reports whether condition holds in the variant that is being written. The code for "no" is
// the general schedule, and must be right for all sizes.
func (e *evaluator) when(name string, condition dim.Expr) bool {
	if n, known := condition.Const(); known {
		return n != 0
	}
	if i := slices.IndexFunc(e.choices, func(q question) bool { return q.condition == condition }); i >= 0 {
		return e.choices[i].holds
	}
	if len(e.choices) < mostQuestions {
		e.choices = append(e.choices, question{name: name, condition: condition})
	}
	return false
}

// variants schedules j's body for every way to answer the questions that given leaves open. The first
// variant whose condition holds is the right one, and the last is the one with "no" to all of them.
func (j *job) variants(m plan.Machine, given choices) (all []variant) {
	e := newEvaluator(m, j.body, j.strided)
	e.choices = slices.Clone(given)
	general := variant{when: dim.One, schedule: j.schedule(e)}
	for i := len(given); j.how.varies && i < len(e.choices); i++ {
		answers := slices.Clone(e.choices[:i+1])
		answers[i].holds = true
		all = append(all, j.variants(m, answers)...)
	}
	var names []string
	for _, q := range given {
		if q.holds {
			names, general.when = append(names, q.name), general.when.Mul(q.condition)
		}
	}
	general.name = strings.Join(names, ", ")
	return append(all, general)
}

// atMost is 1 where size is at most n, and else 0.
func atMost(size dim.Expr, n int) dim.Expr { return dim.Positive(dim.Const(n + 1).Sub(size)) }

// atLeast is 1 where size is at least n, and else 0.
func atLeast(size dim.Expr, n int) dim.Expr { return dim.Positive(size.Plus(1 - n)) }
