// How threads share a launch. A task belongs to the blockDim.x threads that have one threadIdx.y:
// its lanes. They are a power of two in number, and a block with more than 32 holds one task.

// Nearly all launches are ordinary: no size or offset outgrows 32 bits, and each run is aligned.
#ifdef ORDINARY
typedef int32 idx;
#else
typedef int64 idx;
#endif

DEVICE idx first_task() { return (idx)blockIdx.x * blockDim.y + threadIdx.y; }
DEVICE idx task_stride() { return (idx)gridDim.x * blockDim.y; }

DEVICE idx least(idx a, idx b) { return a < b ? a : b; }
DEVICE idx most(idx a, idx b) { return a > b ? a : b; }
DEVICE idx broadcast(idx a, idx b) { return a == 1 ? b : a; }

// It has no branch, so that the compiler can take it out of a loop.
DEVICE idx floor_div(idx a, idx b) {
  const idx divisor = b + (b == 0), q = a / divisor;
  return (b != 0) * (q - ((q * divisor != a) & ((a < 0) != (b < 0))));
}

DEVICE bool within(idx i, idx extent) { return 0 <= i && i < extent; }

// Threads that run the same code outside vector loops: a task's lanes, or a part of them. A team
// lies within one warp, or is the whole block.
struct Team {
  idx member, width;  // this thread's place in it, and its size
  idx number, count;  // its place among the parts of a split, and theirs

  // Parts the team to share a loop's iterations, each of which has work for `turns` threads.
  DEVICE Team split(idx iterations, idx turns) const {
    idx parts = 1, part = width;
    while (parts < iterations && part / 2 >= most(turns, 1)) parts *= 2, part /= 2;
    if (part > 32) parts = iterations >= width / 32 ? width / 32 : 1, part = width / parts;
    return {member & (part - 1), part, member / part, parts};
  }

  DEVICE uint32 warp_mask() const {
    return width >= 32 ? ~0u : ((1u << width) - 1) << (threadIdx.y * blockDim.x + threadIdx.x - member) % 32;
  }

  // Waits for all members, which then see what the others wrote.
  DEVICE void barrier() const {
    if (width > 32) __syncthreads();
    else __syncwarp(warp_mask());
  }

  // Combines x over the members, and gives all of them the result.
  template <class T, class Combine> DEVICE T fold(T x, Combine combine) const {
    const int in_warp = least(width, 32);
    for (int distance = in_warp / 2; distance > 0; distance /= 2)
      x = combine(x, (T)__shfl_down_sync(warp_mask(), x, distance, in_warp));
    if (width <= 32) return (T)__shfl_sync(warp_mask(), x, 0, in_warp);

    __shared__ T of_warp[32];
    __syncthreads();  // the last fold has been read
    if (member % 32 == 0) of_warp[member / 32] = x;
    __syncthreads();
    x = of_warp[0];
#pragma unroll 1
    for (int warp = 1; warp < width / 32; warp++) x = combine(x, of_warp[warp]);
    return x;
  }
};

DEVICE Team task_team() { return {(idx)threadIdx.x, (idx)blockDim.x, 0, 1}; }

// Neighbouring elements, a power of two in number, which move together where they are aligned.
template <class T, int n> struct alignas(n * sizeof(T) < 16 ? n * sizeof(T) : 16) Run {
  typedef T Element;
  static constexpr int size = n;
  T at[n];
};

// A type of so many bytes.
template <int bytes> DEVICE auto word() {
  if constexpr (bytes == 1) return uint8{};
  else if constexpr (bytes == 2) return uint16{};
  else return Run<uint32, bytes / 4>{};
}

template <int n, class T> DEVICE Run<T, n> load_run(const T* from) {
  typedef decltype(word<sizeof(Run<T, n>)>()) Word;  // or the compiler may load narrow elements one by one
  return bitcast<Run<T, n>>(*(const Word*)from);
}

// These two are for the runs that are aligned in an ordinary launch.
template <int n, class T> DEVICE Run<T, n> load_aligned(const T* from) {
  if constexpr (same<idx, int32>) return load_run<n>(from);
  Run<T, n> run;
#pragma unroll
  for (int e = 0; e < n; e++) run.at[e] = from[e];
  return run;
}

template <int n, class T> DEVICE void store_aligned(T* to, const Run<T, n>& run) {
  typedef decltype(word<sizeof run>()) Word;
  if constexpr (same<idx, int32>) *(Word*)to = bitcast<Word>(run);
  else memcpy(to, &run, sizeof run);
}

// Four of them, where only a launch can tell whether they are whole and aligned.
template <class T> using Four = Run<T, 4>;

template <class T> DEVICE Four<T> load_four(const T* from, int count) {
  if (count == 4 && (uint64)from % alignof(Four<T>) == 0) return *(const Four<T>*)from;
  Four<T> four = {};
#pragma unroll
  for (int e = 0; e < 4; e++)
    if (e < count) four.at[e] = from[e];
  return four;
}

template <class T> DEVICE void store_four(T* to, const Four<T>& four, int count) {
  if (count == 4 && (uint64)to % alignof(Four<T>) == 0) {
    *(Four<T>*)to = four;
    return;
  }
#pragma unroll
  for (int e = 0; e < 4; e++)
    if (e < count) to[e] = four.at[e];
}

// These bring an argument of a live kernel up to date.
template <class T> DEVICE void advance(T& number, int64 by) { number += (T)by; }
template <class T> DEVICE void advance(T*& pointer, int64 bytes) { pointer = (T*)((const char*)pointer + bytes); }

// A task's own memory: shared, or else its slice of `spill` in device memory.
DEVICE char* task_scratch(char* spill, int64 bytes) {
  extern __shared__ __align__(16) char shared_scratch[];
  return spill ? spill + first_task() * bytes : shared_scratch + threadIdx.y * bytes;
}

// The first index from data that was out of range. An illegal address would end CUDA for the
// whole process, so a kernel notes the index here and skips the access.
struct Fault { uint64 site; int64 index, launch; };

DEVICE bool lookup(idx& i, int64 index, idx extent, int site, Fault* fault, int64 launch) {
  const int64 counted = index < 0 ? index + extent : index;
  i = counted;
  if (0 <= counted && counted < extent) return true;
  if (atomicCAS(&fault->site, 0ull, (uint64)site) == 0) fault->index = index, fault->launch = launch;
  return false;
}
