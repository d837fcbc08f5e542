package plan

// GPU serves every CUDA device. Its numbers follow from the limits of the hardware, and have not
// been tuned on any.
var GPU = Machine{
	TaskElements:   1024, // four for each thread of a block
	OwnMemory:      true,
	RowTasks:       true,
	AttentionWidth: 512, // four tiles, each of which computes the scores
	Routines:       true,
	Libraries:      allLibraries{},
}

// Libraries says which are installed. Finding out takes time, so lower asks only once it has a use for one.
type Libraries interface {
	Has(name string) bool // of a kernel.Library
}

type allLibraries struct{}

func (allLibraries) Has(string) bool { return true }
