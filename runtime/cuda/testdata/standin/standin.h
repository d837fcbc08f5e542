// What the parts of the stand-in driver know of each other.
#pragma once
#include <cuda.h>

#include <functional>

#include "abi.h"

// nvrtc.cc begins a cubin or PTX with this, then the source and a zero byte.
constexpr char source_mark[] = "// source for the stand-in\n";

constexpr unsigned max_threads = 1024;

// memory.cc
size_t total_memory();
size_t free_memory();
CUresult allocate(CUdeviceptr* at, size_t bytes);
CUresult release(CUdeviceptr at);
char* on_host(CUdeviceptr at, size_t bytes);  // or null, unless all of it is in one allocation
unsigned long long for_kernel(CUdeviceptr at);

// What a running kernel may touch besides device memory.
struct Range {
  const char *begin, *end;
  bool holds(const char* at, size_t bytes) const { return begin <= at && at + bytes <= end; }
};
extern Range stacks, dynamic_shared, image;

// threads.cc
CUresult run_grid(const char* name, const Entry&, unsigned long long* arguments, Triple grid, Triple block, size_t shared);
[[noreturn]] void fail_kernel(CUresult, const char* format, ...);

// faults.cc
bool told_to_fail(const char* function);
void count_live(int change);

// Whatever the user of an API must release is one of these.
struct Live {
  Live() { count_live(1); }
  Live(const Live&) = delete;
  ~Live() { count_live(-1); }
};

// driver.cc
CUresult enqueue(CUstream, std::function<CUresult()> work);
void trace(const char* format, ...);
