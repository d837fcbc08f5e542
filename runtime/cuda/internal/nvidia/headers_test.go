package nvidia

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/runtime/cuda/internal/gputest"
)

// TestBindingsMatchHeaders has g++ compare each declaration with NVIDIA's. The headers of cuBLAS and cuDNN
// are in wheels of 400 MB each, so they are checked only if NVIDIA_INCLUDE lists the include folders of the
// wheels nvidia-cublas, nvidia-cudnn-cu13 and nvidia-cuda-cccl.
func TestBindingsMatchHeaders(t *testing.T) {
	gputest.NeedStandIn(t)
	folders := append(filepath.SplitList(os.Getenv("NVIDIA_INCLUDE")), os.Getenv("STANDIN_HEADERS"))
	for _, l := range []*library{&driver, &nvrtc, &cublas, &cudnn} {
		t.Run(l.header, func(t *testing.T) {
			if !slices.ContainsFunc(folders, func(folder string) bool {
				_, err := os.Stat(filepath.Join(folder, l.header))
				return err == nil
			}) {
				t.Skipf("it is in none of %q", folders)
			}
			var source strings.Builder
			fmt.Fprintf(&source, "#include <type_traits>\n#include <%s>\n", l.header)
			for _, f := range l.functions {
				// A name that is a macro stands for a newer symbol than the one it spells.
				fmt.Fprintf(&source, "#ifdef %[1]s\nstatic_assert(std::string_view(SPELL(%[1]s)) == %[1]q);\n#endif\n", f.name)
				fmt.Fprintf(&source, "static_assert(std::is_same_v<decltype(%s), %s(%s)>);\n", f.name, f.result, f.parameters)
			}
			for name, value := range l.constants {
				fmt.Fprintf(&source, "static_assert(%s == %d);\n", name, value)
			}
			check := exec.Command("g++", "-std=c++17", "-fsyntax-only", "-include", "string_view", "-DSPELL(x)=TEXT(x)", "-DTEXT(x)=#x", "-w", "-x", "c++", "-")
			check.Env = append(os.Environ(), "CPATH="+strings.Join(folders, ":"))
			check.Stdin = strings.NewReader(source.String())
			if out, err := check.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}
