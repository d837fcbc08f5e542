// Attention for 64 queries and `width` columns of the values. It goes through the keys 64 at a time, and
// no score leaves the multiprocessor. A block of keys that no query sees is skipped.
//
// It is `online` if the weights are the softmax's own, times what is the same for all keys. Otherwise a
// first pass finds each query's Softmax, and a second one computes the scores again.
template <int width, bool online, bool queries_along_depth, bool keys_along_depth, bool values_along_depth, int finish_run,
          class Q, class K, class V, class Visible, class Score, class Weight, class Finish>
DEVICE void attention(idx top, idx queries, idx leftmost, idx columns, idx keys, idx head_runs, idx key_runs,
                      const Q& query, const K& key, const V& value, const Visible& visible, const Score& score, const Weight& weight, const Finish& finish) {
  constexpr int stage_chunks = 4 * (64 + (width > 64 ? width : 64));
  __shared__ Chunk memory[stage_chunks > slab_chunks<float32, width> ? stage_chunks : slab_chunks<float32, width>];
  __shared__ Run<float32, 4> weights[64][17];  // the 17th keeps neighbouring rows in different banks
  typedef CoreSums<float32, float32, 64, 64> Scores;
  const Team row_team = {(idx)threadIdx.x % 16, 16, 0, 1};  // its members have the same four queries
  const auto query_of = [&](int i) { return least(top + Scores::row(4 * i), queries - 1); };
  const auto stored_weights = [&](idx row, idx run) { return weights[row][run % 16]; };

  CoreSums<float32, float32, 64, width> sums = {};
  Softmax softmax[4] = {Softmax::empty(), Softmax::empty(), Softmax::empty(), Softmax::empty()};
#pragma unroll 1
  for (int pass = 0; pass < (online ? 1 : 2); pass++) {
#pragma unroll 1
    for (idx first = 0; first < keys; first += 64) {
      const auto key_of = [&](int n) { return least(first + Scores::column(n), keys - 1); };
      bool seen = pass > 0;
#pragma unroll
      for (int n = 0; n < 16; n++) seen |= visible(query_of(n / 4), key_of(n)).at[0];
      if (!__syncthreads_or(seen)) continue;

      Scores products = {};
      Operand<64, queries_along_depth, Q> q = {query, top, queries, head_runs};
      Operand<64, keys_along_depth, K> k = {key, first, keys, head_runs};
      multiply<64>(products, q, k, 0, k.stages(), memory);

#pragma unroll
      for (int i = 0; i < 4; i++) {
        float32 scores[4], greatest = -infinity();
#pragma unroll
        for (int j = 0; j < 4; j++) {
          const float32 s = score(query_of(i), key_of(j), {products.at[4 * i + j]}).at[0];
          scores[j] = first + Scores::column(j) < keys ? s : -infinity();
          greatest = maximum(greatest, scores[j]);
        }
        float32 terms[4];
        if (pass == 0) {
          const float32 shrink = softmax[i].raise(team_maximum(row_team, greatest));
#pragma unroll
          for (int j = 0; j < sums.width; j++) sums.at[i * sums.width + j] *= online ? shrink : 1;
#pragma unroll
          for (int j = 0; j < 4; j++) terms[j] = softmax[i].term(scores[j]);
          softmax[i].total += team_sum(row_team, (terms[0] + terms[1]) + (terms[2] + terms[3]));
        } else {
#pragma unroll
          for (int j = 0; j < 4; j++) terms[j] = weight(query_of(i), key_of(j), {products.at[4 * i + j], scores[j], softmax[i].top, softmax[i].total}).at[0];
        }
#pragma unroll
        for (int j = 0; j < 4; j++) ((float32*)weights[Scores::row(4 * i)])[Scores::column(j)] = first + Scores::column(j) < keys ? terms[j] : 0;
      }
      if (!online && pass == 0) continue;

      __syncthreads();
      Operand<64, true, decltype(stored_weights)> w = {stored_weights, 0, 64, (keys + 3) / 4};
      Operand<width, values_along_depth, V> v = {value, leftmost, columns, key_runs};
      multiply<64>(sums, w, v, first / 16, least(first / 16 + 4, v.stages()), memory);
    }
  }
  if (online && keys > 0) {
#pragma unroll
    for (int n = 0; n < sums.size; n++) sums.at[n] = softmax[n / sums.width].weighted(sums.at[n], query_of(n / sums.width), weight);
  }
  finish_tile<64, width, finish_run>(sums, top, queries, leftmost, columns, memory, finish);
}
