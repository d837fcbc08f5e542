package bench

import (
	"slices"
	"testing"
	"unsafe"

	"github.com/smelt/smelt/codegen"
	"github.com/smelt/smelt/internal/ir/kernel"
)

// A peak is only as good as its count of the work.
func TestPeakKernelsDoAllTheWork(t *testing.T) {
	module, err := codegen.Compile(codegen.Auto, []*kernel.Kernel{summing(false), summing(true)})
	if err != nil {
		t.Fatal(err)
	}
	defer module.Close()
	memory := append(make([]float32, sums*length), slices.Repeat([]float32{2}, sums*length)...)
	for i, want := range []float32{length, 4 * length} {
		totals := make([]float32, sums)
		buffers := []unsafe.Pointer{unsafe.Pointer(&memory[0]), unsafe.Pointer(&totals[0])}
		module.Func(i)(&kernel.Call{Buffers: &buffers[0], First: 1, Last: 2})
		if !slices.Equal(totals, slices.Repeat([]float32{want}, sums)) {
			t.Errorf("kernel %d gives %v, want %v in each", i, totals, want)
		}
	}
}
