package nvidia

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"
)

var (
	nvrtc = library{header: "nvrtc.h", result: "nvrtcResult"}

	nvrtcVersion              = nvrtc.function("nvrtcVersion", "int*, int*")
	nvrtcGetNumSupportedArchs = nvrtc.function("nvrtcGetNumSupportedArchs", "int*")
	nvrtcGetSupportedArchs    = nvrtc.function("nvrtcGetSupportedArchs", "int*")
	nvrtcCreateProgram        = nvrtc.function("nvrtcCreateProgram", "nvrtcProgram*, const char*, const char*, int, const char* const*, const char* const*")
	nvrtcDestroyProgram       = nvrtc.function("nvrtcDestroyProgram", "nvrtcProgram*")
	nvrtcCompileProgram       = nvrtc.function("nvrtcCompileProgram", "nvrtcProgram, int, const char* const*")
	nvrtcGetProgramLogSize    = nvrtc.function("nvrtcGetProgramLogSize", "nvrtcProgram, size_t*")
	nvrtcGetProgramLog        = nvrtc.function("nvrtcGetProgramLog", "nvrtcProgram, char*")
	nvrtcGetCUBINSize         = nvrtc.function("nvrtcGetCUBINSize", "nvrtcProgram, size_t*")
	nvrtcGetCUBIN             = nvrtc.function("nvrtcGetCUBIN", "nvrtcProgram, char*")
	nvrtcGetPTXSize           = nvrtc.function("nvrtcGetPTXSize", "nvrtcProgram, size_t*")
	nvrtcGetPTX               = nvrtc.function("nvrtcGetPTX", "nvrtcProgram, char*")
)

// A compiler is one installed release of NVRTC.
type compiler struct {
	path          string
	release       Release
	architectures []int // ascending
}

// describeCompiler asks the NVRTC that is bound about itself.
func describeCompiler(path string) (*compiler, error) {
	var major, minor, count int32
	if nvrtcVersion.call(uintptr(unsafe.Pointer(&major)), uintptr(unsafe.Pointer(&minor))) == 0 &&
		nvrtcGetNumSupportedArchs.call(uintptr(unsafe.Pointer(&count))) == 0 && count > 0 {
		if list := make([]int32, count); nvrtcGetSupportedArchs.call(uintptr(unsafe.Pointer(&list[0]))) == 0 {
			c := &compiler{path: path, release: Release{int(major), int(minor)}}
			for _, architecture := range list {
				c.architectures = append(c.architectures, int(architecture))
			}
			return c, nil
		}
	}
	return nil, fmt.Errorf("%s does not say what it can compile for", path)
}

// target names what c should make for a GPU: machine code, if it knows an architecture of the same
// generation that is no newer; or else PTX, which the driver then compiles.
func (c *compiler) target(architecture int) (string, error) {
	known, _ := slices.BinarySearch(c.architectures, architecture+1)
	if known == 0 {
		return "", fmt.Errorf("NVRTC %v compiles for nothing older than sm_%d, and the GPU is sm_%d", c.release, c.architectures[0], architecture)
	} else if nearest := c.architectures[known-1]; nearest/10 != architecture/10 {
		return fmt.Sprint(ptxPrefix, nearest), nil
	}
	return fmt.Sprint("sm_", c.architectures[known-1]), nil
}

const ptxPrefix = "compute_"

// openCompiler loads the first NVRTC that makes machine code for the GPU, or else the first that makes
// PTX for it. The driver would refuse the work of a newer major release than its own. With no GPU
// any will do, for it only reports on kernels.
var openCompiler = sync.OnceValues(func() (*compiler, error) {
	g, err := Open()
	if err != nil {
		g = &GPU{Architecture: 80, Release: Release{Major: newestMajor}}
	}
	var chosen *compiler
	err = nvrtc.load(releases("libnvrtc", g.Release.Major), func(path string) error {
		c, err := describeCompiler(path)
		if err != nil {
			return err
		}
		target, err := c.target(g.Architecture)
		if strings.HasPrefix(target, ptxPrefix) {
			chosen, err = cmp.Or(chosen, c), errors.New("it makes only PTX")
		} else if err == nil {
			chosen = c
		}
		return err
	})
	if chosen != nil {
		err = nvrtc.bind(chosen.path)
	}
	if err != nil {
		return nil, fmt.Errorf("NVRTC, CUDA's compiler, cannot be loaded: %w; %s", err, advice("nvidia-cuda-nvrtc", g.newestLibraries()))
	}
	// NVRTC asks for this by its bare name, which finds it in a wheel only if it is already open.
	// If it is missing, the log of a compilation says so.
	_, _ = open(filepath.Join(filepath.Dir(chosen.path), fmt.Sprint("libnvrtc-builtins.so.", chosen.release)))
	return chosen, nil
})

// LoadCompiler loads NVRTC, which Compile would do at first use.
func LoadCompiler() error {
	_, err := openCompiler()
	return err
}

// Compile turns CUDA C++ into a cubin or PTX for an architecture, or takes that from the cache on disk.
func Compile(source string, architecture int, options []string) ([]byte, error) {
	return build(source, architecture, options, false)
}

// Usage is what a kernel takes of a multiprocessor.
type Usage = struct {
	Registers int // for each thread
	Spilled   int // the bytes for each thread that do not fit in them
	Shared    int // the bytes of static shared memory for each block
}

// Usages returns ptxas's report on each kernel of a source. It needs no GPU.
func Usages(source string, architecture int, options []string) (map[string]Usage, error) {
	log, err := build(source, architecture, append(slices.Clip(options), "--ptxas-options=-v"), true)
	usages := map[string]Usage{}
	for _, report := range strings.Split(string(log), "Compiling entry function '")[1:] {
		name, _, _ := strings.Cut(report, "'")
		number := func(pattern *regexp.Regexp) (n int) {
			if match := pattern.FindStringSubmatch(report); match != nil {
				n, _ = strconv.Atoi(match[1])
			}
			return n
		}
		usages[name] = Usage{number(registersUsed), number(bytesSpilled), number(sharedUsed)}
	}
	return usages, err
}

var (
	registersUsed = regexp.MustCompile(`Used (\d+) registers`)
	bytesSpilled  = regexp.MustCompile(`(\d+) bytes spill stores`)
	sharedUsed    = regexp.MustCompile(`(\d+) bytes smem`)
)

// build returns the code, or else the log.
func build(source string, architecture int, options []string, wantLog bool) ([]byte, error) {
	c, err := openCompiler()
	if err != nil {
		return nil, err
	}
	target, err := c.target(architecture)
	if err != nil {
		return nil, err
	}
	size, contents := nvrtcGetCUBINSize, nvrtcGetCUBIN
	if wantLog {
		size, contents = nvrtcGetProgramLogSize, nvrtcGetProgramLog
	} else if strings.HasPrefix(target, ptxPrefix) {
		size, contents = nvrtcGetPTXSize, nvrtcGetPTX // with the zero byte that ends it
	}
	options = append([]string{"--gpu-architecture=" + target}, options...)
	built, err := cached(fmt.Sprintf("%v %q\n%s", c.release, options, source), func() ([]byte, error) { return compile(source, options, size, contents) })
	if err != nil {
		return nil, fmt.Errorf("NVRTC %v cannot compile the kernels for %s: %w", c.release, target, err)
	}
	return built, nil
}

// compile returns the result that the last two functions fetch.
func compile(source string, options []string, size, contents *function) ([]byte, error) {
	program := new(uintptr)
	if result := nvrtcCreateProgram.call(uintptr(unsafe.Pointer(program)),
		uintptr(unsafe.Pointer(cString(source))), uintptr(unsafe.Pointer(cString("kernels.cu"))), 0, 0, 0); result != 0 {
		return nil, fmt.Errorf("%s gives error %d", nvrtcCreateProgram.name, result)
	}
	defer func() { nvrtcDestroyProgram.call(uintptr(unsafe.Pointer(program))) }()
	fetch := func(size, contents *function) []byte {
		var n uint64
		if size.call(*program, uintptr(unsafe.Pointer(&n))) != 0 {
			return nil
		}
		data := make([]byte, n+1)
		if contents.call(*program, uintptr(unsafe.Pointer(&data[0]))) != 0 {
			return nil
		}
		return data[:n]
	}
	texts := make([]*byte, len(options))
	for i, option := range options {
		texts[i] = cString(option)
	}
	if result := nvrtcCompileProgram.call(*program, uintptr(len(texts)), uintptr(unsafe.Pointer(&texts[0]))); result != 0 {
		return nil, fmt.Errorf("error %d: %.2000s", result, strings.TrimRight(string(fetch(nvrtcGetProgramLogSize, nvrtcGetProgramLog)), "\x00\n"))
	}
	built := fetch(size, contents)
	if len(built) == 0 {
		return nil, fmt.Errorf("%s gives nothing", contents.name)
	}
	return built, nil
}
