// As much of CUDA C++ as the emitted source uses, for g++. It includes no header of the system,
// which would triple the time to build a small module.
#include "abi.h"

#define __device__
#define __global__
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__
#define __launch_bounds__(...)
#define __shared__ static  // blocks run one at a time
#define threadIdx standin_position.thread
#define blockIdx standin_position.block
#define blockDim standin_position.block_size
#define gridDim standin_position.grid_size
#define memcpy __builtin_memcpy

#define MATH(name, ...) \
  extern "C" double name(__VA_ARGS__(double)); \
  extern "C" float name##f(__VA_ARGS__(float));
#define ONE(T) T
#define TWO(T) T, T
#define THREE(T) T, T, T
#define SCALED(T) T, int
MATH(fabs, ONE) MATH(sqrt, ONE) MATH(floor, ONE) MATH(ceil, ONE) MATH(rint, ONE) MATH(trunc, ONE)
MATH(exp, ONE) MATH(expm1, ONE) MATH(log, ONE) MATH(log1p, ONE) MATH(tanh, ONE) MATH(erf, ONE)
MATH(fmax, TWO) MATH(sin, ONE) MATH(cos, ONE) MATH(atan2, TWO) MATH(pow, TWO) MATH(fmod, TWO) MATH(fma, THREE) MATH(ldexp, SCALED)

// build-module turns inline PTX into calls of these.
inline float ptx_cvt_f32_f16(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
inline unsigned short ptx_cvt_rn_f16_f32(float x) { return __builtin_bit_cast(unsigned short, (_Float16)x); }
inline int ptx_dp4a_u32_s32(unsigned a, unsigned b, unsigned sum) {
#pragma GCC unroll 4
  for (int shift = 0; shift < 32; shift += 8) sum += (unsigned char)(a >> shift) * (signed char)(b >> shift);
  return sum;
}

// An instruction of the tensor cores. Its sums are both read and written.
#define MMA(name, Sum, factors) \
  inline void ptx_mma_sync_aligned_##name(Sum& c0, Sum& c1, Sum& c2, Sum& c3, unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0, unsigned b1) { \
    const unsigned words[] = {a0, a1, a2, a3, b0, b1}; \
    Sum c[] = {c0, c1, c2, c3}; \
    standin_mma(factors, words, c); \
    c0 = c[0], c1 = c[1], c2 = c[2], c3 = c[3]; \
  }
MMA(m16n8k16_row_col_f32_f16_f16_f32, float, Factors::half)
MMA(m16n8k16_row_col_f32_bf16_bf16_f32, float, Factors::brain)
MMA(m16n8k32_row_col_s32_u8_s8_s32, int, Factors::bytes)

inline int standin_lane() { return (threadIdx.x + threadIdx.y * blockDim.x) % 32; }
inline void __syncthreads() { standin_block_barrier(false); }
inline int __syncthreads_or(int vote) { return standin_block_barrier(vote); }
inline void __threadfence() {}
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline unsigned __ballot_sync(unsigned mask, int vote) { return standin_ballot(mask, vote); }
inline void __syncwarp(unsigned mask) { standin_warp_exchange(mask, 0, standin_lane()); }

template <class T> T standin_shuffle(unsigned mask, T x, int from_lane) {
  unsigned long long bits = 0;
  memcpy(&bits, &x, sizeof x);
  bits = standin_warp_exchange(mask, bits, from_lane);
  memcpy(&x, &bits, sizeof x);
  return x;
}

template <class T> T __shfl_sync(unsigned mask, T x, int from, int width) {
  return standin_shuffle(mask, x, standin_lane() / width * width + from % width);
}

template <class T> T __shfl_down_sync(unsigned mask, T x, int distance, int width) {
  const int lane = standin_lane();
  return standin_shuffle(mask, x, lane % width + distance < width ? lane + distance : lane);
}

inline unsigned long long atomicCAS(unsigned long long* at, unsigned long long expected, unsigned long long value) {
  const auto old = *at;
  if (old == expected) *at = value;
  return old;
}

inline unsigned atomicMax(unsigned* at, unsigned value) { const auto old = *at; *at = old > value ? old : value; return old; }
inline unsigned atomicInc(unsigned* at, unsigned last) { const auto old = *at; *at = old >= last ? 0 : old + 1; return old; }

extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start[], _end[];

template <class T> constexpr unsigned char standin_size = sizeof(T);
template <class T> constexpr unsigned char standin_size<T*> = 0;

template <auto kernel, class... Arguments> struct Described {
  static constexpr unsigned char sizes[] = {standin_size<Arguments>...};
  template <unsigned long... n> static void call(unsigned long long* arguments) { kernel((Arguments)arguments[n]...); }
  static constexpr Entry entry = {call<__integer_pack(sizeof...(Arguments))...>, sizeof...(Arguments), sizes, __ehdr_start, _end};
};

template <auto kernel, class... Arguments> constexpr Entry standin_describe(void (*)(Arguments...)) {
  return Described<kernel, Arguments...>::entry;
}

#define ENTRY(kernel) \
  extern "C" __attribute__((visibility("default"))) const Entry entry_##kernel = standin_describe<kernel>(kernel);
