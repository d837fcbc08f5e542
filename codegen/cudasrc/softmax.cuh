// What the routines for attention share. Besides its three operands, attention has these callbacks:
//
//   visible(query, key)                             false only where the score is -inf whatever the product
//   score(query, key, {product})                    what goes into the softmax
//   weight(query, key, {product, score, top, total}) what multiplies a value, given the Softmax of the query

// An online softmax: the greatest score so far, and the sum of exp(score - top).
struct Softmax {
  float32 top, total;

  static DEVICE Softmax empty() { return {-infinity(), 0}; }

  // While all scores are -inf, their terms are 0 and not NaN.
  DEVICE float32 term(float32 score) const { return expf(score - (top == -infinity() ? 0 : top)); }

  // Takes in a score that may be the greatest. It returns by how much that shrinks all earlier terms.
  DEVICE float32 raise(float32 score) {
    const float32 old = top;
    top = maximum(top, score);
    const float32 shrink = term(old);
    total *= shrink;
    return shrink;
  }

  // Turns a sum of terms times values into one of weights times values. Weights are in proportion to
  // terms, and the top score's term is 1. Where the total is NaN so are the terms, but a model may
  // have replaced those weights by 0.
  template <class Weight> DEVICE float32 weighted(float32 sum, idx query, const Weight& weight) const {
    return (total == total ? sum : 1) * weight(query, 0, {top, top, top, total}).at[0];
  }
};

DEVICE float32 team_maximum(const Team& team, float32 x) {
  return team.fold(x, [](float32 a, float32 b) { return maximum(a, b); });
}
