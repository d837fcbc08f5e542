package onnxpb

import (
	"fmt"
	"os"
	"path/filepath"
)

// Locate finds a file of external data. A link may not lead out of the model's folder, except to
// the folder that the model itself is a link into, as in a Hugging Face cache.
func Locate(model, location string) (string, error) {
	file, err := filepath.EvalSymlinks(filepath.Join(filepath.Dir(model), filepath.FromSlash(location)))
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", file)
	}
	folder, _ := filepath.EvalSymlinks(filepath.Dir(model))
	target, _ := filepath.EvalSymlinks(model)
	for _, allowed := range []string{folder, filepath.Dir(target)} {
		if inside, err := filepath.Rel(allowed, file); err == nil && filepath.IsLocal(inside) {
			return file, nil
		}
	}
	return "", fmt.Errorf("it is a link to %s, which is outside the model's folder", file)
}
