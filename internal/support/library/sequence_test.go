package library

import (
	"sync"
	"testing"

	"github.com/smelt/smelt/internal/support/value"
)

func appended(t *testing.T, sequence, item *value.Value) *value.Value {
	out, err := SequenceInsert(new(Env), []*value.Value{sequence, value.Of([]int64{int64(len(sequence.Items))}), item})
	if err != nil {
		t.Error(err)
		return sequence
	}
	return out[0]
}

func TestAppendingSeldomCopiesTheSequence(t *testing.T) {
	const count = 10000
	sequence, copied := &value.Value{Kind: value.Sequence}, 0
	for i := range count {
		next := appended(t, sequence, value.Of([]int64{int64(i)}))
		if i > 0 && &next.Items[0] != &sequence.Items[0] {
			copied += i
		}
		sequence = next
	}
	if copied > 8*count {
		t.Errorf("%d appends copied %d items", count, copied)
	}
}

func TestSequencesThatShareAStartKeepTheirOwnEnds(t *testing.T) {
	start := &value.Value{Kind: value.Sequence, Items: make([]*value.Value, 0, 4)}
	ends := make([]*value.Value, 8)
	var group sync.WaitGroup
	for i := range ends {
		group.Go(func() {
			item := []int64{int64(i)}
			ends[i] = appended(t, start, value.Of(item))
			item[0] = -1 // as a run reuses its memory
		})
	}
	group.Wait()
	for i, end := range ends {
		if got := value.Elems[int64](end.Items[0])[0]; got != int64(i) {
			t.Errorf("sequence %d ends in %d", i, got)
		}
	}
}
