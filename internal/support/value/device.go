package value

// Where says which memory holds a tensor's elements.
type Where uint8

const (
	OnHost   Where = iota // Data does; Device is at most memory to use again
	OnDevice              // Device does, and the same goes for Data
	OnBoth
)

// Span is a part of a block of a GPU's memory.
type Span struct {
	Block         *Block
	Offset, Bytes int64
}

// Block is memory on a GPU. It is freed some time after nothing refers to it.
type Block struct {
	Address uint64
	Size    int64
	Free    func() // does so at once, and sets Size to 0
}

// Address is where s starts.
func (s Span) Address() uint64 { return s.Block.Address + uint64(s.Offset) }
