package nvidia

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/smelt/smelt/internal/support/dtype"
)

var (
	cublas = library{header: "cublasLt.h", result: "cublasStatus_t"}

	cublasLtCreate        = cublas.function("cublasLtCreate", "cublasLtHandle_t*")
	cublasLtDestroy       = cublas.function("cublasLtDestroy", "cublasLtHandle_t")
	cublasLtCreateLayout  = cublas.function("cublasLtMatrixLayoutCreate", "cublasLtMatrixLayout_t*, cudaDataType, uint64_t, uint64_t, int64_t")
	cublasLtSetLayout     = cublas.function("cublasLtMatrixLayoutSetAttribute", "cublasLtMatrixLayout_t, cublasLtMatrixLayoutAttribute_t, const void*, size_t")
	cublasLtDestroyLayout = cublas.function("cublasLtMatrixLayoutDestroy", "cublasLtMatrixLayout_t")
	cublasLtCreateMatmul  = cublas.function("cublasLtMatmulDescCreate", "cublasLtMatmulDesc_t*, cublasComputeType_t, cudaDataType_t")
	cublasLtSetMatmul     = cublas.function("cublasLtMatmulDescSetAttribute", "cublasLtMatmulDesc_t, cublasLtMatmulDescAttributes_t, const void*, size_t")
	cublasLtDestroyMatmul = cublas.function("cublasLtMatmulDescDestroy", "cublasLtMatmulDesc_t")
	cublasLtCreateWishes  = cublas.function("cublasLtMatmulPreferenceCreate", "cublasLtMatmulPreference_t*")
	cublasLtSetWishes     = cublas.function("cublasLtMatmulPreferenceSetAttribute", "cublasLtMatmulPreference_t, cublasLtMatmulPreferenceAttributes_t, const void*, size_t")
	cublasLtDestroyWishes = cublas.function("cublasLtMatmulPreferenceDestroy", "cublasLtMatmulPreference_t")
	cublasLtHeuristic     = cublas.function("cublasLtMatmulAlgoGetHeuristic", "cublasLtHandle_t, cublasLtMatmulDesc_t, "+
		"cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, "+
		"cublasLtMatmulPreference_t, int, cublasLtMatmulHeuristicResult_t*, int*")
	cublasLtMatmul = cublas.function("cublasLtMatmul", "cublasLtHandle_t, cublasLtMatmulDesc_t, const void*, "+
		"const void*, cublasLtMatrixLayout_t, const void*, cublasLtMatrixLayout_t, const void*, const void*, cublasLtMatrixLayout_t, "+
		"void*, cublasLtMatrixLayout_t, const cublasLtMatmulAlgo_t*, void*, size_t, CUstream_st*")

	blasTypes = map[dtype.Type]uintptr{
		dtype.Float32: cublas.constant("CUDA_R_32F", 0), dtype.Float16: cublas.constant("CUDA_R_16F", 2), dtype.BFloat16: cublas.constant("CUDA_R_16BF", 14),
	}
	computeFloat32 = cublas.constant("CUBLAS_COMPUTE_32F", 68)
	computeTF32    = cublas.constant("CUBLAS_COMPUTE_32F_FAST_TF32", 77)
	transposed     = cublas.constant("CUBLAS_OP_T", 1)

	blasArchMismatch = cublas.constant("CUBLAS_STATUS_ARCH_MISMATCH", 8)
	blasUnsupported  = cublas.constant("CUBLAS_STATUS_NOT_SUPPORTED", 15)

	layoutBatch       = cublas.constant("CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT", 5)
	layoutBatchStride = cublas.constant("CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET", 6)
	matmulTransposeA  = cublas.constant("CUBLASLT_MATMUL_DESC_TRANSA", 3)
	matmulTransposeB  = cublas.constant("CUBLASLT_MATMUL_DESC_TRANSB", 4)
	matmulEpilogue    = cublas.constant("CUBLASLT_MATMUL_DESC_EPILOGUE", 7)
	matmulBias        = cublas.constant("CUBLASLT_MATMUL_DESC_BIAS_POINTER", 8)
	epilogueReLU      = cublas.constant("CUBLASLT_EPILOGUE_RELU", 2)
	epilogueBias      = cublas.constant("CUBLASLT_EPILOGUE_BIAS", 4)
	wishWorkspace     = cublas.constant("CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES", 1)
	wishReductions    = cublas.constant("CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK", 3)
	reduceInWorkspace = cublas.constant("CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE", 2)
	wishAlignments    = []uintptr{
		cublas.constant("CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES", 5), cublas.constant("CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES", 6),
		cublas.constant("CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES", 7), cublas.constant("CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES", 8),
	}

	_ = cublas.constant("sizeof(cublasLtMatmulHeuristicResult_t)", unsafe.Sizeof(heuristic{}))
	_ = cublas.constant("offsetof(cublasLtMatmulHeuristicResult_t, workspaceSize)", unsafe.Offsetof(heuristic{}.workspace))
	_ = cublas.constant("offsetof(cublasLtMatmulHeuristicResult_t, algo)", unsafe.Offsetof(heuristic{}.algorithm))
)

type heuristic struct {
	algorithm [8]uint64
	workspace uint64
	_         [6]int32
}

// LoadBLAS loads cuBLASLt, which PlanGEMM needs.
var LoadBLAS = sync.OnceValue(func() error {
	g, err := Open()
	if err != nil {
		return err
	}
	newest := g.newestLibraries()
	if err := cublas.load(releases("libcublasLt", newest), nil); err != nil {
		return fmt.Errorf("cuBLAS cannot be loaded: %w; %s", err, advice("nvidia-cublas", newest))
	}
	return nil
})

// Matrix is a batch of matrices, whose rows are contiguous, or else whose columns are.
type Matrix struct {
	ByColumns  bool
	Line, Next int64 // the elements from a row (or column) to the next, and from a matrix to the next
}

// GEMM is a batch of matrix products, summed in float32. The result and the residual go by rows.
type GEMM struct {
	Factors                     dtype.Type // Float32, Float16 or BFloat16; all else is float32
	Batch, Rows, Columns, Depth int64      // below 2^31
	Left, Right, Result, Addend Matrix     // the last is the residual
	Epilogue
	Alignment int  // in bytes, of all operands
	TF32      bool // whether factors of float32 may be rounded to 10 bits of fraction
}

// mostWorkspace is what NVIDIA advises for Hopper, and more than earlier GPUs use.
const mostWorkspace = 32 << 20

// PlanGEMM asks cuBLASLt's heuristics for an algorithm.
func (s *Stream) PlanGEMM(g GEMM) (*Plan, error) {
	if err := LoadBLAS(); err != nil {
		return nil, err
	}
	p := s.newPlan("cuBLAS", func(status uintptr) bool { return status == blasUnsupported || status == blasArchMismatch }, g.Epilogue)
	if s.blas == 0 {
		s.blas = p.handle(cublasLtCreate)
	}
	compute := computeFloat32
	if g.TF32 && g.Factors == dtype.Float32 {
		compute = computeTF32
	}
	matmul := p.create(cublasLtCreateMatmul, cublasLtDestroyMatmul, compute, blasTypes[dtype.Float32])

	// cuBLAS goes by columns, and so sees the transposes: it is asked for result' = right' left'.
	layout := func(m Matrix, elem dtype.Type, rows, columns int64, transpose uintptr) uintptr {
		if m.ByColumns {
			rows, columns = columns, rows
			set(p, cublasLtSetMatmul, matmul, transpose, int32(transposed))
		}
		layout := p.create(cublasLtCreateLayout, cublasLtDestroyLayout, blasTypes[elem], uintptr(columns), uintptr(rows), uintptr(m.Line))
		if g.Batch > 1 {
			set(p, cublasLtSetLayout, layout, layoutBatch, int32(g.Batch))
			set(p, cublasLtSetLayout, layout, layoutBatchStride, m.Next)
		}
		return layout
	}
	right, left := layout(g.Right, g.Factors, g.Depth, g.Columns, matmulTransposeA), layout(g.Left, g.Factors, g.Rows, g.Depth, matmulTransposeB)
	result := layout(g.Result, dtype.Float32, g.Rows, g.Columns, 0)
	residual := result
	if g.Residual {
		residual = layout(g.Addend, dtype.Float32, g.Rows, g.Columns, 0)
	}
	var epilogue uintptr
	if g.Bias {
		epilogue |= epilogueBias
		set(p, cublasLtSetMatmul, matmul, matmulBias, uint64(g.Alignment)) // the heuristics look only at its alignment
	}
	if g.ReLU {
		epilogue |= epilogueReLU
	}
	if epilogue != 0 {
		set(p, cublasLtSetMatmul, matmul, matmulEpilogue, uint32(epilogue))
	}

	wishes := p.create(cublasLtCreateWishes, cublasLtDestroyWishes)
	set(p, cublasLtSetWishes, wishes, wishWorkspace, uint64(mostWorkspace))
	set(p, cublasLtSetWishes, wishes, wishReductions, uint32(reduceInWorkspace)) // so that split sums meet in a fixed order
	for _, wish := range wishAlignments {
		set(p, cublasLtSetWishes, wishes, wish, uint32(g.Alignment))
	}
	var best heuristic
	var found int32
	s.gpu.quiet.Lock()
	p.call(cublasLtHeuristic, s.blas, matmul, right, left, residual, result, wishes, 1, uintptr(unsafe.Pointer(&best)), uintptr(unsafe.Pointer(&found)))
	s.gpu.quiet.Unlock()
	if p.err == nil && found == 0 {
		p.err = ErrUnsupported
	}

	p.Workspace = int64(best.workspace)
	p.run = func(at Operands) {
		if g.Bias {
			set(p, cublasLtSetMatmul, matmul, matmulBias, uint64(at.Bias))
		}
		p.call(cublasLtMatmul, s.blas, matmul, uintptr(unsafe.Pointer(&p.scales[0])), uintptr(at.Right), right, uintptr(at.Left), left,
			uintptr(unsafe.Pointer(&p.scales[1])), uintptr(at.Residual), residual, uintptr(at.Result), result,
			uintptr(unsafe.Pointer(&best.algorithm)), uintptr(at.Workspace), uintptr(p.Workspace), s.handle)
	}
	return p.finish()
}

// set gives an attribute of a descriptor a value, whose type must be the one that the header names.
func set[T int32 | uint32 | int64 | uint64](p *Plan, setter *function, descriptor, attribute uintptr, value T) {
	p.call(setter, descriptor, attribute, uintptr(unsafe.Pointer(&value)), unsafe.Sizeof(value))
}
