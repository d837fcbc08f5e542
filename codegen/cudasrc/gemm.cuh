// Finds the rows of a left operand that float16 cannot hold, or only with few bits, and gives each a
// power of two that brings its largest element near 2^14. It reports whether there are any.
template <int rows, class Left> DEVICE bool rescale(const Left& left, float32* scales) {
  __shared__ uint32 largest[rows];  // magnitudes are ordered as their bits are
  if (threadIdx.x < rows) largest[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll
  for (int i = 0; i < Left::chunks; i++) atomicMax(&largest[left.line(i)], bitcast<uint32>(left.largest[i]));
  __syncthreads();
  const uint32 bits = largest[threadIdx.x % rows];
  const int exponent = (int)(bits >> 23) - 127;
  const bool unfit = threadIdx.x < rows && bits != 0 && (exponent > 14 || exponent < -4);
  if (unfit) scales[threadIdx.x] = bitcast<float32>((127 + minimum(14 - exponent, 126)) << 23);
  return __syncthreads_or(unfit);
}

// A square tile of a GEMM, or a part of its depth. A convolution is one too: its left callback reads
// the image where an im2col matrix would, so that matrix never exists.
//
// Factors of 8 and 16 bits go to the tensor cores. So does float32 by 16-bit weights, as two pieces,
// which keep 22 bits of it with float16 and 16 with bfloat16.
template <int side, bool left_along_depth, bool right_along_depth, int finish_run, class L, class R, class Finish>
DEVICE void gemm(const Part& part, idx top, idx rows, idx leftmost, idx columns, idx runs,
                 const L& read_left, const R& read_right, const Finish& finish) {
  typedef typename RunOf<R>::Element Right;
  typedef typename Either<sizeof(Right) == 2, Right, typename RunOf<L>::Element>::Type Left;  // as it is staged
  typedef typename SumOf<Right>::Type Sum;
  __shared__ float32 scales[side];
  Operand<side, left_along_depth, L, Left> left = {read_left, top, rows, runs, scales};
  Operand<side, right_along_depth, R> right = {read_right, leftmost, columns, runs};
  constexpr int stage_chunks = 4 * side * (left.pieces + 1);
  __shared__ Chunk memory[stage_chunks > slab_chunks<Sum, side> ? stage_chunks : slab_chunks<Sum, side>];

  auto sums = zero_sums<Left, Right, side, side>();
  if constexpr (left.may_overflow) {
    __syncthreads();
    if (threadIdx.x < side) scales[threadIdx.x] = 1;
  }
#pragma unroll 1
  for (bool again = false;; again = true, sums = {}) {
    multiply<side>(sums, left, right, part.from(right.stages()), part.to(right.stages()), memory);
    if constexpr (left.may_overflow) {
      if (!again && rescale<side>(left, scales)) continue;
#pragma unroll
      for (int i = 0; i < sums.size; i++)
        if (again) sums.at[i] *= bitcast<float32>((254u << 23) - bitcast<uint32>(scales[sums.row(i)]));  // its reciprocal
    }
    break;
  }

  if (part.count > 1) {
#pragma unroll
    for (int i = 0; i < sums.size; i++) part.partial<Sum>(part.number())[256 * i + threadIdx.x] = sums.at[i];
    if (!part.is_last(task_team())) return;
    sums = {};
    for (idx p = 0; p < part.count; p++)
#pragma unroll
      for (int i = 0; i < sums.size; i++) sums.at[i] = add<Sum>(sums.at[i], part.partial<Sum>(p)[256 * i + threadIdx.x]);
  }
  finish_tile<side, side, finish_run>(sums, top, rows, leftmost, columns, memory, finish);
}
