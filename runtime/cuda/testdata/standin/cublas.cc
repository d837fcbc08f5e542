// cuBLASLt's batched product, by columns, with the checks of its documentation.
#include <algorithm>

#include "library.h"

enum { invalid = 7, failed = 13, unsupported = 15 };
enum { float32 = 0, float16 = 2, bfloat16 = 14 };
enum { with_relu = 2, with_bias = 4 };

struct Handle : Live {};
struct Shape { int type; long rows, columns, line; int32_t batch = 1; int64_t next; };
struct Options { bool tf32; int32_t turn_a, turn_b; uint32_t epilogue = 1; CUdeviceptr bias; };
struct Layout : Shape, Live {};
struct Matmul : Options, Live {};
struct Preference : Live { uint64_t workspace; uint32_t reductions, alignments[4] = {256, 256, 256, 256}; };
struct Algorithm { uint64_t alignments[4], workspace, unused[3]; };
struct Heuristic { Algorithm algorithm; size_t workspace; int state; float waves; int reserved[4]; };

template <class T> static int set(T& attribute, const void* value, size_t bytes) {
  NEED(bytes == sizeof attribute);
  memcpy(&attribute, value, bytes);
  return 0;
}

static bool consistent(const Options& o, const Shape& a, const Shape& b, const Shape& c, const Shape& d) {
  return (o.turn_a ? a.columns : a.rows) == d.rows && (o.turn_b ? b.rows : b.columns) == d.columns &&
         (o.turn_a ? a.rows : a.columns) == (o.turn_b ? b.columns : b.rows) && c.rows == d.rows && c.columns == d.columns &&
         a.batch == d.batch && b.batch == d.batch && c.batch == d.batch && a.type == b.type && c.type == float32 && d.type == float32;
}

static char* matrix(const void* at, const Shape& s, long i) {
  const int size = s.type == float32 ? 4 : 2;
  return on_host((CUdeviceptr)at + size * i * s.next, size * ((s.columns - 1) * s.line + s.rows));
}

// Returns the ith matrix as float32, by columns with no gaps, or nothing if it is not in device memory.
static std::vector<float> unpack(const void* at, const Shape& s, long i, bool turn, bool tf32) {
  const char* from = matrix(at, s, i);
  std::vector<float> to(from ? s.rows * s.columns : 0);
  for (long column = 0; from && column < s.columns; column++)
    for (long row = 0; row < s.rows; row++) {
      const long n = column * s.line + row;
      const float x = s.type == float32   ? ((float*)from)[n]
                      : s.type == float16 ? (float)((_Float16*)from)[n]
                                          : __builtin_bit_cast(float, (unsigned)((uint16_t*)from)[n] << 16);
      to[turn ? row * s.columns + column : column * s.rows + row] = tf32 ? to_tf32(x) : x;
    }
  return to;
}

extern "C" {

OBJECT(Handle, cublasLtCreate, cublasLtDestroy)
OBJECT(Preference, cublasLtMatmulPreferenceCreate, cublasLtMatmulPreferenceDestroy)

int cublasLtMatrixLayoutCreate(Layout** made, int type, long rows, long columns, long line) {
  ENTER;
  NEED((type == float32 || type == float16 || type == bfloat16) && rows > 0 && columns > 0 && line >= rows);
  *made = new Layout{{type, rows, columns, line}};
  return 0;
}

int cublasLtMatmulDescCreate(Matmul** made, int compute, int scale) {
  ENTER;
  NEED((compute == 68 || compute == 77) && scale == float32);
  *made = new Matmul{{compute == 77}};
  return 0;
}

int cublasLtMatrixLayoutDestroy(Layout* made) { delete made; ENTER; return 0; }
int cublasLtMatmulDescDestroy(Matmul* made) { delete made; ENTER; return 0; }

int cublasLtMatrixLayoutSetAttribute(Layout* l, int attribute, const void* value, size_t bytes) {
  ENTER;
  return attribute == 5 ? set(l->batch, value, bytes) : attribute == 6 ? set(l->next, value, bytes) : invalid;
}

int cublasLtMatmulDescSetAttribute(Matmul* m, int attribute, const void* value, size_t bytes) {
  ENTER;
  switch (attribute) {
    case 3: return set(m->turn_a, value, bytes);
    case 4: return set(m->turn_b, value, bytes);
    case 7: return set(m->epilogue, value, bytes);
    case 8: return set(m->bias, value, bytes);
  }
  return invalid;
}

int cublasLtMatmulPreferenceSetAttribute(Preference* p, int attribute, const void* value, size_t bytes) {
  ENTER;
  if (5 <= attribute && attribute <= 8) return set(p->alignments[attribute - 5], value, bytes);
  return attribute == 1 ? set(p->workspace, value, bytes) : attribute == 3 ? set(p->reductions, value, bytes) : invalid;
}

// The algorithm needs all the alignment that it was promised, and a workspace if it may have one.
int cublasLtMatmulAlgoGetHeuristic(Handle* handle, Matmul* m, Layout* a, Layout* b, Layout* c, Layout* d, Preference* p, int wanted,
                                   Heuristic* best, int* found) {
  ENTER;
  NEED(handle && wanted > 0 && consistent(*m, *a, *b, *c, *d));
  if (declines()) return unsupported;
  *best = {{}, std::min<size_t>(p->workspace, 4096)};
  std::copy(p->alignments, p->alignments + 4, best->algorithm.alignments);
  best->algorithm.workspace = best->workspace, *found = 1;
  return 0;
}

int cublasLtMatmul(Handle* handle, Matmul* matmul, const float* alpha, const void* a_at, Layout* a_layout, const void* b_at, Layout* b_layout,
                   const float* beta, const void* c_at, Layout* c_layout, void* d_at, Layout* d_layout, const Algorithm* algorithm,
                   void* workspace, size_t workspace_bytes, CUstream stream) {
  ENTER;
  const Options o = *matmul;
  const Shape a = *a_layout, b = *b_layout, c = *c_layout, d = *d_layout;
  NEED(handle && consistent(o, a, b, c, d) && workspace_bytes >= algorithm->workspace && (o.epilogue == 1 || o.epilogue == (o.epilogue & 6)));
  const void* operands[] = {a_at, b_at, c_at, d_at};
  for (int i = 0; i < 4; i++) NEED(operands[i] && (CUdeviceptr)operands[i] % algorithm->alignments[i] == 0);
  const long m = d.rows, n = d.columns, k = o.turn_a ? a.rows : a.columns;
  trace("multiply %d of %ldx%ldx%ld%s%s%s%s\n", d.batch, n, k, m, o.tf32 ? " in tf32" : a.type != float32 ? " in 16 bits" : "",
        o.epilogue & with_bias ? " bias" : "", *beta != 0 ? " residual" : "", o.epilogue & with_relu ? " relu" : "");
  const auto work = [=, alpha = *alpha, beta = *beta] {
    const float* bias = (float*)on_host(o.bias, 4 * m);
    if (!spoil(workspace, workspace_bytes) || (o.epilogue & with_bias && !bias)) return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (long i = 0; i < d.batch; i++) {
      const auto x = unpack(a_at, a, i, o.turn_a, o.tf32), y = unpack(b_at, b, i, o.turn_b, o.tf32);
      const float* residual = (float*)matrix(c_at, c, i);
      float* z = (float*)matrix(d_at, d, i);
      if (x.empty() || y.empty() || !residual || !z) return CUDA_ERROR_ILLEGAL_ADDRESS;
      for (long column = 0; column < n; column++) {
        std::vector<float> sums(m);
        for (long step = 0; step < k; step++)
          for (long row = 0; row < m; row++) sums[row] += x[step * m + row] * y[column * k + step];
        for (long row = 0; row < m; row++) {
          const float sum = alpha * sums[row] + (beta != 0 ? beta * residual[column * c.line + row] : 0) + (o.epilogue & with_bias ? bias[row] : 0);
          z[column * d.line + row] = o.epilogue & with_relu ? relu(sum) : sum;
        }
      }
    }
    return CUDA_SUCCESS;
  };
  return enqueue(stream, work) == CUDA_SUCCESS ? 0 : failed;
}
}
