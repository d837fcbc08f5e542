package main

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// A sampler draws tokens by nucleus sampling.
type sampler struct {
	temperature, topP float64
	random            *rand.Rand
}

func (s sampler) draw(logits []float32) int {
	most := slices.Max(logits)
	if s.temperature <= 0 {
		return slices.Index(logits, most)
	}
	type candidate struct {
		token  int
		weight float64
	}
	const negligible = -16 // as a log of the odds against the likeliest token; it spares sorting most of the vocabulary
	var candidates []candidate
	var total, nucleus float64
	for token, logit := range logits {
		if x := float64(logit-most) / s.temperature; x > negligible {
			candidates, total = append(candidates, candidate{token, math.Exp(x)}), total+math.Exp(x)
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.weight, a.weight) })
	for _, c := range candidates {
		if nucleus += c.weight; nucleus >= s.topP*total {
			break
		}
	}
	point := s.random.Float64() * nucleus
	for _, c := range candidates {
		if point -= c.weight; point < 0 {
			return c.token
		}
	}
	return slices.Index(logits, most)
}
