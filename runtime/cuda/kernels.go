package cuda

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/smelt/smelt/codegen/cudasrc"
	"github.com/smelt/smelt/runtime/cuda/internal/nvidia"
)

// kernels are the functions of a program, for all its sessions. Most variants never run, and a routine
// takes NVRTC as long as dozens of other kernels, so a function is compiled when it is first needed.
type kernels struct {
	gpu       *nvidia.GPU
	functions []*cudasrc.Function
	handles   []atomic.Uintptr // by form, and 0 until it is loaded

	loading sync.Mutex
	modules []*nvidia.Module
}

// A form is a function, and how it is compiled.
type form struct {
	function       int
	ordinary, live bool // as cudasrc.Shape and Function.Live mean them
}

func newKernels(gpu *nvidia.GPU, functions []*cudasrc.Function) *kernels {
	return &kernels{gpu: gpu, functions: functions, handles: make([]atomic.Uintptr, 4*len(functions))}
}

func (k *kernels) slot(f form) *atomic.Uintptr {
	i := 4 * f.function
	if f.ordinary {
		i++
	}
	if f.live {
		i += 2
	}
	return &k.handles[i]
}

// handle is 0 unless f has been loaded.
func (k *kernels) handle(f form) nvidia.Kernel { return nvidia.Kernel(k.slot(f).Load()) }

// A unit is the forms that are compiled together.
type unit struct {
	forms     []form
	functions []*cudasrc.Function
	image     []byte
	err       error
}

// load compiles and loads those of some forms that are not there yet.
func (k *kernels) load(forms []form) error {
	k.loading.Lock()
	defer k.loading.Unlock()
	units := k.units(forms)
	var compiling sync.WaitGroup
	turns := make(chan struct{}, runtime.GOMAXPROCS(0))
	for _, u := range units {
		turns <- struct{}{}
		compiling.Go(func() {
			u.image, u.err = nvidia.Compile(cudasrc.Module(u.functions), k.gpu.Architecture, cudasrc.Options(u.forms[0].ordinary))
			<-turns
		})
	}
	compiling.Wait()
	for _, u := range units {
		if u.err != nil {
			return u.err
		}
		module, err := k.gpu.Load(u.image)
		if err != nil {
			return err
		}
		k.modules = append(k.modules, module)
		for i, f := range u.functions {
			handle, err := module.Kernel(f.Name)
			if err != nil {
				return err
			}
			k.slot(u.forms[i]).Store(uintptr(handle))
		}
	}
	return nil
}

// units gives each missing routine a unit of its own, so that they compile in parallel, and the rest one for
// each set of options.
func (k *kernels) units(forms []form) (units []*unit) {
	plain, taken := map[bool]*unit{}, map[form]bool{}
	for _, f := range slices.SortedStableFunc(slices.Values(forms), func(a, b form) int { return cmp.Compare(a.function, b.function) }) {
		if k.handle(f) != 0 || taken[f] {
			continue
		}
		function, u := k.functions[f.function], plain[f.ordinary]
		if u == nil || function.Routine != nil {
			u = &unit{}
			units = append(units, u)
		}
		if function.Routine == nil {
			plain[f.ordinary] = u
		}
		if f.live {
			function = function.Live()
		}
		u.forms, u.functions, taken[f] = append(u.forms, f), append(u.functions, function), true
	}
	return units
}

func (k *kernels) close() {
	for _, m := range k.modules {
		m.Close()
	}
	k.modules = nil
}
