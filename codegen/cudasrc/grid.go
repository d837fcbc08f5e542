package cudasrc

import "math/bits"

const (
	// MostShared is the most scratch memory that a block keeps in shared memory. With what a fold takes
	// besides, it is within the 48 KiB that every GPU allows without being asked.
	MostShared = 44 << 10
	// teamsBlock is the size of a block that holds several tasks. It is the least with which the 16 to
	// 32 blocks that a multiprocessor holds fill it.
	teamsBlock = 128
	// blocksEach is how many blocks a grid has at most for each multiprocessor: enough for the last
	// round of tasks to matter little.
	blocksEach = 128
	// mostSpill bounds the scratch memory of a launch, unless one task needs more.
	mostSpill = 256 << 20
)

// Grid is how the tasks of a launch are dealt to blocks. Results do not depend on it, and the number of
// blocks may be raised to the next power of two.
type Grid struct {
	Blocks, Teams int   // the tasks of a block are so many at a time
	Scratch       int64 // the bytes of each task
	Shared        int   // those of a block, in shared memory
	Spill         int64 // or else those of the whole launch, in device memory
}

// Grid returns that for some tasks, on a GPU with so many multiprocessors.
func (f *Function) Grid(shape Shape, tasks, scratch int64, multiprocessors int) Grid {
	g := Grid{Teams: 1, Scratch: (scratch + 63) &^ 63}
	if !f.UsesScratch {
		g.Scratch = 0
	}
	if shape.Lanes <= 32 {
		g.Teams = int(max(min(int64(teamsBlock/shape.Lanes), tasks, MostShared/max(g.Scratch, 1)), 1))
	}
	g.Blocks = int(min(int64(blocksEach*multiprocessors), (tasks+int64(g.Teams)-1)/int64(g.Teams)))
	switch {
	case f.SharesResults:
		g.Spill = tasks * g.Scratch
	case g.Scratch > MostShared:
		g.Blocks = 1 << (bits.Len(uint(max(min(int64(g.Blocks), mostSpill/g.Scratch), 1))) - 1)
		g.Spill = int64(g.Blocks) * g.Scratch
	default:
		g.Shared = g.Teams * int(g.Scratch)
	}
	return g
}
