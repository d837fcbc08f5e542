package nvidia

import (
	"cmp"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// pathVariable lists the only folders to look in, if it is set. The driver may still be the system's.
const pathVariable = "SMELT_CUDA_PATH"

func listedPlaces(file string) (paths []string) {
	for _, folder := range filepath.SplitList(os.Getenv(pathVariable)) {
		paths = append(paths, filepath.Join(folder, file))
	}
	return paths
}

// places gives where each of some files may be: on the system's path, in a CUDA toolkit, in conda's
// environment, or in one of NVIDIA's wheels for the Python in use.
func places(files ...string) iter.Seq[string] {
	return func(yield func(string) bool) {
		try := func(where func(file string) []string) bool {
			return slices.ContainsFunc(files, func(file string) bool {
				return slices.ContainsFunc(where(file), func(path string) bool { return !yield(path) })
			})
		}
		if os.Getenv(pathVariable) != "" {
			try(listedPlaces)
		} else if !try(installedPlaces) {
			// This starts a process, and so comes last.
			folders := pythonPath()
			try(func(file string) []string { return inWheels(folders, file) })
		}
	}
}

func installedPlaces(file string) []string {
	paths := []string{file, filepath.Join(cmp.Or(os.Getenv("CUDA_HOME"), "/usr/local/cuda"), "lib64", file)}
	if conda := os.Getenv("CONDA_PREFIX"); conda != "" {
		paths = append(paths, filepath.Join(conda, "lib", file))
	}
	return paths
}

// pythonPath asks python3 where it imports from. Its own path does not tell, if it is a shim of
// pyenv's or the like.
func pythonPath() []string {
	out, _ := exec.Command("python3", "-c", `import sys; print(*sys.path, sep="\n")`).Output()
	// The working directory is among them, and no place to load code from.
	return slices.DeleteFunc(strings.Split(string(out), "\n"), func(folder string) bool { return !filepath.IsAbs(folder) })
}

func inWheels(folders []string, file string) (paths []string) {
	for _, folder := range folders {
		packages, _ := os.ReadDir(filepath.Join(folder, "nvidia"))
		for _, p := range packages {
			paths = append(paths, filepath.Join(folder, "nvidia", p.Name(), "lib", file))
		}
	}
	return paths
}

// releases gives the places of a library for each major release up to newest, the newest first.
func releases(name string, newest int) iter.Seq[string] {
	var files []string
	for major := newest; major >= oldestMajor; major-- {
		files = append(files, fmt.Sprintf("%s.so.%d", name, major))
	}
	return places(files...)
}

// advice says how to come by a library, of a major release of CUDA. Only for CUDA 12 do the names of
// most wheels say which that is.
func advice(wheel string, major int) string {
	if major == 12 {
		wheel += "-cu12"
	} else {
		wheel = fmt.Sprintf("'%s==%d.*'", wheel, major)
	}
	return fmt.Sprintf("install the CUDA %d toolkit, or run pip install %s, or list the folders of the libraries in %s", major, wheel, pathVariable)
}
