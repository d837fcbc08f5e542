package spread

import (
	"errors"
	"slices"
	"strconv"
	"testing"
)

func TestEachCallsOnceForEachNumber(t *testing.T) {
	for _, n := range []int{0, 1, 1000} {
		calls := make([]int, n)
		if err := Each(n, func(i int) error { calls[i]++; return nil }); err != nil || !slices.Equal(calls, slices.Repeat([]int{1}, n)) {
			t.Errorf("for %d numbers: calls %v, error %v", n, calls, err)
		}
	}
}

func TestEachGivesTheFirstError(t *testing.T) {
	err := Each(1000, func(i int) error {
		if i < 500 {
			return nil
		}
		return errors.New(strconv.Itoa(i))
	})
	if err == nil || err.Error() != "500" {
		t.Errorf("got %v, want the error of 500", err)
	}
}
