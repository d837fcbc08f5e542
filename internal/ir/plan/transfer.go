package plan

// Transfer copies a buffer's elements between the host and a GPU, unless they are on that side
// already. Its Source is the node that reads them there. A plan for the CPU has none.
type Transfer struct {
	From
	Buffer *Buffer
	To     Side
	// Usual marks one that moves what the model itself has computed on the other side. The others
	// are for the model's inputs, or for a value of a subgraph that mostly is where it is needed.
	Usual bool
}

// Side is a set of the two memories that a run on a GPU uses.
type Side uint8

const (
	Host Side = 1 << iota
	Device
)

func (s Side) String() string { return [...]string{"neither", "host", "device", "both"}[s] }
