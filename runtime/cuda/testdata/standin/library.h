// What the stand-ins for cuBLASLt and cuDNN share. Their headers come in wheels of 400 MB each, so
// their types are spelled out. A test of the bindings compares those with the real headers.
#pragma once
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "standin.h"

// Each library has its own numbers for these statuses.
#define ENTER if (told_to_fail(__func__)) return failed
#define NEED(condition) if (!(condition)) return invalid

// Defines the functions that make and release a handle or a descriptor with no arguments.
#define OBJECT(Type, create, destroy) \
  int create(Type** made) { ENTER; *made = new Type{}; return 0; } \
  int destroy(Type* made) { delete made; ENTER; return 0; }

inline bool declines() { return getenv("STANDIN_DECLINE"); }

inline float to_tf32(float x) {
  const unsigned bits = __builtin_bit_cast(unsigned, x);
  return std::isfinite(x) ? __builtin_bit_cast(float, (bits + 0x1000) & ~0x1fffu) : x;
}

// Neither library promises that a NaN survives it.
inline float relu(float x) { return x > 0 ? x : 0; }

// A library may leave anything in its workspace.
inline bool spoil(const void* workspace, size_t bytes) {
  char* memory = on_host((CUdeviceptr)workspace, bytes);
  return bytes == 0 || (memory && (CUdeviceptr)workspace % 256 == 0 && memset(memory, 0xff, bytes));
}
