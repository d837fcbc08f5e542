package weights

import (
	"cmp"
	"slices"
	"sort"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
)

// A weight that a pass has computed, such as one times a batch norm's factors, is dead once it is
// packed. The collector would keep all such weights until the last is packed and for a while after,
// which doubles a model's peak of memory. So the cache gives their pages back one by one.

// blocks are pieces of memory that do not overlap, by ascending address.
type blocks [][]byte

func address(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }

// overlapping returns the range of the blocks that have any of data.
func (b blocks) overlapping(data []byte) (first, end int) {
	first = sort.Search(len(b), func(i int) bool { return address(b[i])+uintptr(len(b[i])) > address(data) })
	end = sort.Search(len(b), func(i int) bool { return address(b[i]) >= address(data)+uintptr(len(data)) })
	return first, max(first, end)
}

// split returns the blocks of which g's constants have some part, and the others.
func (b blocks) split(g *graph.Graph) (used, unused blocks) {
	isUsed := make([]bool, len(b))
	eachConstant(g, func(v *value.Value) {
		for i, end := b.overlapping(v.Data); i < end; i++ {
			isUsed[i] = true
		}
	})
	for i, block := range b {
		if isUsed[i] {
			used = append(used, block)
		} else {
			unused = append(unused, block)
		}
	}
	return used, unused
}

// Own lets Fill destroy the constants that made has and given has not, once the graph at hand has
// lost them. That holds until KeepOnly, and the caller must not look at made again.
func (c *Cache) Own(made, given *graph.Graph) {
	var all, apart blocks
	eachConstant(made, func(v *value.Value) {
		if len(v.Data) >= memory.WorthReleasing {
			all = append(all, v.Data)
		}
	})
	slices.SortFunc(all, func(a, b []byte) int { return cmp.Compare(address(a), address(b)) })
	for _, block := range all {
		if first, end := apart.overlapping(block); first == end {
			apart = append(apart, block)
		}
	}
	_, c.owned = apart.split(given)
}
