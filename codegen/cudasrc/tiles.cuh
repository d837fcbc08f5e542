// The product of a tile of two operands, by the 256 threads of a block.
//
// The depth goes by stages. A stage holds four chunks of 16 bytes of each line, in shared memory. While
// one stage is multiplied, the threads fetch the next into registers.

typedef Run<uint32, 4> Chunk;

// Where a chunk lies in a stage. The XOR spreads the same chunk of eight lines over all the banks.
DEVICE int place(int line, int chunk) { return 4 * line + (chunk ^ (line / 2 % 4)); }

// Lines from `first` on of an operand that has `count` of them, each of `runs` runs. Beyond those it is
// zeros. Neighbouring threads fetch along the depth, or else across the lines, as its memory lies.
//
// An operand of float32 can be staged as a 16-bit type, in two pieces that add up to it.
template <int lines, bool along_depth, class F, class Staged = typename RunOf<F>::Element> struct Operand {
  typedef typename RunOf<F>::Element Element;
  static constexpr int run = RunOf<F>::size, terms = 16 / sizeof(Staged), chunks = (4 * lines + 255) / 256;
  static constexpr int pieces = same<Element, Staged> ? 1 : 2;
  static constexpr bool may_overflow = pieces == 2 && same<Staged, float16>;

  const F& read;
  idx first, count, runs;
  const float32* scales;  // for each line, by which it is brought into the range of float16
  RunOf<F> fetched[chunks][terms / run];
  float32 largest[chunks];  // of the finite magnitudes that have been staged

  DEVICE idx stages() const { return (runs + 4 * terms / run - 1) / (4 * terms / run); }
  static DEVICE int slot(int i) { return (threadIdx.x + 256 * i) % (4 * lines); }
  static DEVICE int line(int i) { return along_depth ? slot(i) / 4 : slot(i) % lines; }
  static DEVICE int chunk(int i) { return along_depth ? slot(i) % 4 : slot(i) / lines; }
  static DEVICE idx run_at(idx stage, int i, int j) { return (4 * stage + chunk(i)) * (terms / run) + j; }

  // Reads past an edge are clamped and not skipped. With no branch, the arithmetic on a line is done once.
  DEVICE void fetch(idx stage) {
#pragma unroll
    for (int i = 0; i < chunks; i++)
#pragma unroll
      for (int j = 0; j < terms / run; j++) fetched[i][j] = read(least(first + line(i), count - 1), least(run_at(stage, i, j), runs - 1));
  }

  DEVICE void store(idx stage, Chunk* to) {
#pragma unroll
    for (int i = 0; i < chunks; i++) {
      if (4 * lines < 256 && threadIdx.x >= 4 * lines) break;
      Run<Staged, terms> high, low;
#pragma unroll
      for (int t = 0; t < terms; t++) {
        Element x = run_at(stage, i, t / run) < runs ? fetched[i][t / run].at[t % run] : Element{};
        if constexpr (may_overflow) {
          x *= scales[line(i)];
          if (fabsf(x) < infinity()) largest[i] = fmaxf(largest[i], fabsf(x));
        }
        high.at[t] = cast<Staged>(x);
        if constexpr (pieces == 2) low.at[t] = cast<Staged>(fabsf(x) < infinity() ? x - high.at[t].widen() : 0.0f);
      }
      to[place(line(i), chunk(i))] = bitcast<Chunk>(high);
      if constexpr (pieces == 2) to[4 * lines + place(line(i), chunk(i))] = bitcast<Chunk>(low);
    }
  }
};

// The sums of a tile, for the ordinary cores. The threads form a square, and each has every 16th row and column.
template <class Left, class Right, int rows, int columns> struct CoreSums {
  typedef typename SumOf<Right>::Type Sum;
  static constexpr int height = rows / 16, width = columns / 16, size = height * width;
  Sum at[size];

  static DEVICE int row(int i) { return i / width * 16 + threadIdx.x / 16; }
  static DEVICE int column(int i) { return i % width * 16 + threadIdx.x % 16; }

  DEVICE void add_stage(const Chunk* left, const Chunk* right) {
#pragma unroll 1
    for (int chunk = 0; chunk < 4; chunk++) {
      Run<Right, 16 / sizeof(Right)> b[width];
#pragma unroll
      for (int j = 0; j < width; j++) b[j] = load_run<16 / sizeof(Right)>((const Right*)&right[place(column(0), chunk) + 64 * j]);
#pragma unroll
      for (int i = 0; i < height; i++) {
        const auto a = load_run<16 / sizeof(Left)>((const Left*)&left[place(row(0), chunk) + 64 * i]);
#pragma unroll
        for (int j = 0; j < width; j++) dot(at[i * width + j], a, b[j]);
      }
    }
  }
};

#if __CUDA_ARCH__ >= 800

// A warp adds the product of 16 rows by 8 columns, over 32 bytes of depth. Lane 4*g + t has two words of
// row g, of row g + 8 and of column g. It has the sums of columns 2*t and 2*t + 1, in those two rows.
template <class Right, class Sum> DEVICE void mma(Sum* c, const uint32* top, const uint32* bottom, const uint32* b) {
  if constexpr (same<Right, float16>)
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(top[0]), "r"(bottom[0]), "r"(top[1]), "r"(bottom[1]), "r"(b[0]), "r"(b[1]));
  else if constexpr (same<Right, bfloat16>)
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(top[0]), "r"(bottom[0]), "r"(top[1]), "r"(bottom[1]), "r"(b[0]), "r"(b[1]));
  else
    asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3]) : "r"(top[0]), "r"(bottom[0]), "r"(top[1]), "r"(bottom[1]), "r"(b[0]), "r"(b[1]));
}

// The sums of a tile, for the tensor cores. The warps stand two high and four wide.
//
// Terms may be in any order that both operands share. So a lane takes a whole chunk in one load, for two
// instructions, though that is not the order in which they number their terms.
template <class Right, int rows, int columns> struct TensorSums {
  typedef typename SumOf<Right>::Type Sum;
  static constexpr int height = rows / 32, width = columns / 32, size = 4 * height * width;
  Sum at[size];

  static DEVICE int top() { return threadIdx.x / 128 * (rows / 2) + threadIdx.x % 32 / 4; }
  static DEVICE int leftmost() { return threadIdx.x / 32 % 4 * (columns / 4); }
  static DEVICE int row(int i) { return top() + i / 4 / width * 16 + i / 2 % 2 * 8; }
  static DEVICE int column(int i) { return leftmost() + i / 4 % width * 8 + threadIdx.x % 4 * 2 + i % 2; }

  DEVICE void add_stage(const Chunk* left, const Chunk* right) {
    left += place(top(), threadIdx.x % 4), right += place(leftmost() + threadIdx.x % 32 / 4, threadIdx.x % 4);
    Chunk b[width];
#pragma unroll
    for (int j = 0; j < width; j++) b[j] = right[32 * j];
#pragma unroll
    for (int i = 0; i < height; i++) {
      const Chunk upper = left[64 * i], lower = left[64 * i + 32];
#pragma unroll
      for (int word = 0; word < 4; word += 2)
#pragma unroll
        for (int j = 0; j < width; j++) mma<Right>(at + 4 * (i * width + j), upper.at + word, lower.at + word, b[j].at + word);
    }
  }
};

#endif

template <class Left, class Right, int rows, int columns> DEVICE auto zero_sums() {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(Left) < 4) return TensorSums<Right, rows, columns>{};
  else
#endif
    return CoreSums<Left, Right, rows, columns>{};
}

// Adds the products of some stages to sums. memory has room for a stage of each piece of both operands.
template <int rows, class Sums, class Left, class Right> DEVICE void multiply(Sums& sums, Left& left, Right& right, idx from, idx to, Chunk* memory) {
  if (from >= to) return;
  Chunk* const right_stage = memory + 4 * rows * Left::pieces;
  left.fetch(from), right.fetch(from);
#pragma unroll 1
  for (idx stage = from; stage < to; stage++) {
    __syncthreads();
    left.store(stage, memory), right.store(stage, right_stage);
    __syncthreads();
    if (stage + 1 < to) left.fetch(stage + 1), right.fetch(stage + 1);
#pragma unroll
    for (int piece = 0; piece < Left::pieces; piece++) sums.add_stage(memory + 4 * rows * piece, right_stage);
  }
}

// finish_tile takes the sums through shared memory, in slabs of 32 rows. Threads then have neighbouring
// columns whichever cores made them, and the epilogue's code stands only once.
template <class Sum, int columns> constexpr int slab_chunks = 32 * (columns + 8) * sizeof(Sum) / 16;

// Calls finish(row, run, sums) for the runs of columns of a tile whose corner is at top and left.
template <int rows, int columns, int run, class Sums, class Finish>
DEVICE void finish_tile(const Sums& sums, idx top, idx all_rows, idx left, idx all_columns, Chunk* memory, const Finish& finish) {
  typedef typename Sums::Sum Sum;
  Sum(*const slab)[columns + 8] = (Sum(*)[columns + 8])memory;
#pragma unroll 1
  for (int first = 0; first < rows && top + first < all_rows; first += 32) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < Sums::size; i++)
      if (sums.row(i) / 32 == first / 32) slab[sums.row(i) % 32][sums.column(i)] = sums.at[i];
    __syncthreads();
#pragma unroll 1
    for (int n = threadIdx.x; n < 32 * columns / run; n += 256) {
      const int row = n / (columns / run), column = n % (columns / run) * run;
      if (top + first + row < all_rows && left + column < all_columns) finish(top + first + row, (left + column) / run, load_run<run>(&slab[row][column]));
    }
  }
}
