package library

import (
	"fmt"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
)

func init() {
	register(table{
		"SequenceOf": SequenceOf, "SequenceAt": SequenceAt, "SequenceInsert": SequenceInsert, "SequenceErase": SequenceErase,
	})
}

// SequenceOf gives the sequence of its operands.
func SequenceOf(env *Env, args []*value.Value) ([]*value.Value, error) {
	items, err := detachAll(env, args)
	return []*value.Value{{Kind: value.Sequence, Items: items}}, err
}

// locate checks the operands (sequence, position, more...), and returns the position counted from
// the start. It may lie past the last item by beyond.
func locate(args []*value.Value, beyond int, more ...Operand) (int, error) {
	if err := Expect(args, append([]Operand{{Kind: value.Sequence}, Tensor(dtype.Int64, 0)}, more...)...); err != nil {
		return 0, err
	}
	at, length := Integer(args[1]), len(args[0].Items)
	if at < -length || at >= length+beyond {
		return 0, fmt.Errorf("position %d is out of range for a sequence of %d", at, length)
	}
	if at < 0 {
		at += length
	}
	return at, nil
}

// SequenceAt takes (sequence, position), and gives that item.
func SequenceAt(env *Env, args []*value.Value) ([]*value.Value, error) {
	at, err := locate(args, 0)
	if err != nil {
		return nil, err
	}
	return detachAll(env, args[0].Items[at:at+1])
}

// SequenceErase takes (sequence, position), and gives the sequence without that item.
func SequenceErase(env *Env, args []*value.Value) ([]*value.Value, error) {
	at, err := locate(args, 0)
	if err != nil {
		return nil, err
	}
	out := &value.Value{Kind: value.Sequence, Elem: args[0].Elem, Items: args[0].Items}
	switch at {
	case 0:
		out.Items = out.Items[1:]
	case len(out.Items) - 1:
		out.Items = out.Items[:at]
	default:
		if err := env.Reserve(len(out.Items), intBytes); err != nil {
			return nil, err
		}
		out.Items = slices.Concat(out.Items[:at], out.Items[at+1:])
	}
	return []*value.Value{out}, nil
}

// SequenceInsert takes (sequence, position, tensor), and gives the sequence with the tensor put
// there. At the end that takes constant time on average, so a loop builds a sequence in linear time.
func SequenceInsert(env *Env, args []*value.Value) ([]*value.Value, error) {
	at, err := locate(args, 1, Tensor(AnyElem, AnyRank))
	if err != nil {
		return nil, err
	}
	item, err := env.Clone(args[2])
	if err != nil {
		return nil, err
	}
	items := args[0].Items
	if args[0].Elem != item.Elem && slices.ContainsFunc(items, func(v *value.Value) bool { return v.Elem != item.Elem || v.Kind != value.Tensor }) {
		return nil, fmt.Errorf("a tensor of %v cannot join a sequence of other items", item.Elem)
	}
	if at == len(items) && claim(items, item) {
		items = items[:at+1]
	} else if err := env.Reserve(len(items), 2*intBytes); err != nil {
		return nil, err
	} else {
		items = slices.Insert(slices.Clip(items), at, item)
	}
	return []*value.Value{{Kind: value.Sequence, Elem: item.Elem, Items: items}}, nil
}

// claim puts item in the spare place after items, unless there is none or a longer sequence has it.
// Runs on several goroutines may be given the same sequence, and only one of them may win.
func claim(items []*value.Value, item *value.Value) bool {
	n := len(items)
	return n < cap(items) && atomic.CompareAndSwapPointer((*unsafe.Pointer)(unsafe.Pointer(&items[:n+1][n])), nil, unsafe.Pointer(item))
}
