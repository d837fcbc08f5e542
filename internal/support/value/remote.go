package value

// Where says which memory holds a tensor's elements.
type Where uint8

const (
	OnHost   Where = iota // Data does; Remote is at most memory to use again
	OnDevice              // Remote does, and the same goes for Data
	OnBoth
)

// Remote is a part of a block of a device's memory.
type Remote struct {
	Block         *Block
	Offset, Bytes int64
}

// Block is memory on a device. It is freed some time after nothing refers to it.
type Block struct {
	Address uint64
	Size    int64
	Free    func() // does so at once, and sets Size to 0
}

// Address is where r starts.
func (r Remote) Address() uint64 { return r.Block.Address + uint64(r.Offset) }

// Room is how many bytes r could have.
func (r Remote) Room() int64 {
	if r.Block == nil {
		return 0
	}
	return r.Block.Size - r.Offset
}
