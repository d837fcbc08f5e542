package plan

// Machine is what the target's passes and lower know of a device. It decides how sums are split and
// ordered, so results may differ between machines by rounding errors.
type Machine struct {
	// TaskElements is how many elements a task of a pointwise or row kernel covers.
	TaskElements int
	// TransposeBlock is how many rows a transposition reads before it moves along them, so that the
	// cache lines that it has fetched are used up; or 0 if a device needs no care for its caches.
	TransposeBlock int
	// OwnMemory is whether kernels work in other memory than the host's, so that a plan needs Transfers.
	OwnMemory bool
	// RowTasks gives each row of a row kernel a task to itself, for a device on which tasks cost nothing.
	RowTasks bool

	// A task of a contraction covers up to TileRows by TileColumns results, TileDepth terms at a time.
	TileRows, TileColumns, TileDepth int
	// NearWeights is how many weights stay in the nearest cache from one task to the next.
	NearWeights int
	// RowStep and ColumnStep divide a tile's sides, so that register tiles fill it.
	RowStep, ColumnStep int
	// Tasks is how many a contraction should have at least, at the cost of narrower tiles.
	Tasks int

	// AttentionWidth is the widest head of values for which attention is one kernel.
	AttentionWidth int
	// Boxes is whether a task has the scratch memory to copy a large part of an operand first, such as
	// the box of an image that its windows cover.
	Boxes bool
	// BFloat16 is whether products may round their operands to that type. The user must have asked for it.
	BFloat16 bool
	// Winograd is whether convolutions may go by Winograd's method, whose tasks are few and live in a cache.
	Winograd bool
	// BlockProducts is whether narrow weights are unpacked in registers, as by a kernel.BlockContract.
	BlockProducts bool
	// LoopsOnData is whether attention takes the bounds of its loops from data.
	LoopsOnData bool

	// Routines is whether products are kernel.Routines, as on a GPU, and not Contracts. Weights then lie
	// by columns, and the numbers for tiles above play no part.
	Routines bool
	// Libraries, if set, are those of NVIDIA's that may take large products.
	Libraries Libraries
	// RoundFactors allows what is multiplied by weights of 16 bits to be rounded to their type.
	RoundFactors bool
}

// CPU serves every CPU target, so that an emitted package needs one plan.
var CPU = Machine{
	TaskElements:   4096, // the operands of a task fit in a first-level cache
	TransposeBlock: 32,   // of 32, 64 and 256, the quickest on Zen 3
	TileRows:       96,   // a weight that comes from memory is then used 96 times
	TileColumns:    256,
	TileDepth:      768,  // 96 rows of this depth fill half of a 512 KiB second-level cache
	NearWeights:    5120, // 20 KiB of a first-level cache of 32
	RowStep:        6,
	ColumnStep:     64,
	Tasks:          16,
	AttentionWidth: 256, // one tile
	Winograd:       true,
	Boxes:          true,
	BlockProducts:  true,
	LoopsOnData:    true,
}
