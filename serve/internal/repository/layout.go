package repository

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// An id names one version of a model. A model that has no folder of versions is version 1.
type id struct {
	name    string
	version uint64
}

func (a id) compare(b id) int {
	return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.version, b.version))
}

type location struct {
	id
	file string
}

// modelFiles are the names that a model has in its folder. The first that is there counts.
var modelFiles = []string{"model.smelt", "model.onnx"}

// find lists the models at a path. name, unless it is empty, is for a path that is one model.
func find(path, name string) ([]location, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		id := idOfFile(absolute)
		id.name = cmp.Or(name, id.name)
		return []location{{id, absolute}}, nil
	}
	folders, err := subfolders(absolute)
	if err != nil {
		return nil, err
	}
	own := versions(absolute, cmp.Or(name, filepath.Base(absolute)))
	if modelIn(absolute) != "" {
		return own, nil
	}
	var found []location
	for _, folder := range folders {
		found = append(found, versions(filepath.Join(absolute, folder), folder)...)
	}
	if len(found) == len(own) { // every folder with a model has a number for a name, and so is a version
		return own, nil
	}
	return found, nil
}

// idOfFile names a file by its stem. NAME/model.onnx and NAME/VERSION/model.onnx go by their folders.
func idOfFile(file string) id {
	base, folder := filepath.Base(file), filepath.Dir(file)
	if !slices.Contains(modelFiles, base) {
		return id{strings.TrimSuffix(base, filepath.Ext(base)), 1}
	}
	if version, ok := parseVersion(filepath.Base(folder)); ok {
		return id{filepath.Base(filepath.Dir(folder)), version}
	}
	return id{filepath.Base(folder), 1}
}

// versions lists those of the model that has the given folder.
func versions(folder, name string) (found []location) {
	folders, _ := subfolders(folder) // what cannot be read, like lost+found, holds no model
	for _, sub := range folders {
		if version, ok := parseVersion(sub); ok {
			if file := modelIn(filepath.Join(folder, sub)); file != "" {
				found = append(found, location{id{name, version}, file})
			}
		}
	}
	if file := modelIn(folder); file != "" && found == nil {
		return []location{{id{name, 1}, file}}
	}
	return found
}

// subfolders follows links. It leaves out hidden folders, in which Kubernetes and rsync stage files.
func subfolders(folder string) (names []string, err error) {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		info, err := os.Stat(filepath.Join(folder, entry.Name()))
		if err == nil && info.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func modelIn(folder string) string {
	for _, name := range modelFiles {
		file := filepath.Join(folder, name)
		if info, err := os.Stat(file); err == nil && !info.IsDir() {
			return file
		}
	}
	return ""
}

func parseVersion(text string) (uint64, bool) {
	version, err := strconv.ParseUint(text, 10, 64)
	return version, err == nil
}

// findAll returns the file of each model at the paths. After an error it may lack some.
func findAll(paths []string, name string) (files map[id]string, first error) {
	files = map[id]string{}
	for _, path := range paths {
		found, err := find(path, name)
		for _, l := range found {
			switch other, taken := files[l.id]; {
			case !utf8.ValidString(l.name):
				err = fmt.Errorf("the name of the model %q is not UTF-8", l.file)
			case taken && other != l.file:
				err = fmt.Errorf("%s and %s are both version %d of the model %q", other, l.file, l.version, l.name)
			default:
				files[l.id] = l.file
			}
		}
		first = cmp.Or(first, err)
	}
	return files, first
}
