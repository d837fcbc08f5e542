package dim

import "math"

// typicalSize stands for every symbol in an estimate. It lies between a batch and a length.
const typicalSize = 32

// Estimate guesses the value of e, for choices that affect only speed.
func (e Expr) Estimate() float64 {
	sum := float64(e.offset)
	for _, t := range e.Terms() {
		product := float64(t.Coef)
		for _, a := range t.Factors {
			product *= a.estimate()
		}
		sum += product
	}
	return sum
}

func (a *Atom) estimate() float64 {
	switch x, y := a.A.Estimate(), a.B.Estimate(); a.Op {
	case OpDiv:
		return math.Floor(x / max(y, 1))
	case OpMin:
		return min(x, y)
	case OpMax, OpBroadcast:
		return max(x, y)
	}
	return typicalSize
}
