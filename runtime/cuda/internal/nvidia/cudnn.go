package nvidia

import (
	"fmt"
	"sync"
	"unsafe"
)

// These are of the API that cuDNN 9 calls legacy. It takes a convolution with its epilogue in one call.
var (
	cudnn = library{header: "cudnn.h", result: "cudnnStatus_t"}

	cudnnRuntimeVersion     = cudnn.function("cudnnGetCudartVersion", "").returning("size_t")
	cudnnCreate             = cudnn.function("cudnnCreate", "cudnnHandle_t*")
	cudnnDestroy            = cudnn.function("cudnnDestroy", "cudnnHandle_t")
	cudnnSetStream          = cudnn.function("cudnnSetStream", "cudnnHandle_t, CUstream_st*")
	cudnnCreateTensor       = cudnn.function("cudnnCreateTensorDescriptor", "cudnnTensorDescriptor_t*")
	cudnnSetTensor          = cudnn.function("cudnnSetTensor4dDescriptor", "cudnnTensorDescriptor_t, cudnnTensorFormat_t, cudnnDataType_t, int, int, int, int")
	cudnnDestroyTensor      = cudnn.function("cudnnDestroyTensorDescriptor", "cudnnTensorDescriptor_t")
	cudnnCreateFilter       = cudnn.function("cudnnCreateFilterDescriptor", "cudnnFilterDescriptor_t*")
	cudnnSetFilter          = cudnn.function("cudnnSetFilter4dDescriptor", "cudnnFilterDescriptor_t, cudnnDataType_t, cudnnTensorFormat_t, int, int, int, int")
	cudnnDestroyFilter      = cudnn.function("cudnnDestroyFilterDescriptor", "cudnnFilterDescriptor_t")
	cudnnCreateConvolution  = cudnn.function("cudnnCreateConvolutionDescriptor", "cudnnConvolutionDescriptor_t*")
	cudnnSetConvolution     = cudnn.function("cudnnSetConvolution2dDescriptor", "cudnnConvolutionDescriptor_t, int, int, int, int, int, int, cudnnConvolutionMode_t, cudnnDataType_t")
	cudnnSetMath            = cudnn.function("cudnnSetConvolutionMathType", "cudnnConvolutionDescriptor_t, cudnnMathType_t")
	cudnnDestroyConvolution = cudnn.function("cudnnDestroyConvolutionDescriptor", "cudnnConvolutionDescriptor_t")
	cudnnCreateActivation   = cudnn.function("cudnnCreateActivationDescriptor", "cudnnActivationDescriptor_t*")
	cudnnSetActivation      = cudnn.function("cudnnSetActivationDescriptor", "cudnnActivationDescriptor_t, cudnnActivationMode_t, cudnnNanPropagation_t, double")
	cudnnDestroyActivation  = cudnn.function("cudnnDestroyActivationDescriptor", "cudnnActivationDescriptor_t")
	cudnnWorkspace          = cudnn.function("cudnnGetConvolutionForwardWorkspaceSize", "cudnnHandle_t, cudnnTensorDescriptor_t, cudnnFilterDescriptor_t, "+
		"cudnnConvolutionDescriptor_t, cudnnTensorDescriptor_t, cudnnConvolutionFwdAlgo_t, size_t*")
	cudnnConvolve      = cudnn.function("cudnnConvolutionForward", convolutionParameters+"cudnnTensorDescriptor_t, void*")
	cudnnConvolveFused = cudnn.function("cudnnConvolutionBiasActivationForward", convolutionParameters+
		"cudnnTensorDescriptor_t, const void*, cudnnTensorDescriptor_t, const void*, cudnnActivationDescriptor_t, cudnnTensorDescriptor_t, void*")

	dnnFloat32         = cudnn.constant("CUDNN_DATA_FLOAT", 0)
	channelsLast       = cudnn.constant("CUDNN_TENSOR_NHWC", 1)
	crossCorrelation   = cudnn.constant("CUDNN_CROSS_CORRELATION", 1)
	mathWithTF32       = cudnn.constant("CUDNN_DEFAULT_MATH", 0)
	mathWithoutTF32    = cudnn.constant("CUDNN_FMA_MATH", 3)
	activationReLU     = cudnn.constant("CUDNN_ACTIVATION_RELU", 1)
	activationIdentity = cudnn.constant("CUDNN_ACTIVATION_IDENTITY", 5)
	dropNaN            = cudnn.constant("CUDNN_NOT_PROPAGATE_NAN", 0) // the fused call need not support the other
	// This one stores no im2col matrix, gives the same bits each time, and takes every epilogue.
	implicitGEMM = cudnn.constant("CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM", 1)
	// The next thousand statuses are kinds of this one.
	dnnUnsupported = cudnn.constant("CUDNN_STATUS_NOT_SUPPORTED", 3000)
)

const convolutionParameters = "cudnnHandle_t, const void*, cudnnTensorDescriptor_t, const void*, cudnnFilterDescriptor_t, const void*, " +
	"cudnnConvolutionDescriptor_t, cudnnConvolutionFwdAlgo_t, void*, size_t, const void*, "

// LoadDNN loads cuDNN 9, which PlanConvolution needs.
var LoadDNN = sync.OnceValue(func() error {
	g, err := Open()
	if err != nil {
		return err
	}
	// cuDNN asks for cuBLASLt by its bare name, which finds it in a wheel only if it is already open.
	_ = LoadBLAS()
	return cudnn.load(places("libcudnn.so.9"), func(path string) error {
		if major := int(cudnnRuntimeVersion.call() / 1000); major > g.newestLibraries() {
			return fmt.Errorf("%s is for CUDA %d, and this GPU and driver need %d", path, major, g.newestLibraries())
		}
		return nil
	})
})

// Convolution is of float32 images that lie as [Batch, height, width, Channels], by filters that lie as
// [Filters, height, width, Channels]. Its epilogue is only a scale, unless it has a bias.
type Convolution struct {
	Batch, Channels, Filters int64
	Height, Width            Axis
	Epilogue
	TF32 bool
}

// Axis is a spatial axis of a convolution. Pad is on both sides.
type Axis struct{ Size, Positions, Taps, Stride, Dilation, Pad int64 }

// PlanConvolution describes c to cuDNN. No tensor may have 2^31 elements.
func (s *Stream) PlanConvolution(c Convolution) (*Plan, error) {
	if err := LoadDNN(); err != nil {
		return nil, err
	}
	p := s.newPlan("cuDNN", func(status uintptr) bool { return status/1000 == dnnUnsupported/1000 }, c.Epilogue)
	if s.dnn == 0 {
		s.dnn = p.handle(cudnnCreate)
	}
	p.call(cudnnSetStream, s.dnn, s.handle)
	tensor := func(batch, channels, height, width int64) uintptr {
		t := p.create(cudnnCreateTensor, cudnnDestroyTensor)
		p.call(cudnnSetTensor, t, channelsLast, dnnFloat32, uintptr(batch), uintptr(channels), uintptr(height), uintptr(width))
		return t
	}
	h, w := c.Height, c.Width
	image, result, bias := tensor(c.Batch, c.Channels, h.Size, w.Size), tensor(c.Batch, c.Filters, h.Positions, w.Positions), tensor(1, c.Filters, 1, 1)
	filters := p.create(cudnnCreateFilter, cudnnDestroyFilter)
	p.call(cudnnSetFilter, filters, dnnFloat32, channelsLast, uintptr(c.Filters), uintptr(c.Channels), uintptr(h.Taps), uintptr(w.Taps))

	math, function := mathWithoutTF32, activationIdentity
	if c.TF32 {
		math = mathWithTF32
	}
	if c.ReLU {
		function = activationReLU
	}
	convolution := p.create(cudnnCreateConvolution, cudnnDestroyConvolution)
	p.call(cudnnSetConvolution, convolution, uintptr(h.Pad), uintptr(w.Pad), uintptr(h.Stride), uintptr(w.Stride),
		uintptr(h.Dilation), uintptr(w.Dilation), crossCorrelation, dnnFloat32)
	p.call(cudnnSetMath, convolution, math)
	activation := p.create(cudnnCreateActivation, cudnnDestroyActivation)
	p.call(cudnnSetActivation, activation, function, dropNaN) // neither function reads the double, which cannot be passed
	p.call(cudnnWorkspace, s.dnn, image, filters, convolution, result, implicitGEMM, uintptr(unsafe.Pointer(&p.Workspace)))

	p.run = func(at Operands) {
		f, args := cudnnConvolve, []uintptr{
			s.dnn, uintptr(unsafe.Pointer(&p.scales[0])), image, uintptr(at.Left), filters, uintptr(at.Right),
			convolution, implicitGEMM, uintptr(at.Workspace), uintptr(p.Workspace), uintptr(unsafe.Pointer(&p.scales[1])),
		}
		if c.Bias {
			f, args = cudnnConvolveFused, append(args, result, uintptr(at.Residual), bias, uintptr(at.Bias), activation)
		}
		p.call(f, append(args, result, uintptr(at.Result))...)
	}
	return p.finish()
}
