// A few rows by a few columns of a GEMM, as in decoding, where the time goes into reading the weights.
// The lanes split the depth. Narrow weights become floats in registers, within their callback.
template <int height, int width, class L, class R, class Finish>
DEVICE void few_rows(idx top, idx rows, idx leftmost, idx columns, idx runs, const L& left, const R& right, const Finish& finish) {
  typedef typename SumOf<typename RunOf<R>::Element>::Type Sum;
  const Team team = task_team();
  Sum sums[height * width] = {};
#pragma unroll 2
  for (idx run = team.member; run < runs; run += team.width) {
    RunOf<R> weights[width];
#pragma unroll
    for (int j = 0; j < width; j++) weights[j] = right(least(leftmost + j, columns - 1), run);
#pragma unroll
    for (int i = 0; i < height; i++) {
      const auto terms = left(least(top + i, rows - 1), run);
#pragma unroll
      for (int j = 0; j < width; j++) dot(sums[i * width + j], terms, weights[j]);
    }
  }
  Sum mine = 0;  // a team has at least as many lanes as there are sums
#pragma unroll
  for (int n = 0; n < height * width; n++) {
    const Sum total = team_sum(team, sums[n]);
    if (n == team.member) mine = total;
  }
  const idx row = top + team.member / width, column = leftmost + team.member % width;
  if (team.member < height * width && row < rows && column < columns) finish(row, column, {mine});
}

// The same for a right operand whose rows are contiguous. A lane takes one of 32 columns, and the
// block's eight warps split the depth.
template <int height, class L, class R, class Finish>
DEVICE void few_rows_across(idx top, idx rows, idx leftmost, idx columns, idx runs, const L& left, const R& right, const Finish& finish) {
  typedef typename SumOf<typename RunOf<R>::Element>::Type Sum;
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  Sum sums[height] = {};
#pragma unroll 2
  for (idx run = warp; run < runs; run += 8) {
    const auto weights = right(least(leftmost + lane, columns - 1), run);
#pragma unroll
    for (int i = 0; i < height; i++) dot(sums[i], left(least(top + i, rows - 1), run), weights);
  }
  __shared__ Sum of_warp[height][8][32];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < height; i++) of_warp[i][warp][lane] = sums[i];
  __syncthreads();
  if (warp < height && top + warp < rows && leftmost + lane < columns) {
    Sum total = 0;
    for (int w = 0; w < 8; w++) total = add(total, of_warp[warp][w][lane]);
    finish(top + warp, leftmost + lane, {total});
  }
}
