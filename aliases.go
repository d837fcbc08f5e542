package smelt

import (
	"log/slog"

	"github.com/smelt/smelt/runtime"
)

// These are package runtime's types, so that most programs need only one import.
type (
	Model    = runtime.Model
	Session  = runtime.Session
	Stream   = runtime.Stream
	Port     = runtime.Port
	Dim      = runtime.Dim
	Value    = runtime.Value
	Values   = runtime.Values
	Element  = runtime.Element
	Option   = runtime.Option
	Op       = runtime.Op
	Error    = runtime.Error
	Cores    = runtime.Cores
	Metadata = runtime.Metadata
	Stats    = runtime.Stats
)

// These are package runtime's errors, for errors.Is. See [runtime.ErrInput] and those beside it.
var (
	ErrInput    = runtime.ErrInput
	ErrLimit    = runtime.ErrLimit
	ErrModel    = runtime.ErrModel
	ErrInternal = runtime.ErrInternal
	ErrClosed   = runtime.ErrClosed
	ErrInUse    = runtime.ErrInUse
)

// Tensor returns a tensor over data, which it does not copy. With no shape it is a scalar, not a
// vector. See [runtime.Tensor].
func Tensor[T Element](data []T, shape ...int) *Value { return runtime.Tensor(data, shape...) }

// Raw returns a tensor of any element type over its bytes. See [runtime.Raw].
func Raw(elem string, data []byte, shape ...int) (*Value, error) {
	return runtime.Raw(elem, data, shape...)
}

// Sequence returns a sequence of items.
func Sequence(items ...*Value) *Value { return runtime.Sequence(items...) }

// Optional returns an optional that holds item, or an empty one if that is nil.
func Optional(item *Value) *Value { return runtime.Optional(item) }

// Map returns a map from the elements of one vector to those of another of the same length.
func Map(keys, values *Value) *Value { return runtime.Map(keys, values) }

// Data returns the elements of a tensor of Ts, and does not copy them.
func Data[T Element](v *Value) ([]T, error) { return runtime.Data[T](v) }

// Convert returns a copy of a tensor with another type of elements, such as "float16". See [runtime.Convert].
func Convert(v *Value, elem string) (*Value, error) { return runtime.Convert(v, elem) }

// Target picks what runs the model. See [runtime.Target].
func Target(name string) Option { return runtime.Target(name) }

// Threads sets how many threads work on one run. The default, 0, is GOMAXPROCS. See [runtime.Threads].
func Threads(n int) Option { return runtime.Threads(n) }

// NewCores returns a bound of n threads, for ShareCores.
func NewCores(n int) *Cores { return runtime.NewCores(n) }

// ShareCores keeps a model, and any others that are given c, within a bound. See [runtime.ShareCores].
func ShareCores(c *Cores) Option { return runtime.ShareCores(c) }

// MemoryBudget bounds the memory of all a model's runs together. See [runtime.MemoryBudget].
func MemoryBudget(bytes int64) Option { return runtime.MemoryBudget(bytes) }

// Name names the model in logs and CPU profiles.
func Name(name string) Option { return runtime.Name(name) }

// Logger is told of recompiles and of slow paths. See [runtime.Logger].
func Logger(l *slog.Logger) Option { return runtime.Logger(l) }

// Precision is "float32", the default, or "bfloat16", which lets products round their operands where that is quicker.
func Precision(name string) Option { return runtime.Precision(name) }

// MemoryLimit sets how many bytes one run may need, weights aside. The default is 8 GiB.
func MemoryLimit(bytes int64) Option { return runtime.MemoryLimit(bytes) }

// CheckWeights makes loading an artifact read all its weights, and compare their checksum.
func CheckWeights() Option { return runtime.CheckWeights() }

// CopyWeights makes Open read a model's files in place of mapping them. See [runtime.CopyWeights].
func CopyWeights() Option { return runtime.CopyWeights() }

// CustomOp adds an op that a Go function computes, or replaces the one of its name.
func CustomOp(op Op) Option { return runtime.CustomOp(op) }
