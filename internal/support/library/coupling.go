package library

import (
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func init() { register(table{"CouplePairs": CouplePairs}) }

// CouplePairs takes a float32 matrix whose rows have, for each pair of classes i < j in order, the
// probability of i against j. It gives the probability of each class, by the second method of Wu,
// Lin and Weng (2004). The iteration stops where LIBSVM's does, well short of its limit, so that
// the results are those that the model gave when it was trained.
func CouplePairs(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(dtype.Float32, 2)); err != nil {
		return nil, err
	}
	rows, pairs := args[0].Shape[0], args[0].Shape[1]
	k := int(math.Ceil(math.Sqrt(2 * float64(pairs))))
	if pairs == 0 || k*(k-1)/2 != pairs {
		return nil, fmt.Errorf("no number of classes has %d pairs", pairs)
	}
	out, err := env.Result(dtype.Float32, rows, k)
	if err != nil || rows == 0 {
		return []*value.Value{out}, err
	}
	scratch, err := Scratch[float32](env, env.Threads()*(k*k+k))
	if err != nil {
		return nil, err
	}
	return []*value.Value{out}, env.Parallel(rows, Grain(16*k*k), func(thread, first, last int) {
		q, qp := scratch[thread*(k*k+k):][:k*k], scratch[thread*(k*k+k)+k*k:][:k]
		for r := first; r < last; r++ {
			row := value.Elems[float32](args[0])[r*pairs:]
			clear(q)
			for i := range k {
				for j := i + 1; j < k; j++ {
					win, loss := row[0], 1-row[0]
					q[i*k+i] += loss * loss
					q[j*k+j] += win * win
					q[i*k+j], q[j*k+i], row = -win*loss, -win*loss, row[1:]
				}
			}
			minimiseOnSimplex(q, value.Elems[float32](out)[r*k:][:k], qp)
		}
	})
}

// minimiseOnSimplex finds the p that sums to 1 and makes pᵀqp least, one coordinate at a time.
func minimiseOnSimplex(q, p, qp []float32) {
	k := len(p)
	for i := range p {
		p[i] = 1 / float32(k)
	}
	for range max(100, k) {
		var form float32
		for i := range p {
			qp[i] = 0
			for j := range p {
				qp[i] += q[i*k+j] * p[j]
			}
			form += p[i] * qp[i]
		}
		// At the minimum, each element of qp equals the form.
		if max(slices.Max(qp)-form, form-slices.Min(qp)) < 0.005/float32(k) {
			return
		}
		for i := range p {
			step := (form - qp[i]) / q[i*k+i]
			p[i] += step
			total := 1 + step
			form = (form + step*(step*q[i*k+i]+2*qp[i])) / total / total
			for j := range p {
				p[j], qp[j] = p[j]/total, (qp[j]+step*q[i*k+j])/total
			}
		}
	}
}
