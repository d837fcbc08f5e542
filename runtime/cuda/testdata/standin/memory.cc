// Device memory. Each allocation has a slot of address space to itself, so a stray access never
// lands in another. A device address is the real one with a bit that makes it unusable by the host.
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "standin.h"

Range stacks, dynamic_shared, image;

namespace {

constexpr size_t slot_bytes = 1ull << 33, slots = 4096;
constexpr CUdeviceptr device_bit = 1ull << 60;
char* const base = (char*)mmap(nullptr, slots * slot_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
size_t sizes[slots], used, last_slot;

inline bool allocated(const char* at, size_t bytes) {
  const size_t offset = at - base;
  return offset < slots * slot_bytes && offset % slot_bytes + bytes <= sizes[offset / slot_bytes];
}

inline void check(const char* at, size_t bytes, const char* verb) {
  if (image.holds(at, bytes) || allocated(at, bytes) || stacks.holds(at, bytes) || dynamic_shared.holds(at, bytes)) return;
  if (Range{(char*)&standin_position, (char*)(&standin_position + 1)}.holds(at, bytes) || at == (char*)&standin_shared) return;
  const size_t offset = at - base;
  if (offset >= slots * slot_bytes) fail_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "%s %zu bytes at %p, outside device and shared memory", verb, bytes, at);
  fail_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "%s %zu bytes at offset %zu of an allocation of %zu", verb, bytes, offset % slot_bytes, sizes[offset / slot_bytes]);
}

}  // namespace

size_t total_memory() { return getenv("STANDIN_MEMORY") ? atoll(getenv("STANDIN_MEMORY")) : 16ull << 30; }
size_t free_memory() { return total_memory() - std::min(used, total_memory()); }

CUresult allocate(CUdeviceptr* at, size_t bytes) {
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  if (bytes > free_memory() || bytes >= slot_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
  // Slots go round, so that a freed one stays empty for long.
  for (size_t tries = 0; sizes[last_slot = (last_slot + 1) % slots] != 0; tries++)
    if (tries == slots) return CUDA_ERROR_OUT_OF_MEMORY;
  char* memory = base + last_slot * slot_bytes;
  if (mprotect(memory, bytes, PROT_READ | PROT_WRITE) != 0) return CUDA_ERROR_OUT_OF_MEMORY;
  memset(memory, 0xff, std::min<size_t>(bytes, 64 << 20));  // NaN as any float
  used += sizes[last_slot] = bytes, count_live(1);
  *at = (CUdeviceptr)memory | device_bit;
  return CUDA_SUCCESS;
}

CUresult release(CUdeviceptr at) {
  char* memory = on_host(at, 1);
  if (!memory || (memory - base) % slot_bytes != 0) return CUDA_ERROR_INVALID_VALUE;
  size_t& size = sizes[(memory - base) / slot_bytes];
  mmap(memory, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
  used -= size, count_live(-1);
  size = 0;
  return CUDA_SUCCESS;
}

char* on_host(CUdeviceptr at, size_t bytes) { return allocated((char*)for_kernel(at), bytes) ? (char*)for_kernel(at) : nullptr; }

// A pointer to the host's memory gains the bit, and so fails every check.
unsigned long long for_kernel(CUdeviceptr at) { return at ? at ^ device_bit : 0; }

// The sanitizers call these from a module's code.
extern "C" {
#define ACCESS(n) \
  void __asan_load##n##_noabort(const char* at) { check(at, n, "reads"); } \
  void __asan_store##n##_noabort(const char* at) { check(at, n, "writes"); }
ACCESS(1) ACCESS(2) ACCESS(4) ACCESS(8) ACCESS(16)
void __asan_loadN_noabort(const char* at, size_t bytes) { check(at, bytes, "reads"); }
void __asan_storeN_noabort(const char* at, size_t bytes) { check(at, bytes, "writes"); }
void __asan_handle_no_return() {}

struct Where { const char* file; unsigned line, column; };
#define UNDEFINED(name, error, what) \
  void __ubsan_handle_##name(Where* where) { fail_kernel(error, what " on line %u", where->line); }
UNDEFINED(type_mismatch_v1, CUDA_ERROR_MISALIGNED_ADDRESS, "makes a misaligned access")
UNDEFINED(out_of_bounds, CUDA_ERROR_ILLEGAL_ADDRESS, "indexes past an array")
UNDEFINED(add_overflow, CUDA_ERROR_LAUNCH_FAILED, "overflows a sum")
UNDEFINED(sub_overflow, CUDA_ERROR_LAUNCH_FAILED, "overflows a difference")
UNDEFINED(mul_overflow, CUDA_ERROR_LAUNCH_FAILED, "overflows a product")
UNDEFINED(negate_overflow, CUDA_ERROR_LAUNCH_FAILED, "overflows a negation")
UNDEFINED(divrem_overflow, CUDA_ERROR_LAUNCH_FAILED, "divides with no defined result")
}
