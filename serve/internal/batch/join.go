package batch

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/serve/internal/independence"
)

// Values are the inputs or the outputs of a run, by name.
type Values = map[string]*value.Value

// Classify returns the number of rows in a request, and a key that it shares with just those that
// it can be joined to: they have the same other dims, and the same shared inputs. The key is empty
// for a request that the proof does not cover, which the model will judge on its own.
func Classify(b *independence.Batch, inputs Values) (rows int, key string) {
	if b == nil || len(inputs) != len(b.Inputs) {
		return 0, ""
	}
	text, sizes := []byte{'+'}, map[dim.Expr]int{}
	for _, port := range b.Inputs {
		v := inputs[port.Name]
		if v == nil || !port.Type.IsRanked() || port.Type.Admits(v) != nil {
			return 0, ""
		}
		for axis, n := range v.Shape {
			d := port.Type.Shape[axis]
			if size, seen := sizes[d]; seen && size != n || axis == port.Axis && (n == 0 || rows > 0 && rows != n) {
				return 0, ""
			}
			if sizes[d] = n; axis == port.Axis {
				rows = n
			} else {
				text = binary.AppendUvarint(text, uint64(n))
			}
		}
		if port.Axis == independence.Shared {
			digest := sha256.New()
			digest.Write(v.Data)
			fmt.Fprintf(digest, "%q", v.Strings)
			text = digest.Sum(text)
		}
	}
	return rows, string(text)
}

// Join returns the inputs of one run for requests that have the same key.
func Join(b *independence.Batch, requests []Values) Values {
	joined := make(Values, len(b.Inputs))
	for _, port := range b.Inputs {
		first := requests[0][port.Name]
		if joined[port.Name] = first; port.Axis == independence.Shared {
			continue
		}
		shape := graph.With(first.Shape, port.Axis, 0)
		for _, r := range requests {
			shape[port.Axis] += r[port.Name].Shape[port.Axis]
		}
		whole, at := value.New(first.Elem, shape...), 0
		for _, r := range requests {
			part := r[port.Name]
			copyAlong(port.Axis, part.Shape[port.Axis], whole, at, part, 0)
			at += part.Shape[port.Axis]
		}
		joined[port.Name] = whole
	}
	return joined
}

// Split divides the outputs of a joined run among requests that had the given numbers of rows.
func Split(b *independence.Batch, outputs Values, rows []int) ([]Values, error) {
	parts, total := make([]Values, len(rows)), 0
	for i, n := range rows {
		parts[i], total = make(Values, len(outputs)), total+n
	}
	for _, port := range b.Outputs {
		whole, at := outputs[port.Name], 0
		if port.Axis != independence.Shared && whole.Shape[port.Axis]%total != 0 {
			return nil, fmt.Errorf("output %q has shape %v, which does not divide into %d rows", port.Name, whole.Shape, total)
		}
		for i, n := range rows {
			if parts[i][port.Name] = whole; port.Axis == independence.Shared {
				continue
			}
			n *= whole.Shape[port.Axis] / total
			parts[i][port.Name] = value.New(whole.Elem, graph.With(whole.Shape, port.Axis, n)...)
			copyAlong(port.Axis, n, parts[i][port.Name], 0, whole, at)
			at += n
		}
	}
	return parts, nil
}

// copyAlong copies n slices along an axis, between tensors that agree in their other dims.
func copyAlong(axis, n int, to *value.Value, toAt int, from *value.Value, fromAt int) {
	if slices.Contains(from.Shape, 0) {
		return
	}
	outer, _ := value.Count(from.Shape[:axis])
	inner, _ := value.Count(from.Shape[axis+1:])
	for i := range outer {
		target, source := (i*to.Shape[axis]+toAt)*inner, (i*from.Shape[axis]+fromAt)*inner
		if size := from.Elem.Size(); size > 0 {
			copy(to.Data[target*size:], from.Data[source*size:][:n*inner*size])
		} else {
			copy(to.Strings[target:], from.Strings[source:][:n*inner])
		}
	}
}
