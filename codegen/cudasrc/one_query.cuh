// Attention for one query, a part of the keys and 32*each columns of the values, by one warp. In decoding
// there are too few queries to fill a GPU, so many warps share the keys of each.
//
// A lane computes the score of one key, and then sums every 32nd column over the keys of all lanes.
template <int each, class Q, class K, class V, class Visible, class Score, class Weight, class Finish>
DEVICE void one_query(const Part& part, idx row, idx leftmost, idx columns, idx keys, idx head_runs,
                      const Q& query, const K& key, const V& value, const Visible& visible, const Score& score, const Weight& weight, const Finish& finish) {
  const Team warp = task_team();
  const idx steps = (keys + 31) / 32, column = leftmost + warp.member;
  Softmax softmax = Softmax::empty();
  float32 sums[each] = {};
  for (idx first = 32 * part.from(steps); first < 32 * part.to(steps); first += 32) {
    const idx mine = least(first + warp.member, keys - 1);
    if (!team_sum<int>(warp, visible(row, mine).at[0])) continue;
    float32 product = 0;
#pragma unroll 4
    for (idx run = 0; run < head_runs; run++) dot(product, query(row, run), key(mine, run));
    const float32 s = first + warp.member < keys ? score(row, mine, {product}).at[0] : -infinity();
    const float32 shrink = softmax.raise(team_maximum(warp, s)), term = softmax.term(s);
    softmax.total += team_sum(warp, term);
#pragma unroll
    for (int c = 0; c < each; c++) sums[c] *= shrink;
#pragma unroll 4
    for (int n = 0; n < least(keys - first, 32); n++) {
      const float32 its_term = __shfl_sync(~0u, term, n, 32);
#pragma unroll
      for (int c = 0; c < each; c++) sums[c] = fmaf(its_term, value(least(column + 32 * c, columns - 1), first + n).at[0], sums[c]);
    }
  }

  if (part.count > 1) {
    volatile float32* const own = part.partial<float32>(part.number()) + warp.member;
    own[0] = softmax.top, own[32] = softmax.total;
#pragma unroll
    for (int c = 0; c < each; c++) own[32 * (2 + c)] = sums[c], sums[c] = 0;
    if (!part.is_last(warp)) return;
    softmax = Softmax::empty();
    for (idx p = 0; p < part.count; p++) {
      const volatile float32* const its = part.partial<float32>(p) + warp.member;
      const float32 top = its[0], shrink = softmax.raise(top), share = softmax.term(top);
      softmax.total = fmaf(share, its[32], softmax.total);
#pragma unroll
      for (int c = 0; c < each; c++) sums[c] = fmaf(share, its[32 * (2 + c)], sums[c] * shrink);
    }
  }
#pragma unroll
  for (int c = 0; c < each; c++)
    if (column + 32 * c < columns) finish(row, column + 32 * c, {keys > 0 ? softmax.weighted(sums[c], row, weight) : 0});
}
