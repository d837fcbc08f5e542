package differential

import (
	"math"

	"github.com/smelt/smelt/internal/support/dtype"
)

// A margin is what holds for all elements of a tensor, on every correct target.
//
// Targets may differ by a few ulp in functions such as exp, and in the order of sums. But the data
// are small multiples of a power of two, so most sums are exact in any order, and are compared bit
// for bit. The others get a slack, which each later op scales by its slope. An op with a jump, such
// as a comparison, takes only operands with no slack.
type margin struct {
	bound    float64 // of the finite elements' magnitudes
	grain    float64 // a power of two of which they are multiples, or 0
	slack    float64 // how far they may differ
	special  bool    // some may be NaN or infinite, and then are so on every target
	signless bool    // the sign of a zero may differ
}

// allows reports whether two floats of different bits count as the same.
func (m margin) allows(a, b float64) bool {
	if a == 0 && b == 0 {
		return m.signless || m.slack > 0
	}
	return math.IsNaN(a) && math.IsNaN(b) || math.Abs(a-b) <= m.slack || math.IsInf(m.slack, 1)
}

// ulp is the largest step between two floats of type t, relative to their size.
func ulp(t dtype.Type) float64 {
	return map[dtype.Type]float64{dtype.Float64: 0x1p-52, dtype.Float32: 0x1p-23, dtype.Float16: 0x1p-10, dtype.BFloat16: 0x1p-7}[t]
}

// fits reports whether t holds every multiple of the grain within the bound.
func (m margin) fits(t dtype.Type) bool { return m.bound*ulp(t) < m.grain || t.IsInt() }

// or is the margin of an element of either.
func (m margin) or(n margin) margin {
	return margin{max(m.bound, n.bound), min(m.grain, n.grain), max(m.slack, n.slack), m.special || n.special, m.signless || n.signless}
}

func (m margin) plus(n margin) margin {
	sum := m.or(n)
	sum.bound, sum.slack = m.bound+n.bound, m.slack+n.slack
	return sum
}

func (m margin) times(n margin) margin {
	product := m.or(n)
	product.bound, product.grain = m.bound*n.bound, m.grain*n.grain
	if product.slack > 0 {
		product.slack = m.slack*n.bound + n.slack*m.bound + m.slack*n.slack
	}
	// Near zero, the sign of an inexact factor decides that of an infinity.
	if m.slack > 0 && n.special || n.slack > 0 && m.special {
		product.slack = math.Inf(1)
	}
	return product
}

// summed is the margin of a sum of up to count elements, added in any order in type t or wider.
func (m margin) summed(t dtype.Type, count int) margin {
	terms := float64(max(count, 1))
	m.bound, m.slack, m.signless = m.bound*terms, m.slack*terms, true
	if m.slack > 0 || !m.fits(t.Compute()) {
		return m.loose(t, terms/2+2)
	}
	return m
}

// loose adds an error of some ulp of the bound, made in the type in which t is computed.
func (m margin) loose(t dtype.Type, ulps float64) margin {
	m.slack, m.grain = m.slack+ulps*ulp(t.Compute())*m.bound, 0
	return m
}

// stored is the margin after rounding or wrapping to t.
func (m margin) stored(t dtype.Type) margin {
	switch {
	case t == dtype.Bool:
		return margin{bound: 1, grain: 1}
	case t.IsInt():
		if all := math.Ldexp(1, t.Bits()); t.IsUnsigned() || !(m.bound < all/2) {
			m.bound = all
		}
		return margin{bound: m.bound, grain: 1}
	case math.IsNaN(m.slack + m.bound): // infinity times 0
		m.bound, m.slack = math.Inf(1), math.Inf(1)
	case m.slack > 0:
		m.slack, m.grain = m.slack+ulp(t)*(m.bound+m.slack), 0
	}
	if !m.fits(t) {
		m.bound *= 1 + ulp(t)
	}
	if !(m.bound < t.MaxFinite()/2) {
		if m.special = true; m.slack != 0 {
			m.slack = math.Inf(1)
		}
	}
	return m
}

// telling reports whether the slack is small enough for a fault to show.
func (m margin) telling() bool { return m.slack == 0 || m.slack < m.bound/32 }
