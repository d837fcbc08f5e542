package executor

import (
	"unsafe"

	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
)

func (x *Executor) spare() int64 { return x.settings.MemoryLimit - x.held - x.taken }

// afford fails if a run may not take that many more bytes.
func (x *Executor) afford(bytes int64) error {
	if bytes > x.spare() {
		return fault.Errorf(fault.ErrLimit, "the run needs %d more bytes of memory, which is past the limit of %d", bytes, x.settings.MemoryLimit)
	}
	return nil
}

// roomFor leaves room to spare in a block that has grown, as a decoder's do at every token.
func (x *Executor) roomFor(bytes, had int64) int64 { return max(bytes, had+min(had/2, x.spare())) }

// replace returns a block of at least that many bytes for one of had, and adds the difference to an account.
func (x *Executor) replace(had, bytes int64, account *int64) ([]byte, error) {
	if err := x.afford(bytes - had); err != nil {
		return nil, err
	}
	bytes = x.roomFor(bytes, had)
	if err := memory.Obtainable(bytes); err != nil {
		return nil, err
	}
	*account += bytes - had
	return memory.Aligned(int(bytes)), nil
}

// hold makes *block, whose contents do not matter, at least that long.
func (x *Executor) hold(block *[]byte, bytes int64) error {
	if had := int64(len(*block)); bytes > had {
		larger, err := x.replace(had, bytes, &x.held)
		if err != nil {
			return err
		}
		*block = larger
	}
	return nil
}

// resize gives v that many bytes, of any contents.
func (x *Executor) resize(v *value.Value, bytes int64) error {
	had := int64(cap(v.Data))
	if bytes > had {
		larger, err := x.replace(had, bytes, &x.taken)
		if err != nil {
			return err
		}
		v.Data = larger
	}
	if x.settings.Allocate != nil && bytes != had {
		v.Data = x.settings.Allocate(int(bytes))
	}
	v.Where, v.Data = value.OnHost, v.Data[:bytes]
	return nil
}

// extend appends the elements of item to those of stack.
func (x *Executor) extend(stack, item *value.Value) error {
	if had, bytes := int64(cap(stack.Data)), int64(len(stack.Data))+int64(len(item.Data)); bytes > had {
		larger, err := x.replace(had, bytes, &x.taken)
		if err != nil {
			return err
		}
		stack.Data = append(larger[:0], stack.Data...)
	}
	stack.Data, stack.Strings = append(stack.Data, item.Data...), append(stack.Strings, item.Strings...)
	x.taken += textBytes(item)
	return x.afford(0)
}

// A tab is what the latest results of one library call have been charged.
type tab struct {
	run, bytes int64
	unweighed  int64 // the most that its containers can have gained since they were weighed
}

// charge counts a call's results in place of those that it gave before. Weighing a container takes
// as long as it is, so that waits until its gains could matter.
func (x *Executor) charge(t *tab, args, results []*value.Value) error {
	if t.run != x.runs {
		*t = tab{run: x.runs}
	}
	if len(results) == 1 && results[0].Kind != value.Tensor {
		for _, arg := range args {
			t.unweighed += ownBytes(arg)
		}
		if t.unweighed < x.spare()/4 {
			return nil
		}
	}
	x.taken -= t.bytes
	t.bytes, t.unweighed = weigh(results), 0
	err := x.afford(t.bytes)
	x.taken += t.bytes
	return err
}

func weigh(values []*value.Value) (bytes int64) {
	for _, v := range values {
		bytes += ownBytes(v) + weigh(v.Items)
	}
	return bytes
}

func ownBytes(v *value.Value) int64 {
	return int64(unsafe.Sizeof(*v)) + int64(len(v.Data)) + textBytes(v)
}

// textBytes leaves out the letters, which strings mostly share.
func textBytes(v *value.Value) int64 { return int64(len(v.Strings)) * int64(unsafe.Sizeof("")) }
