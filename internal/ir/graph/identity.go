package graph

import (
	"fmt"
	"strconv"
	"unsafe"

	"github.com/smelt/smelt/internal/ir/dim"
)

// comparedBytes is the size up to which constants are told apart by contents. Larger ones are by
// address, since reading them all would cost more than it ever finds.
const comparedBytes = 1024

// Identity is a key that two ops share only if they mean the same. It is quicker than Signature for
// the commonest ops, and holds only within one process.
func Identity(op Op) string {
	key := func(name string, dims []dim.Expr) string {
		text := append(make([]byte, 0, 128), name...)
		for _, d := range dims {
			text = append(d.Append(text), ',')
		}
		return string(append(text, ';'))
	}
	switch op := op.(type) {
	case Const:
		if v := op.Value; len(v.Data) > comparedBytes || len(v.Data) < v.Len()*v.Elem.Size() { // or absent: see package weights
			return fmt.Sprint(v.Elem, v.Shape, unsafe.SliceData(v.Data))
		} else if v.Strings == nil {
			return key(v.Elem.String()+"[", dim.Consts(v.Shape...)) + string(v.Data)
		}
	case Pointwise:
		return strconv.FormatUint(uint64(uintptr(unsafe.Pointer(op.Op))), 16) + " to " + op.To.String()
	case Reshape:
		return key("reshape ", op.Shape)
	case Transpose:
		return key("transpose ", dim.Consts(op.Perm...))
	case Broadcast:
		return key("broadcast ", op.Shape)
	}
	return Signature(op)
}
