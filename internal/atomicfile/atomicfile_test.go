//go:build linux || darwin

package atomicfile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func holds(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func mode(t *testing.T, path string) fs.FileMode {
	t.Helper()
	info, err := os.Lstat(path)
	must(t, err)
	return info.Mode()
}

func TestLinksAndModesStay(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.MkdirAll("a/b", 0o777), os.WriteFile("a/old", nil, 0o600), os.Chmod("a/old", 0o762),
		os.Symlink("a/b", "short"), os.Symlink("../old", "a/b/link"), os.Symlink("short/../new", "dangling"), os.Symlink("circle", "circle"))
	must(t, WriteBytes("short/link", []byte("one")), WriteBytes("dangling", []byte("two")), WriteBytes(strings.Repeat("n", 255), nil))
	holds(t, "a/old", "one")
	holds(t, "a/new", "two")
	if mode(t, "a/b/link").Type() != fs.ModeSymlink || mode(t, "dangling").Type() != fs.ModeSymlink || mode(t, "a/old") != 0o762 {
		t.Errorf("the modes are now %v, %v and %v", mode(t, "a/b/link"), mode(t, "dangling"), mode(t, "a/old"))
	}
	if err := WriteBytes("circle", nil); err == nil {
		t.Error("a circle of links was written to")
	}
}

func TestAPipeIsWrittenTo(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, syscall.Mkfifo("pipe", 0o600))
	written := make(chan error)
	go func() { written <- WriteBytes("pipe", []byte("through")) }()
	holds(t, "pipe", "through")
	if must(t, <-written); mode(t, "pipe").Type() != fs.ModeNamedPipe {
		t.Errorf("the pipe is now %v", mode(t, "pipe"))
	}
}

func TestAnUnfinishedFileLeavesNoTrace(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Cleanup(func() { pending.abandoned = false })
	must(t, os.WriteFile("f", []byte("old"), 0o666))
	untouched := func() {
		holds(t, "f", "old")
		if entries, _ := os.ReadDir("."); len(entries) != 1 {
			t.Errorf("the folder holds %v", entries)
		}
	}
	if err := Write("f", func(io.Writer) error { return io.ErrShortWrite }); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("a failed write gives %v", err)
	}
	untouched()
	if err := Write("f", func(io.Writer) error { Abandon(); untouched(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("an abandoned write gives %v", err)
	}
	untouched()
}
