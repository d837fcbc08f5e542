// What the routines share. A routine is a schedule that is written by hand, and that reaches tensors
// only through callbacks. Those are the lambdas in a kernel.
//
// An operand of a product is a callback (line, run). A line is a row of the left operand or a column
// of the right one, and the callback gives a Run of neighbouring terms of it, which mostly costs one load.

template <class F> using RunOf = decltype((*(F*)nullptr)(0, 0));

// Bytes are summed as int32, which is also the type of a word that holds four weights.
template <class Right> struct SumOf { typedef Right Type; };
template <> struct SumOf<float16> { typedef float32 Type; };
template <> struct SumOf<bfloat16> { typedef float32 Type; };

template <bool first, class A, class B> struct Either { typedef A Type; };
template <class A, class B> struct Either<false, A, B> { typedef B Type; };

DEVICE float32 infinity() { return bitcast<float32>(0x7f800000u); }

// Adds the products of two runs to a sum.
template <class Sum, class Left, int n, class Right, int m> DEVICE void dot(Sum& sum, const Run<Left, n>& left, const Run<Right, m>& right) {
#pragma unroll
  for (int i = 0; i < m; i++) {
    if constexpr (same<Left, uint8>) {
      const uint32 bytes = bitcast<Run<uint32, m>>(left).at[i];
      asm("dp4a.u32.s32 %0, %1, %2, %3;" : "=r"(sum) : "r"(bytes), "r"(right.at[i]), "r"(sum));
    } else if constexpr (same<Sum, float32>) {
      sum = fmaf(cast<float32>(left.at[i]), cast<float32>(right.at[i]), sum);
    } else if constexpr (same<Sum, float64>) {
      sum = fma(left.at[i], right.at[i], sum);
    } else {
      sum = add(mul(left.at[i], right.at[i]), sum);
    }
  }
}

template <class T> DEVICE T team_sum(const Team& team, T x) {
  return team.fold(x, [](T a, T b) { return add(a, b); });
}

// One of the neighbouring tasks that share a result. Each leaves a partial result in device memory.
// Whichever finishes last combines them in the order of the tasks, so the bits never depend on timing.
struct Part {
  idx task, count;
  char* memory;
  int64 bytes;       // for each task
  uint32* arrivals;  // for each result, and 0 between launches

  DEVICE idx number() const { return task % count; }

  // This part's share of some steps.
  DEVICE idx from(idx steps) const { return least(number() * ((steps + count - 1) / count), steps); }
  DEVICE idx to(idx steps) const { return least((number() + 1) * ((steps + count - 1) / count), steps); }

  // It is volatile so that reads pass by the first-level cache, which does not see other blocks' writes.
  template <class T> DEVICE volatile T* partial(idx part) const { return (T*)(memory + (task - number() + part) * bytes); }

  // The whole team calls this, once it has written its partial result.
  DEVICE bool is_last(const Team& team) const {
    __threadfence();
    team.barrier();
    const int last = team.member == 0 && atomicInc(arrivals + task / count, count - 1) == count - 1;
    __threadfence();
    return team_sum(team, last);
  }
};
