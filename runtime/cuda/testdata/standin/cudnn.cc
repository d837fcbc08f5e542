// cuDNN's convolution of float32 images with their channels last, with the checks of its documentation.
#include "library.h"

enum { invalid = 2000, unsupported = 3002, failed = 5000 };
enum { float32 = 0, channels_last = 1, implicit_precomputed_gemm = 1, with_relu = 1, identity = 5 };

struct Dims { long n, c, h, w; long size() const { return n * c * h * w; } };
struct Geometry { int pad[2], stride[2], dilation[2]; bool tf32 = true; };
struct Handle : Live { CUstream stream; };
struct Tensor : Live { Dims dims; };
struct Convolution : Live { Geometry geometry; };
struct Activation : Live { int function; };

constexpr size_t needed_workspace = 1000;

static bool consistent(const Dims& x, const Dims& w, const Geometry& g, const Dims& y) {
  const auto positions = [&](int axis, long size, long taps) { return 1 + (size + 2 * g.pad[axis] - (taps - 1) * g.dilation[axis] - 1) / g.stride[axis]; };
  return x.n == y.n && x.c == w.c && w.n == y.c && positions(0, x.h, w.h) == y.h && positions(1, x.w, w.w) == y.w;
}

static int convolve(Handle* handle, float alpha, Dims x, const void* x_at, Dims w, const void* w_at, Geometry g, int algorithm, void* workspace,
                    size_t workspace_bytes, float beta, const void* z_at, const void* bias_at, bool rectify, Dims y, void* y_at) {
  NEED(consistent(x, w, g, y) && algorithm == implicit_precomputed_gemm && workspace_bytes >= needed_workspace);
  if (declines()) return unsupported;  // as late as it can
  trace("convolve %ld of %ldx%ld%s%s%s%s\n", y.n, y.h, y.w, g.tf32 ? " in tf32" : "", bias_at ? " bias" : "", beta != 0 ? " residual" : "", rectify ? " relu" : "");
  const auto work = [=] {
    const auto floats = [](const void* at, long n) { return (float*)on_host((CUdeviceptr)at, 4 * n); };
    float *image = floats(x_at, x.size()), *filters = floats(w_at, w.size()), *z = floats(z_at, y.size()), *bias = floats(bias_at, y.c), *out = floats(y_at, y.size());
    if (!image || !filters || !z || (bias_at && !bias) || !out || !spoil(workspace, workspace_bytes)) return CUDA_ERROR_ILLEGAL_ADDRESS;
    const auto factor = [&](float f) { return g.tf32 ? to_tf32(f) : f; };
    std::vector<float> columns(w.size()), sums(y.c);  // the filters, side by side
    const long depth = w.size() / w.n;
    for (long i = 0; i < w.size(); i++) columns[i % depth * w.n + i / depth] = factor(filters[i]);
    for (long position = 0; position < y.n * y.h * y.w; position++) {
      std::fill(sums.begin(), sums.end(), 0);
      for (long tap = 0; tap < w.h * w.w; tap++) {
        const long row = position / y.w % y.h * g.stride[0] + tap / w.w * g.dilation[0] - g.pad[0];
        const long column = position % y.w * g.stride[1] + tap % w.w * g.dilation[1] - g.pad[1];
        for (long c = 0; c < x.c && 0 <= row && row < x.h && 0 <= column && column < x.w; c++) {
          const float left = factor(image[((position / y.w / y.h * x.h + row) * x.w + column) * x.c + c]);
          for (long f = 0; f < y.c; f++) sums[f] += left * columns[(tap * x.c + c) * y.c + f];
        }
      }
      for (long f = 0, i = position * y.c; f < y.c; f++, i++) {
        const float sum = alpha * sums[f] + (beta != 0 ? beta * z[i] : 0) + (bias ? bias[f] : 0);
        out[i] = rectify ? relu(sum) : sum;
      }
    }
    return CUDA_SUCCESS;
  };
  return enqueue(handle->stream, work) == CUDA_SUCCESS ? 0 : failed;
}

extern "C" {

size_t cudnnGetCudartVersion() { return CUDA_VERSION; }

OBJECT(Handle, cudnnCreate, cudnnDestroy)
OBJECT(Tensor, cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor)
OBJECT(Tensor, cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor)
OBJECT(Convolution, cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor)
OBJECT(Activation, cudnnCreateActivationDescriptor, cudnnDestroyActivationDescriptor)

int cudnnSetStream(Handle* handle, CUstream stream) { ENTER; handle->stream = stream; return 0; }

int cudnnSetTensor4dDescriptor(Tensor* t, int format, int type, int n, int c, int h, int w) {
  ENTER;
  t->dims = {n, c, h, w};
  NEED(format == channels_last && type == float32 && n > 0 && c > 0 && h > 0 && w > 0 && t->dims.size() < 1l << 31);
  return 0;
}

int cudnnSetFilter4dDescriptor(Tensor* t, int type, int format, int k, int c, int h, int w) { return cudnnSetTensor4dDescriptor(t, format, type, k, c, h, w); }

int cudnnSetConvolution2dDescriptor(Convolution* c, int pad_h, int pad_w, int u, int v, int dilation_h, int dilation_w, int mode, int type) {
  ENTER;
  NEED(pad_h >= 0 && pad_w >= 0 && u > 0 && v > 0 && dilation_h > 0 && dilation_w > 0 && mode == 1 && type == float32);
  c->geometry = {{pad_h, pad_w}, {u, v}, {dilation_h, dilation_w}};
  return 0;
}

int cudnnSetConvolutionMathType(Convolution* c, int math) { ENTER; c->geometry.tf32 = math != 3; return 0; }
int cudnnSetActivationDescriptor(Activation* a, int function, int, double) { ENTER; a->function = function; return 0; }

int cudnnGetConvolutionForwardWorkspaceSize(Handle*, Tensor* x, Tensor* w, Convolution* c, Tensor* y, int, size_t* bytes) {
  ENTER;
  NEED(consistent(x->dims, w->dims, c->geometry, y->dims));
  *bytes = needed_workspace;
  return 0;
}

int cudnnConvolutionForward(Handle* handle, const float* alpha, Tensor* x, const void* x_at, Tensor* w, const void* w_at, Convolution* c, int algorithm,
                            void* workspace, size_t bytes, const float* beta, Tensor* y, void* y_at) {
  ENTER;
  return convolve(handle, *alpha, x->dims, x_at, w->dims, w_at, c->geometry, algorithm, workspace, bytes, *beta, y_at, nullptr, false, y->dims, y_at);
}

int cudnnConvolutionBiasActivationForward(Handle* handle, const float* alpha, Tensor* x, const void* x_at, Tensor* w, const void* w_at, Convolution* c,
                                          int algorithm, void* workspace, size_t bytes, const float* beta, Tensor* z, const void* z_at, Tensor* bias,
                                          const void* bias_at, Activation* a, Tensor* y, void* y_at) {
  ENTER;
  NEED(bias_at && bias->dims.c == y->dims.c && bias->dims.size() == y->dims.c && memcmp(&z->dims, &y->dims, sizeof(Dims)) == 0);
  NEED(a->function == with_relu || a->function == identity);
  return convolve(handle, *alpha, x->dims, x_at, w->dims, w_at, c->geometry, algorithm, workspace, bytes, *beta, z_at, bias_at, a->function == with_relu, y->dims, y_at);
}
}
