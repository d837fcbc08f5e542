// A scatter whose updates may collide, with no atomics and so with the same bits each time.
//
// Every target belongs to one of several warps. Each reads all the indices, and applies the updates for its
// own targets in their order. An update is a row of `width` elements, of which each always has the same lane.
template <class Target, class Apply> DEVICE void scatter(idx owner, idx owners, idx updates, idx width, const Target& target, const Apply& apply) {
  for (idx first = 0; first < updates; first += 32) {
    const idx update = first + threadIdx.x;
    // Fibonacci hashing, so that evenly spaced targets do not all fall to one owner.
    const uint64 hash = (uint64)target(least(update, updates - 1)).at[0] * 0x9e3779b97f4a7c15ull >> 32;
    for (uint32 owned = __ballot_sync(~0u, update < updates && hash * owners >> 32 == owner); owned != 0; owned &= owned - 1)
      for (idx element = threadIdx.x; element < width; element += 32) apply(first + __ffs(owned) - 1, element);
  }
}
