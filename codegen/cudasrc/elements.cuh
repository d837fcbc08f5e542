// Element types, and the operations on them for which C++ has no operator of the same meaning.

typedef signed char int8;
typedef short int16;
typedef int int32;
typedef long long int64;
typedef unsigned char uint8;
typedef unsigned short uint16;
typedef unsigned int uint32;
typedef unsigned long long uint64;
typedef float float32;
typedef double float64;
struct complex64 { float32 re, im; };
struct complex128 { float64 re, im; };

#define DEVICE __device__ __forceinline__
#define INLINE __attribute__((always_inline))  // for lambdas

template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;
template <class T> constexpr bool is_float = same<T, float32> || same<T, float64>;
template <class T> constexpr bool is_signed = T(-1) < T(0);

template <class To, class From> DEVICE To bitcast(From x) {
  To y;
  memcpy(&y, &x, sizeof y);
  return y;
}

// Signed overflow is undefined, so integers are computed unsigned.
template <class T> DEVICE auto wrapping(T x) {
  if constexpr (is_float<T>) return x;
  else if constexpr (sizeof(T) == 8) return (uint64)x;
  else return (uint32)x;
}

template <class T> DEVICE T add(T a, T b) { return wrapping(a) + wrapping(b); }
template <class T> DEVICE T sub(T a, T b) { return wrapping(a) - wrapping(b); }
template <class T> DEVICE T mul(T a, T b) { return wrapping(a) * wrapping(b); }
template <class T> DEVICE T neg(T a) { return sub<T>(0, a); }
template <class T> DEVICE bool negative(T a) { return is_signed<T> && (int64)a < 0; }
template <class T> DEVICE T magnitude(T a) { return negative(a) ? neg(a) : a; }
template <class T> DEVICE T quotient(T a, T b) { return b == 0 ? 0 : is_signed<T> && b == T(-1) ? neg(a) : a / b; }
template <class T> DEVICE T rem(T a, T b) { return b == 0 || (is_signed<T> && b == T(-1)) ? 0 : a % b; }
template <class T> DEVICE T minimum(T a, T b) { return b < a || b != b ? b : a; }
template <class T> DEVICE T maximum(T a, T b) { return b > a || b != b ? b : a; }
template <class T> DEVICE T shl(T a, T n) { return (uint64)n < 8 * sizeof(T) ? wrapping(a) << n : 0; }

template <class T> DEVICE T shr(T a, T n) {
  if constexpr (same<T, uint8>) return (uint32)a >> minimum<uint32>(n, 8);  // with no select, since this unpacks weights
  else return (uint64)n < 8 * sizeof(T) ? a >> n : negative(a) ? T(-1) : 0;
}

template <class T> DEVICE T power(T base, T exponent) {
  if (negative(exponent) && magnitude(base) != 1) return 0;
  T result = 1;
  for (uint64 n = exponent; n > 0; n >>= 1, base = mul(base, base))
    if (n & 1) result = mul(result, base);
  return result;
}

// Rounds towards zero and saturates, with NaN as 0. Narrow integers are reached through int32.
template <class To, class From> DEVICE To saturate(From x) {
  if constexpr (sizeof(To) < 4) {
    return (To)saturate<int32>(x);
  } else {
    constexpr To highest = ~0ull >> (64 - 8 * sizeof(To) + is_signed<To>), lowest = ~highest;
    return x >= (From)highest ? highest : x > (From)lowest ? (To)x : x != x ? 0 : lowest;
  }
}

// An integer of fewer than 8 bits, extended to a byte.
template <class Byte, int width> struct SubByte {
  Byte bits;
  DEVICE Byte widen() const { return bits; }
  template <class From> static DEVICE SubByte from(From x) {
    if constexpr (is_float<From>) return from(saturate<int32>(x));
    else return {Byte(Byte((uint32)x << (8 - width)) >> (8 - width))};
  }
};

// A float narrower than float32. Codes are given without the sign: those above `largest` are not
// finite, and `overflow` stands for any larger value.
template <class Bits, uint32 sign, int fraction, int bias, uint32 largest, uint32 overflow, uint32 not_a_number>
struct Minifloat {
  Bits bits;
  static constexpr bool half = fraction == 10, brain = fraction == 7, bare_exponent = sign == 0;
  static constexpr bool has_nan = overflow != largest, has_infinity = has_nan && overflow != not_a_number;
  static constexpr bool has_negative_zero = !has_nan || not_a_number != sign;

  DEVICE float32 widen() const {
    float32 x;
    if constexpr (half) {
      asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    } else if constexpr (brain) {
      x = bitcast<float32>((uint32)bits << 16);
    } else {
      const uint32 code = bits & ~sign;
      const int binade = bare_exponent ? code : maximum(code >> fraction, 1u);
      x = ldexpf(bare_exponent ? 1 : code - ((binade - 1) << fraction), binade - bias - fraction);
      if (code > largest || (has_nan && bits == not_a_number))
        x = bitcast<float32>(has_infinity && code == overflow ? 0x7f800000u : 0x7fc00000u);
      if (bits & sign) x = -x;
    }
    return x;
  }

  template <class From> static DEVICE Minifloat from(From x) {
    if constexpr (same<From, float32> && half) {
      Bits code;
      asm("cvt.rn.f16.f32 %0, %1;" : "=h"(code) : "f"(x));
      return {code};
    } else if constexpr (same<From, float32> && brain) {
      return {Bits(x != x ? not_a_number : shift_to_even(bitcast<uint32>(x), 16))};
    } else if constexpr (!is_float<From> && sizeof(From) == 8) {
      // The bits that a float64 lacks are gathered into one, so that no near tie becomes a tie.
      uint64 n = magnitude(x);
      if (n >> 53) n = (n & ~2047ull) | (n & 2047 ? 2048 : 0);
      return encode(negative(x) ? -(float64)n : (float64)n);
    } else {
      return encode(x);
    }
  }

  static DEVICE uint64 shift_to_even(uint64 n, int by) { return (n + (1ull << (by - 1)) - 1 + (n >> by & 1)) >> by; }

  static DEVICE Minifloat encode(float64 x) {
    if (x != x || (bare_exponent && x <= 0)) return {not_a_number};
    const uint64 wide = bitcast<uint64>(x), one = 1ull << 52;
    int binade = (int)(wide >> 52 & 2047) - 1023 + bias, dropped = 52 - fraction;
    if (binade < 1 && !bare_exponent) dropped = minimum(dropped + 1 - binade, 63), binade = 1;
    uint64 code = ((uint64)(binade - 1) << fraction) + shift_to_even((wide & (one - 1)) | one, dropped);
    if (code > largest) code = overflow;
    return {Bits(wide >> 63 && (code != 0 || has_negative_zero) ? code | sign : code)};
  }
};

// CUDA's vector types have the names int2, int4, uint2 and uint4.
typedef SubByte<int8, 2> tiny_int2;
typedef SubByte<int8, 4> tiny_int4;
typedef SubByte<uint8, 2> tiny_uint2;
typedef SubByte<uint8, 4> tiny_uint4;
typedef Minifloat<uint16, 0x8000, 10, 15, 0x7bff, 0x7c00, 0x7e00> float16;
typedef Minifloat<uint16, 0x8000, 7, 127, 0x7f7f, 0x7f80, 0x7fc0> bfloat16;
typedef Minifloat<uint8, 0x80, 2, 15, 0x7b, 0x7c, 0x7e> float8e5m2;
typedef Minifloat<uint8, 0x80, 3, 7, 0x7e, 0x7f, 0x7f> float8e4m3fn;
typedef Minifloat<uint8, 0x80, 2, 16, 0x7f, 0x80, 0x80> float8e5m2fnuz;
typedef Minifloat<uint8, 0x80, 3, 8, 0x7f, 0x80, 0x80> float8e4m3fnuz;
typedef Minifloat<uint8, 0x8, 1, 1, 0x7, 0x7, 0x8> float4e2m1;
typedef Minifloat<uint8, 0, 0, 127, 0xfe, 0xff, 0xff> float8e8m0;

template <class To, class From> DEVICE To cast(From x) {
  if constexpr (same<To, From>) return x;
  else if constexpr (__is_class(From)) return cast<To>(x.widen());
  else if constexpr (__is_class(To)) return To::from(x);
  else if constexpr (same<From, uint8> && same<To, float32>) return bitcast<To>(0x4b000000u | x) - 0x1p23f;  // four times as quick as cvt
  else if constexpr (is_float<From> && !is_float<To> && !same<To, bool>) return saturate<To>(x);
  else return (To)x;
}
