package library

import (
	"encoding/binary"
	"math/bits"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func init() { register(table{"MurmurHash3": MurmurHash3}) }

// MurmurHash3 takes (tensor, seed), and gives the 32-bit hash of each string, or of the bytes of each number.
func MurmurHash3(env *Env, args []*value.Value) ([]*value.Value, error) {
	if err := Expect(args, Tensor(AnyElem, AnyRank), Tensor(dtype.Uint32, 0)); err != nil {
		return nil, err
	}
	x, seed := args[0], value.Elems[uint32](args[1])[0]
	out, err := env.Result(dtype.Uint32, x.Shape...)
	if err != nil {
		return nil, err
	}
	hashes := value.Elems[uint32](out)
	return []*value.Value{out}, env.Parallel(len(hashes), 4096, func(_, first, last int) {
		for i := first; i < last; i++ {
			if x.Elem == dtype.String {
				hashes[i] = murmur3([]byte(x.Strings[i]), seed)
			} else {
				hashes[i] = murmur3(x.Data[i*x.Elem.Size():][:x.Elem.Size()], seed)
			}
		}
	})
}

// murmur3 is Austin Appleby's MurmurHash3_x86_32.
func murmur3(data []byte, h uint32) uint32 {
	scrambled := func(word []byte) uint32 {
		return bits.RotateLeft32(binary.LittleEndian.Uint32(word)*0xcc9e2d51, 15) * 0x1b873593
	}
	length := uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		h = bits.RotateLeft32(h^scrambled(data), 13)*5 + 0xe6546b64
	}
	var tail [4]byte
	copy(tail[:], data)
	h ^= scrambled(tail[:]) ^ length
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return h ^ h>>16
}
