package layered

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestNothingOverlaps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		from, reach := make([][]int, 1+random.IntN(60)), 1+random.IntN(20)
		for i := 1; i < len(from); i++ {
			for range random.IntN(4) {
				from[i] = append(from[i], i-1-random.IntN(min(i, reach)))
			}
		}
		l := Arrange(from)
		for i, p := range l.Places {
			if min(p.X-boxWidth/2, p.Trunk, p.Y) < 0 || max(p.X+boxWidth/2, p.Trunk) > l.Width || p.Y+boxHeight > l.Height {
				t.Fatalf("%v: box %d is outside the picture", from, i)
			}
			for j, q := range l.Places[:i] {
				if p.Y == q.Y && math.Abs(p.X-q.X) <= boxWidth {
					t.Fatalf("%v: boxes %d and %d overlap", from, i, j)
				}
			}
			for _, j := range from[i] {
				source := l.Places[j]
				if source.Y >= p.Y {
					t.Fatalf("%v: the arrow from %d to %d does not point down", from, j, i)
				}
				for k, q := range l.Places {
					if source.Y < q.Y && q.Y < p.Y && math.Abs(source.Trunk-q.X) <= boxWidth/2 {
						t.Fatalf("%v: the arrow from %d to %d passes through %d", from, j, i, k)
					}
				}
			}
		}
	}
}

// Each layer has an input and an output of its own, as in a decoder with a cache, and all read box 0.
func TestADeepGraphStaysNarrow(t *testing.T) {
	from := [][]int{nil, nil}
	for last := 1; len(from) < 3000; last = len(from) - 2 {
		from = append(from, nil, []int{0, last, len(from)}, []int{len(from) + 1})
	}
	if l := Arrange(from); l.Width > (mostAbreast+1)*boxWidth {
		t.Errorf("it is %v pixels wide", l.Width)
	}
}
