// Blocks and warps. A block's threads are fibers, and each runs until it must wait for others.
#include <sys/mman.h>

#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "standin.h"

Position standin_position;
char* standin_shared;

// Saves the caller's registers and stack in *from, and resumes those in to. swapcontext makes a
// system call, and is 50 times slower.
extern "C" void switch_stacks(void** from, void* to);
asm(R"(.text
switch_stacks:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi); mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret)");

namespace {

constexpr size_t stack_bytes = (256 << 10) + 320;  // not a power of two, so that stacks do not fight for cache sets
constexpr int saved_registers = 6;

struct Thread {
  void* stack;
  Triple index;
  unsigned mask;  // of the lanes that it waits for in its warp, or 0
  int from_lane;
  unsigned long long given, taken;
} threads[max_threads];

unsigned count, current, at_barrier, finished;
unsigned ready[max_threads], ready_first, ready_last;  // a ring
bool backwards;
void* scheduler;
const char* kernel_name;
const Entry* kernel;
unsigned long long* kernel_arguments;
CUresult outcome;

void wake(unsigned first, unsigned n, unsigned long long mask) {
  for (unsigned i = 0; i < n; i++) {
    const unsigned t = backwards ? n - 1 - i : i;
    if (mask >> t % 32 & 1) ready[ready_last++ % max_threads] = first + t;
  }
}

void yield() { switch_stacks(&threads[current].stack, scheduler); }

void thread_main() {
  unsigned long long arguments[kernel->arguments];  // where a kernel may read them
  memcpy(arguments, kernel_arguments, sizeof arguments);
  kernel->run(arguments);
  finished++;
  yield();
}

void run_block(Triple size) {
  for (unsigned t = 0; t < count; t++) {
    // switch_stacks pops the registers and returns into thread_main, with the stack as after a call.
    void** top = (void**)(stacks.begin + (t + 1) * stack_bytes) - 2;
    *top = (void*)thread_main;
    threads[t] = {top - saved_registers, {t % size.x, t / size.x % size.y, t / size.x / size.y}};
  }
  at_barrier = finished = ready_first = ready_last = 0;
  wake(0, count, ~0u);
  while (ready_first != ready_last && outcome == CUDA_SUCCESS) {
    current = ready[ready_first++ % max_threads];
    standin_position.thread = threads[current].index;
    switch_stacks(&scheduler, threads[current].stack);
  }
  if (outcome == CUDA_SUCCESS && finished < count) {
    fprintf(stderr, "stand-in GPU: %u threads of %s wait for others that never come\n", count - finished, kernel_name);
    outcome = CUDA_ERROR_LAUNCH_FAILED;
  }
}

}  // namespace

bool standin_block_barrier(bool vote) {
  static bool votes, verdict;
  votes = (at_barrier > 0 && votes) || vote;
  if (++at_barrier == count) {
    at_barrier = 0, verdict = votes;
    wake(0, count, ~0u);
  }
  yield();
  return verdict;  // the next one needs this thread too
}

// Waits for the lanes of a mask. The last to come calls all_here with the warp.
template <class F> static unsigned long long meet(unsigned mask, unsigned long long value, const F& all_here) {
  Thread &self = threads[current], *warp = &threads[current / 32 * 32];
  if (!(mask >> current % 32 & 1)) fail_kernel(CUDA_ERROR_LAUNCH_FAILED, "is outside the mask %#x", mask);
  self.mask = mask, self.given = value;
  // The last to come is most often the last in order, so the search for an absent lane starts there.
  unsigned absent = mask;
  for (int lane; absent && warp[lane = backwards ? __builtin_ctz(absent) : 31 - __builtin_clz(absent)].mask == mask;) absent ^= 1u << lane;
  if (!absent) {
    all_here(warp);
    for (int lane = 0; lane < 32; lane++)
      if (mask >> lane & 1) warp[lane].mask = 0;
    wake(warp - threads, 32, mask);
  }
  yield();
  return self.taken;
}

unsigned long long standin_warp_exchange(unsigned mask, unsigned long long value, int from_lane) {
  if (!(mask >> from_lane & 1)) fail_kernel(CUDA_ERROR_LAUNCH_FAILED, "uses a lane outside the mask %#x", mask);
  threads[current].from_lane = from_lane;
  return meet(mask, value, [=](Thread* warp) {
    for (int lane = 0; lane < 32; lane++)
      if (mask >> lane & 1) warp[lane].taken = warp[warp[lane].from_lane].given;
  });
}

unsigned standin_ballot(unsigned mask, bool vote) {
  return meet(mask, vote, [=](Thread* warp) {
    unsigned votes = 0;
    for (int lane = 0; lane < 32; lane++) votes |= (mask >> lane & warp[lane].given & 1) << lane;
    for (int lane = 0; lane < 32; lane++)
      if (mask >> lane & 1) warp[lane].taken = votes;
  });
}

// The fragments are laid out as the PTX ISA has them, in "Matrix Fragments for mma.m16n8k16" and "for
// mma.m16n8k32". A word holds `each` elements.
template <class Sum, int each, class Decode> static void mma(const unsigned* words, void* sums, const Decode& decode) {
  const struct Fragments { const unsigned* words; Sum* sums; } mine = {words, (Sum*)sums};
  meet(~0u, (unsigned long long)&mine, [&](Thread* warp) {
    Sum a[16][8 * each], b[8 * each][8], c[16][8] = {};
    for (int lane = 0; lane < 32; lane++) {
      const unsigned* its = ((Fragments*)warp[lane].given)->words;
      for (int i = 0; i < 4 * each; i++) a[lane / 4 + i / each % 2 * 8][(lane % 4 + i / each / 2 * 4) * each + i % each] = decode(its[i / each], i % each, true);
      for (int i = 0; i < 2 * each; i++) b[(lane % 4 + i / each * 4) * each + i % each][lane / 4] = decode(its[4 + i / each], i % each, false);
    }
    for (int row = 0; row < 16; row++)
      for (int k = 0; k < 8 * each; k++)
        for (int column = 0; column < 8; column++) c[row][column] += a[row][k] * b[k][column];
    for (int lane = 0; lane < 32; lane++)
      for (int i = 0; i < 4; i++) ((Fragments*)warp[lane].given)->sums[i] += c[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
  });
}

void standin_mma(Factors factors, const unsigned* words, void* sums) {
  if (factors == Factors::half) mma<float, 2>(words, sums, [](unsigned w, int i, bool) { return (float)__builtin_bit_cast(_Float16, (unsigned short)(w >> 16 * i)); });
  else if (factors == Factors::brain) mma<float, 2>(words, sums, [](unsigned w, int i, bool) { return __builtin_bit_cast(float, w >> 16 * i << 16); });
  else mma<unsigned, 4>(words, sums, [](unsigned w, int i, bool of_a) { return of_a ? (unsigned char)(w >> 8 * i) : (signed char)(w >> 8 * i); });
}

void fail_kernel(CUresult error, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fprintf(stderr, "stand-in GPU: thread %u of block %u of %s ", current, standin_position.block.x, kernel_name);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  outcome = error;
  for (;;) yield();
}

CUresult run_grid(const char* name, const Entry& entry, unsigned long long* arguments, Triple grid, Triple block, size_t shared) {
  static char* const memory = (char*)mmap(nullptr, max_threads * stack_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  alignas(16) static char shared_memory[256 << 10];
  static unsigned blocks_run;
  stacks = {memory, memory + max_threads * stack_bytes};
  dynamic_shared = {standin_shared = shared_memory, shared_memory + shared};
  image = {entry.image, entry.image_end};
  kernel_name = name, kernel = &entry, kernel_arguments = arguments, outcome = CUDA_SUCCESS;
  count = block.x * block.y * block.z;
  for (size_t b = 0; b < (size_t)grid.x * grid.y * grid.z && outcome == CUDA_SUCCESS; b++) {
    standin_position = {{}, {unsigned(b % grid.x), unsigned(b / grid.x % grid.y), unsigned(b / grid.x / grid.y)}, block, grid};
    backwards = blocks_run++ % 2;
    memset(shared_memory, 0xff, shared);
    run_block(block);
  }
  return outcome;
}
