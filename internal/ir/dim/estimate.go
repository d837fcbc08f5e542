package dim

import "math"

// typicalSize stands for every symbol in an estimate. It lies between a batch and a length.
const typicalSize = 32

// Estimate guesses the value of e. It is for choices that affect only speed and that binding cannot
// make, such as which temporaries share memory.
func (e Expr) Estimate() float64 { return e.EstimateAt(typicalSize) }

// EstimateAt is about the value of e where every symbol has one size.
func (e Expr) EstimateAt(size float64) float64 {
	sum := float64(e.offset)
	for _, t := range e.Terms() {
		product := float64(t.Coef)
		for _, a := range t.Factors {
			product *= a.estimate(size)
		}
		sum += product
	}
	return sum
}

func (a *Atom) estimate(size float64) float64 {
	switch x, y := a.A.EstimateAt(size), a.B.EstimateAt(size); a.Op {
	case OpDiv:
		return math.Floor(x / max(y, 1))
	case OpMin:
		return min(x, y)
	case OpMax, OpBroadcast:
		return max(x, y)
	}
	return size
}
