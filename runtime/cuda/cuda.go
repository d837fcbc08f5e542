// Package cuda adds the target "cuda", which runs a model on an NVIDIA GPU, to a program that
// imports it:
//
//	import _ "github.com/smelt/smelt/runtime/cuda"
//
// It needs no cgo. The driver, NVRTC, cuBLAS and cuDNN are loaded at first use, on Linux, and so
// the program is linked dynamically. docs/gpu.md says where they are looked for.
//
// Inputs and outputs are copied at each run, unless they are on the device: see Upload and KeepOutputs.
package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/smelt/smelt/internal/model/device"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/memory"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/runtime"
	"github.com/smelt/smelt/runtime/cuda/internal/nvidia"
)

func init() {
	device.LoadCUDA, device.Usages, settings.GPULibraries = loadProgram, nvidia.Usages, installed{}
	device.Download = func(v *value.Value) (*value.Value, error) {
		onHost, err := Download((*runtime.Value)(value.Hide(v)))
		if err != nil {
			return nil, err
		}
		return reveal(onHost)
	}
}

// TF32 lets cuBLAS and cuDNN round the factors of large float32 products to 10 bits of fraction, so
// that tensor cores can multiply them.
func TF32() runtime.Option { return func(s *settings.Settings) { s.TF32 = true } }

// RoundFactors rounds what a matmul multiplies by weights of float16 or bfloat16 to their type, as other
// runtimes do. That halves the work of the tensor cores, and lets cuBLAS take the product.
func RoundFactors() runtime.Option { return func(s *settings.Settings) { s.RoundFactors = true } }

// KeepOutputs leaves the named outputs on the device, from where they can be the inputs of a later
// run of any model on this target. One that the host computed stays on the host.
func KeepOutputs(names ...string) runtime.Option {
	return func(s *settings.Settings) { s.KeepOutputs = append(s.KeepOutputs, names...) }
}

// Upload returns a copy of a tensor on the device, or v if it is there.
func Upload(v *runtime.Value) (*runtime.Value, error) {
	from, err := reveal(v)
	switch {
	case err != nil || from.Where == value.OnDevice:
		return v, err
	case from.Kind != value.Tensor || from.Elem == dtype.String:
		return nil, fmt.Errorf("a %v cannot be on the device", v)
	}
	to := &value.Value{Elem: from.Elem, Shape: slices.Clone(from.Shape), Where: value.OnDevice}
	err = transfer(func(gpu *nvidia.GPU, s *nvidia.Stream) (err error) {
		to.Device.Bytes = int64(len(from.Data))
		if to.Device.Block, err = allocate(gpu, to.Device.Bytes); err != nil {
			return err
		}
		return s.Upload(at(to.Device), from.Data)
	})
	if err != nil {
		Free((*runtime.Value)(value.Hide(to)))
		return nil, err
	}
	return (*runtime.Value)(value.Hide(to)), nil
}

// Download returns a copy of a tensor on the host, or v if it is there.
func Download(v *runtime.Value) (*runtime.Value, error) {
	from, err := reveal(v)
	if err != nil || from.Where != value.OnDevice {
		return v, err
	}
	// A stream's cache has room to spare, which comes along past the length of Data.
	to := &value.Value{Elem: from.Elem, Shape: slices.Clone(from.Shape), Data: memory.Aligned(int(from.Device.Bytes))}
	if err := transfer(func(_ *nvidia.GPU, s *nvidia.Stream) error { return s.Download(to.Data, at(from.Device)) }); err != nil {
		return nil, err
	}
	to.Data = to.Data[:to.Len()*to.Elem.Size()]
	return (*runtime.Value)(value.Hide(to)), nil
}

// Free releases a tensor's memory on the device now, and not when the collector next runs, which
// does not know how much that is. No run may be using v.
func Free(v *runtime.Value) {
	if v == nil {
		return
	}
	if block := (*value.Opaque)(v).Reveal().Device.Block; block != nil {
		block.Free()
	}
}

func reveal(v *runtime.Value) (*value.Value, error) {
	if v == nil {
		return nil, errors.New("there is no value to copy")
	}
	inner := (*value.Opaque)(v).Reveal()
	if err := inner.Check(); err != nil {
		return nil, fmt.Errorf("the value %w", err)
	}
	return inner, nil
}

// transfers is the stream of the copies that belong to no session.
var transfers struct {
	sync.Mutex
	stream *nvidia.Stream
}

// transfer waits for the copies that do makes.
func transfer(do func(*nvidia.GPU, *nvidia.Stream) error) error {
	gpu, err := nvidia.Open()
	if err != nil {
		return err
	}
	transfers.Lock()
	defer transfers.Unlock()
	if transfers.stream == nil {
		if transfers.stream, err = gpu.NewStream(); err != nil {
			return err
		}
	}
	return cmp.Or(do(gpu, transfers.stream), transfers.stream.Wait())
}
