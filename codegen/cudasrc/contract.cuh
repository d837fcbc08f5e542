// The product of two blocks of matrices, by all 256 threads of a block:
//
//   c[r*c_row + j] = sum over k < depth of a[r*a_row + k] * b[j/16*b_panel + k*b_depth + j%16]
//
// It goes by tiles of 64 x 64 results, of which each thread keeps 4 x 4 in registers, and stages
// 16 steps of k at a time in shared memory. The next 16 are fetched while those are multiplied.
//
// Bytes go by quads, which count as one step of k and are held in a uint32.

template <class T> DEVICE T multiply_add(T a, T b, T c) {
  if constexpr (same<T, float32>) return fmaf(a, b, c);
  else if constexpr (same<T, float64>) return fma(a, b, c);
  else return add(mul(a, b), c);
}

DEVICE int32 multiply_add(uint32 unsigned_bytes, uint32 signed_bytes, int32 c) {
  asm("dp4a.u32.s32 %0, %1, %2, %3;" : "=r"(c) : "r"(unsigned_bytes), "r"(signed_bytes), "r"(c));
  return c;
}

template <class T> DEVICE auto load_factors(const T* from, int count) {
  if constexpr (sizeof(T) > 1) {
    return load_four(from, count);
  } else {
    if ((uint64)from % 4 == 0) return load_four((const uint32*)from, count);
    Four<uint32> quads = {};
#pragma unroll
    for (int e = 0; e < 4; e++)
      if (e < count) memcpy(&quads.at[e], from + 4 * e, 4);
    return quads;
  }
}

template <class T, class A, class B>
__device__ __noinline__ void contract(T* c, idx c_row, const A* a, idx a_row, const B* b, idx b_panel, idx b_depth,
                                      idx rows, idx panels, idx depth, bool resume) {
  typedef decltype(load_factors(a, 0)) Factors;
  constexpr int group = sizeof(T) / sizeof(A);
  depth /= group;
  // Both are indexed by k first. The 17th column spreads the transposed writes of a over banks.
  __shared__ Factors a_stage[16][17], b_stage[16][16];
  const int y = threadIdx.x / 16, x = threadIdx.x % 16;        // where this thread's results lie, in fours
  const int a_y = threadIdx.x / 4, a_k = threadIdx.x % 4 * 4;  // and the four elements of a that it fetches

  for (idx top = 0; top < rows; top += 64) {
    for (idx left = 0; left < panels * 16; left += 64) {
      const idx row = top + 4 * y, column = left + 4 * x;
      const bool has_column = column < panels * 16;
      const auto fetch_a = [&](idx k) {
        return load_factors(a + (top + a_y) * a_row + (k + a_k) * group,
                            top + a_y < rows ? least(depth - k - a_k, 4) : 0);
      };
      const auto fetch_b = [&](idx k) {
        return load_factors(b + column / 16 * b_panel + (k + y) * b_depth + column % 16 * group,
                            has_column && k + y < depth ? 4 : 0);
      };

      Four<T> sums[4];
      Factors next_a = fetch_a(0), next_b = fetch_b(0);
#pragma unroll
      for (int i = 0; i < 4; i++)
        sums[i] = load_four(c + (row + i) * c_row + column, resume && has_column && row + i < rows ? 4 : 0);

      for (idx k = 0; k < depth; k += 16) {
        __syncthreads();
#pragma unroll
        for (int e = 0; e < 4; e++) a_stage[a_k + e][a_y / 4].at[a_y % 4] = next_a.at[e];
        b_stage[y][x] = next_b;
        __syncthreads();
        next_a = fetch_a(k + 16), next_b = fetch_b(k + 16);
        if (row >= rows || !has_column) continue;
#pragma unroll 4
        for (int step = 0; step < 16; step++) {
          const Factors from_a = a_stage[step][y], from_b = b_stage[step][x];
#pragma unroll
          for (int i = 0; i < 4; i++)
#pragma unroll
            for (int j = 0; j < 4; j++) sums[i].at[j] = multiply_add(from_a.at[i], from_b.at[j], sums[i].at[j]);
        }
      }

#pragma unroll
      for (int i = 0; i < 4; i++)
        store_four(c + (row + i) * c_row + column, sums[i], has_column && row + i < rows ? 4 : 0);
    }
  }
}
