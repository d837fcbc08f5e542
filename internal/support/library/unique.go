package library

import (
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"slices"
	"strings"
	"unsafe"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func init() { register(table{"Unique": Unique}) }

// Unique takes (matrix, sorted), and groups its equal rows: in ascending order, or else as they
// first appear. It gives the first row of each group, the group of each row, and the size of each group.
//
// A hash table finds the groups, so only the distinct rows are sorted.
func Unique(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(AnyElem, 2), Tensor(dtype.Bool, 0)); err != nil {
		return nil, err
	}
	x := args[0]
	if x.Elem != dtype.String && x.Elem != dtype.Bool && !x.Elem.IsNumber() {
		return nil, fmt.Errorf("it cannot order elements of type %v", x.Elem)
	}
	inverse, err := env.Result(dtype.Int64, x.Shape[0])
	if err != nil {
		return nil, err
	}
	g := grouping{x: x, width: x.Shape[1], groupOf: value.Elems[int64](inverse)}
	if err = g.find(env); err == nil && args[1].Data[0] != 0 {
		err = g.sort(env)
	}
	return []*value.Value{value.Of(g.firsts, len(g.firsts)), inverse, value.Of(g.counts, len(g.counts))}, err
}

// A grouping sorts the rows of a matrix into groups of equal ones.
type grouping struct {
	x              *value.Value
	width          int
	groupOf        []int64 // by row
	firsts, counts []int64 // by group
	slots          []slot  // a hash table with linear probing, at most half full
}

type slot struct {
	hash  uint64
	group int64 // from 1, or 0 if the slot is empty
}

// oneNumber reports whether each row is one number. Its hash then identifies it.
func (g *grouping) oneNumber() bool { return g.width == 1 && g.x.Elem != dtype.String }

// find numbers the groups as they first appear.
func (g *grouping) find(env *Env) error {
	// Random seeds keep an input from being made to collide. They do not affect the result.
	seed, textSeed := rand.Uint64(), maphash.MakeSeed()
	// Until a row has its group, groupOf holds its hash.
	err := env.Parallel(len(g.groupOf), Grain(4*g.width), func(_, first, last int) {
		for row := first; row < last; row++ {
			hash := seed
			for i := row * g.width; i < (row+1)*g.width; i++ {
				if g.x.Elem == dtype.String {
					hash = scramble(hash ^ maphash.String(textSeed, g.x.Strings[i]))
				} else {
					hash = scramble(hash ^ ordinalAt(g.x, i))
				}
			}
			g.groupOf[row] = int64(hash)
		}
	})
	for first, step := 0, Grain(16*g.width); first < len(g.groupOf) && err == nil; first += step {
		last := min(first+step, len(g.groupOf))
		if err = g.makeRoom(env, last-first); err == nil {
			g.assign(first, last)
			err = env.Stopped()
		}
	}
	return err
}

// scramble is one-to-one, and lets every bit of x affect the low bits of its result.
func scramble(x uint64) uint64 {
	const golden = 0x9e3779b97f4a7c15 // odd, and 2^64 over the golden ratio
	x = (x ^ x>>32) * golden
	x = (x ^ x>>32) * golden
	return x ^ x>>32
}

// makeRoom grows the table and the lists, if so many more groups would not fit.
func (g *grouping) makeRoom(env *Env, more int) error {
	old, size := g.slots, max(len(g.slots), 2)
	for size/2 < len(g.firsts)+more {
		size *= 2
	}
	if size == len(old) {
		return nil
	}
	if err := env.Reserve(size, int(unsafe.Sizeof(slot{}))+8); err != nil {
		return err
	}
	g.slots = make([]slot, size)
	g.firsts, g.counts = slices.Grow(g.firsts, size/2-len(g.firsts)), slices.Grow(g.counts, size/2-len(g.counts))
	return env.serial().Parallel(len(old), Grain(4), func(_, first, last int) {
		for _, s := range old[first:last] {
			if at := int(s.hash) & (size - 1); s.group != 0 {
				for g.slots[at].group != 0 {
					at = (at + 1) & (size - 1)
				}
				g.slots[at] = s
			}
		}
	})
}

// assign replaces the hashes of some rows by their groups.
func (g *grouping) assign(first, last int) {
	slots, mask, identifies := g.slots, len(g.slots)-1, g.oneNumber()
	for row := first; row < last; row++ {
		hash := uint64(g.groupOf[row])
		for at := int(hash) & mask; ; at = (at + 1) & mask {
			s := &slots[at]
			if s.group == 0 {
				g.firsts, g.counts = append(g.firsts, int64(row)), append(g.counts, 0)
				*s = slot{hash, int64(len(g.firsts))}
			} else if s.hash != hash || !identifies && g.compare(row, int(g.firsts[s.group-1])) != 0 {
				continue
			}
			g.groupOf[row] = s.group - 1
			g.counts[s.group-1]++
			break
		}
	}
}

// compare orders two rows by their first elements that differ.
func (g *grouping) compare(a, b int) int {
	if g.x.Elem == dtype.String {
		return slices.CompareFunc(g.x.Strings[a*g.width:][:g.width], g.x.Strings[b*g.width:][:g.width], strings.Compare)
	}
	for i := range g.width {
		if p, q := ordinalAt(g.x, a*g.width+i), ordinalAt(g.x, b*g.width+i); p < q {
			return -1
		} else if p > q {
			return 1
		}
	}
	return 0
}

// sort numbers the groups again, in ascending order.
func (g *grouping) sort(env *Env) error {
	n := len(g.firsts)
	if err := env.Reserve(n, 2*rankedBytes+3*8); err != nil {
		return err
	}
	order := make([]ranked, n)
	err := env.Parallel(n, Grain(4), func(_, first, last int) {
		for group := first; group < last; group++ {
			if order[group].place = group; g.oneNumber() {
				order[group].key = ordinalAt(g.x, int(g.firsts[group]))
			}
		}
	})
	if err == nil && g.oneNumber() {
		err = sortRanked(env, order, make([]ranked, n))
	} else if err == nil {
		slices.SortFunc(order, func(a, b ranked) int {
			if err = env.Stopped(); err != nil {
				return 0 // among equals, the sort soon ends
			}
			return g.compare(int(g.firsts[a.place]), int(g.firsts[b.place]))
		})
	}
	if err != nil {
		return err
	}
	firsts, counts, renamed := make([]int64, n), make([]int64, n), make([]int64, n)
	if err := env.Parallel(n, Grain(8), func(_, first, last int) {
		for group := first; group < last; group++ {
			old := order[group].place
			firsts[group], counts[group], renamed[old] = g.firsts[old], g.counts[old], int64(group)
		}
	}); err != nil {
		return err
	}
	g.firsts, g.counts = firsts, counts
	return env.Parallel(len(g.groupOf), stride, func(_, first, last int) {
		for row, old := range g.groupOf[first:last] {
			g.groupOf[first+row] = renamed[old]
		}
	})
}
