package repository

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/testing/onnxtext"
	"github.com/smelt/smelt/serve/internal/metrics"
)

// constant is a model that gives n.
func constant(n int) *onnxpb.Model {
	return onnxtext.Model(fmt.Sprintf("g() => (y) <uint8[1] w = {%d}> { y = Identity(w) }", n))
}

// A site is a folder, and a repository on it that polls only when it is told to.
type site struct {
	*testing.T
	*watcher
	root   string
	writes int
}

func newSite(t *testing.T) *site { return &site{T: t, root: t.TempDir()} }

func (s *site) path(name string) string { return filepath.Join(s.root, name) }

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// write overwrites a file in place, with a time of its own however coarse the clock is.
func (s *site) write(name string, data []byte) {
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o777))
	s.must(os.WriteFile(s.path(name), data, 0o666))
	s.writes++
	s.must(os.Chtimes(s.path(name), time.Time{}, time.Unix(int64(s.writes), 0)))
}

func (s *site) open(name string, paths ...string) error {
	c := Config{Name: name, MaxBatch: 8, MaxQueue: 8, Log: slog.New(slog.DiscardHandler), Metrics: metrics.New()}
	for _, path := range paths {
		c.Paths = append(c.Paths, s.path(path))
	}
	s.watcher = newWatcher(c)
	s.Cleanup(s.Close)
	return s.start(s.Context())
}

func (s *site) result(m *Model) byte {
	out, err := m.Run(s.Context(), nil)
	s.must(err)
	return out["y"].Data[0]
}

// expect polls, and then wants each version as NAME/VERSION=RESULT, with a ! if its last load failed.
func (s *site) expect(polls int, want string) {
	s.Helper()
	for range polls {
		s.poll(s.Context())
	}
	var got []string
	for _, e := range s.Index() {
		text := e.Name() + "/" + e.Version()
		if e.Model != nil {
			text += fmt.Sprint("=", s.result(e.Model))
		}
		if e.Failure != nil {
			text += "!"
		}
		got = append(got, text)
	}
	if strings.Join(got, " ") != want {
		s.Errorf("the models are %q, not %s", got, want)
	}
}

func TestLayouts(t *testing.T) {
	s := newSite(t)
	for i, name := range []string{"all/a/model.onnx", "all/b/2/model.onnx", "all/b/10/model.onnx", "all/c/model.onnx", "all/7/model.onnx",
		"all/loose.onnx", "all/.staging/model.onnx", "all/a/old/model.onnx", "other/model.onnx", "net.v2.onnx"} {
		s.write(name, constant(i).Encode())
	}
	s.write("all/a/config.pbtxt", []byte("left alone"))
	s.write("all/broken/model.onnx", []byte("<html>"))
	s.must(smelt.Build(s.path("net.v2.onnx"), s.path("all/c/model.smelt")))
	s.must(os.Symlink(s.path("other"), s.path("all/link")))
	s.must(os.Symlink(s.path("nowhere"), s.path("all/dangling")))
	for _, c := range []struct{ name, paths, want, err string }{
		{paths: "all", want: "7/1=4 a/1=0 b/2=1 b/10=2 broken/1! c/1=9 link/1=8"},
		{paths: "all/a all/b net.v2.onnx", want: "a/1=0 b/2=1 b/10=2 net.v2/1=9"},
		{paths: "all/b/2/model.onnx other/model.onnx", want: "b/2=1 other/1=8"},
		{name: "mine", paths: "all/b", want: "mine/2=1 mine/10=2"},
		{name: "mine", paths: "other", want: "mine/1=8"},
		{name: "mine", paths: "other net.v2.onnx", err: `are both version 1 of the model "mine"`},
		{paths: "all/broken", err: `the model "broken": model.onnx: `},
		{paths: "missing", err: "missing"},
	} {
		if err := s.open(c.name, strings.Fields(c.paths)...); (err == nil) != (c.err == "") || !strings.Contains(fmt.Sprint(err), c.err) {
			t.Errorf("%s gives the error %v", c.paths, err)
		} else if err == nil {
			s.expect(2, c.want)
		}
	}
}

func TestChangesAreFollowed(t *testing.T) {
	s := newSite(t)
	s.must(s.open("", "."))
	s.write("m/1/model.onnx", constant(1).Encode())
	s.expect(1, "") // it may still be growing
	s.expect(1, "m/1=1")

	old, err := s.Acquire("m", "")
	s.must(err)
	s.write("m/1/model.onnx", constant(2).Encode())
	s.expect(2, "m/1=2")
	if s.result(old) != 1 {
		t.Error("a request under way has lost its model")
	}
	old.Release()

	s.write("m/1/model.onnx", constant(3).Encode()[:9])
	s.expect(2, "m/1=2!")

	s.write("m/2/model.onnx", nil)
	s.must(os.RemoveAll(s.path("m/1")))
	s.expect(3, "m/1=2! m/2!")
	if m, err := s.Acquire("m", ""); err != nil || m.Version != "1" {
		t.Fatalf("a broken version hides the one before it: %v", err)
	} else {
		m.Release()
	}
	s.write("m/2/model.onnx", constant(4).Encode())
	s.expect(2, "m/2=4")

	s.must(os.Rename(s.root, s.root+".away"))
	s.expect(3, "m/2=4")
	s.must(os.Rename(s.root+".away", s.root))
	s.must(os.RemoveAll(s.path("m")))
	s.expect(1, "m/2=4")
	s.expect(1, "")
}

func TestExternalDataIsWatchedAndStaysInItsFolder(t *testing.T) {
	s, m := newSite(t), constant(0)
	w := m.Graph.Initializers[0]
	w.Raw, w.External = nil, &onnxpb.External{Location: "weights", Length: 1}
	s.write("m/model.onnx", m.Encode())
	s.write("m/weights", []byte{1})
	s.must(s.open("", "m"))
	s.write("m/weights", []byte{2})
	s.expect(1, "m/1=1")
	s.expect(1, "m/1=2")
	s.write("secret", []byte{3})
	s.must(os.Remove(s.path("m/weights")))
	s.must(os.Symlink(s.path("secret"), s.path("m/weights")))
	s.expect(2, "m/1=2!")
}
