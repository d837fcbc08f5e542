package gosource

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func emitted(name, text string) File {
	return File{name, [][]byte{[]byte(generatedHeader), []byte(text)}}
}

func contents(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	all := map[string]string{}
	for _, entry := range entries {
		text, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		all[entry.Name()] = strings.TrimPrefix(string(text), generatedHeader)
	}
	return all
}

func TestWriteReplacesOnlyItsOwnFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "folder")
	if err := Write(dir, []File{emitted("a.go", "old"), emitted("stale.weights", "old")}); err != nil {
		t.Fatal(err)
	}
	os.WriteFile(filepath.Join(dir, "mine.go"), []byte("mine"), 0o666)
	if err := Write(dir, []File{emitted("a.go", "new")}); err != nil {
		t.Fatal(err)
	}
	want := map[string]string{"a.go": "new", "mine.go": "mine"}
	if got := contents(t, dir); !maps.Equal(got, want) {
		t.Errorf("the folder holds %v, want %v", got, want)
	}
	for _, bad := range []string{"mine.go", "no/such/folder"} {
		if err := Write(dir, []File{emitted("a.go", "newer"), emitted(bad, "")}); err == nil || !strings.Contains(filepath.ToSlash(err.Error()), bad) {
			t.Errorf("writing %s gives %v", bad, err)
		}
		if got := contents(t, dir); !maps.Equal(got, want) {
			t.Errorf("after %s the folder holds %v, want %v", bad, got, want)
		}
	}
}
