package weights

import (
	"bytes"
	"testing"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func graphOf(constants ...*value.Value) *graph.Graph {
	var b graph.Builder
	for _, v := range constants {
		b.Const(v)
	}
	return b.Finish()
}

func tensorOf(data []byte) *value.Value {
	return &value.Value{Elem: dtype.Uint8, Shape: []int{len(data)}, Data: data}
}

// Linux gives zeros for a page that was released.
func TestFillReleasesOnlyOwnedWeightsThatAreLost(t *testing.T) {
	const size = 1 << 20
	ones := bytes.Repeat([]byte{1}, size)
	given, lost, partlyKept := tensorOf(bytes.Clone(ones)), tensorOf(bytes.Clone(ones)), tensorOf(bytes.Clone(ones))
	partOfGiven := tensorOf(given.Data[size/4:])

	var c Cache
	c.Own(graphOf(partOfGiven, lost, partlyKept), graphOf(given))
	var copies []*value.Value
	for i, source := range []*value.Value{partOfGiven, lost, lost, tensorOf(lost.Data[size/4:]), partlyKept} {
		form := value.Value{Elem: dtype.Uint8, Shape: source.Shape}
		copies = append(copies, c.PackLater(source, Layout{Width: i}, form, func(to, from []byte) { copy(to, from) }))
	}
	c.Fill(graphOf(tensorOf(partlyKept.Data[size-1:])))

	for i, v := range append(copies, given, partlyKept) {
		if !bytes.Equal(v.Data, ones[:len(v.Data)]) {
			t.Errorf("value %d has lost its bytes", i)
		}
	}
	if lost.Data[size/2] != 0 {
		t.Error("the lost weight keeps its pages")
	}
}
