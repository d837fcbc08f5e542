package gosource

import (
	"encoding/gob"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/testing/kerneltest"
)

// goCommand runs the go command in dir, with no network. Leading arguments may set variables.
// GOFLAGS carries over, since other flags would have Go build its library again.
func goCommand(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("go")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off", "CGO_ENABLED=0")
	for ; strings.Contains(args[0], "="); args = args[1:] {
		cmd.Env = append(cmd.Env, args[0])
	}
	cmd.Args = append(cmd.Args, args...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("go %v: %v\n%s", args, err, out)
	}
	return string(out)
}

// module writes files to the root of a new module.
func module(t *testing.T, files []File) string {
	t.Helper()
	dir := t.TempDir()
	if err := Write(dir, append(files, File{"go.mod", [][]byte{[]byte("module example\n\ngo 1.26\n")}})); err != nil {
		t.Fatal(err)
	}
	return dir
}

// kernelServer runs the launches that it is sent, on the Go function or on the assembly.
const kernelServer = `
func main() {
	in, out := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	for {
		var l struct {
			Kernel, Tasks, Scratch, Site, Index int64
			Assembly bool
			Params []int64
			Buffers [][]byte
		}
		if in.Decode(&l) != nil {
			return
		}
		args := abiArgs{Params: l.Params, Scratch: int(l.Scratch)}
		for _, b := range l.Buffers {
			args.Buffers, args.Lengths = append(args.Buffers, unsafe.Pointer(unsafe.SliceData(b))), append(args.Lengths, len(b))
		}
		c := call{Buffers: unsafe.SliceData(args.Buffers), Params: unsafe.SliceData(l.Params), Args: &args, Last: l.Tasks}
		if c.Scratch = unsafe.Pointer(&memoryAligned(args.Scratch + 1)[0]); l.Tasks > 0 {
			choose(l.Assembly, kernels, functions)[l.Kernel](&c)
		}
		l.Site, l.Index = c.Fault.Site, c.Fault.Index
		out.Encode(&l)
	}
}
`

var randomKernels = flag.Int("kernels", 20, "how many random kernels to try")

func TestKernels(t *testing.T) { checkKernels(t, runtime.GOARCH) }

func TestKernelsOnArm(t *testing.T) {
	skipUnlessCross(t)
	checkKernels(t, "arm64", "qemu-aarch64")
}

// skipUnlessCross skips a test that takes minutes the first time, while Go builds its library for
// other machines.
func skipUnlessCross(t *testing.T) {
	if os.Getenv("SMELT_CROSS") == "" {
		t.Skip("set SMELT_CROSS=1 to run it; it needs Linux, Node and qemu-user")
	}
}

func checkKernels(t *testing.T, arch string, emulator ...string) {
	cases := kerneltest.Cases()
	for seed := range *randomKernels {
		cases = append(cases, kerneltest.Random(seed))
	}
	e := newEmitter(&plan.Program{Kernels: each(cases, func(c kerneltest.Case) *kernel.Kernel { return c.Kernel })}, Options{Package: "main"})
	var table, functions strings.Builder
	for i, k := range e.Kernels {
		fmt.Fprintf(&table, "kernel%d,\n", i)
		functions.WriteString("\n" + printKernel(fmt.Sprint("kernel", i), k, k.Buffers))
	}
	e.generated("kernels.go", "", "var kernels = functions\nvar functions = [...]func(*call){\n"+table.String()+"}\n"+functions.String())
	e.assemblyFiles()
	e.goFile("main.go", "", "", &declaration{text: kernelServer, imports: each([]string{"encoding/gob", "os", "unsafe"}, quote)})
	if e.supportFiles(e.support.need(e.code.String() + kernelServer)); e.err != nil {
		t.Fatal(e.err)
	}
	dir := module(t, e.files)
	goCommand(t, dir, "GOARCH="+arch, "vet")
	goCommand(t, dir, "GOARCH="+arch, "build", "-o", "server.exe")

	command := append(emulator, filepath.Join(dir, "server.exe"))
	server := exec.Command(command[0], command[1:]...)
	server.Stderr = os.Stderr
	stdin, _ := server.StdinPipe()
	stdout, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	defer server.Wait()
	defer stdin.Close()
	to, from := gob.NewEncoder(stdin), gob.NewDecoder(stdout)
	type message struct {
		Kernel, Tasks, Scratch, Site, Index int64
		Assembly                            bool
		Params                              []int64
		Buffers                             [][]byte
	}
	for i, c := range cases {
		for _, assembly := range []bool{false, true} {
			err := c.Check(func(l kerneltest.Launch) (kernel.Fault, error) {
				buffers := each(l.Buffers, func(b kerneltest.Buffer) []byte { return b.Data })
				var reply message
				to.Encode(message{Kernel: int64(i), Tasks: int64(l.Tasks), Scratch: int64(l.Scratch), Assembly: assembly, Params: l.Params, Buffers: buffers})
				if err := from.Decode(&reply); err != nil {
					t.Fatalf("%s ends the program: %v", c.Name, err)
				}
				for i, b := range reply.Buffers {
					copy(buffers[i], b)
				}
				return kernel.Fault{Site: reply.Site, Index: reply.Index}, nil
			})
			if err != nil {
				t.Errorf("%s, assembly %v: %v\n%s", c.Name, assembly, err, printKernel("kernel", c.Kernel, c.Kernel.Buffers))
			}
		}
	}
}
