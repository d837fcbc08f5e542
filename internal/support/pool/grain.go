package pool

import "github.com/smelt/smelt/internal/support/fault"

const (
	// grainWork is how many scalar operations a thread takes on at once: a few microseconds' worth,
	// against the one that a fork and join cost.
	grainWork = 1 << 17
	// A task may always take leastTaskLimit operations, and workPerByte for each byte of the memory
	// limit. That is more than a pass over any tensor that fits in the limit.
	leastTaskLimit, workPerByte = 1 << 31, 64
)

// CheckTask refuses a task that is out of all proportion to the memory limit, since nothing can
// interrupt one: a fused kernel can loop over a value far too large to store.
func CheckTask(work, memoryLimit int64) error {
	if work > leastTaskLimit && work/workPerByte > memoryLimit {
		return fault.Errorf(fault.ErrLimit, "a step that cannot be divided takes about %d operations, which is past the limit of %d for each of the memory limit's %d bytes", work, workPerByte, memoryLimit)
	}
	return nil
}
