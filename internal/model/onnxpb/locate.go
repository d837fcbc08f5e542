package onnxpb

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
)

// Locate finds a file of external data. A link may not lead out of the model's folder, except to
// the folder that the model itself is a link into, as in a Hugging Face cache.
func Locate(model, location string) (string, error) {
	link := filepath.Join(filepath.Dir(model), filepath.FromSlash(location))
	file, err := filepath.EvalSymlinks(link)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", file)
	}
	folder, errFolder := filepath.EvalSymlinks(filepath.Dir(model))
	target, errTarget := filepath.EvalSymlinks(model)
	if err := cmp.Or(errFolder, errTarget); err != nil {
		return "", err
	}
	if isBelow(folder, file) {
		return file, nil
	}
	if home := listedAs(model, target); home != "" && isBelow(filepath.Dir(home), listedAs(link, file)) {
		return file, nil
	}
	return "", fmt.Errorf("it is a link to %s, which is outside the model's folder", file)
}

func isBelow(folder, file string) bool {
	inside, err := filepath.Rel(folder, file)
	return err == nil && filepath.IsLocal(inside)
}

// listedAs returns file, to which path leads, unless it is in the store that all the repositories of
// a Hugging Face cache share. Then it is the link by which a repository claims it, or "" if none does:
//
//	CACHE/REPOSITORY/snapshots/REVISION/NAME -> CACHE/REPOSITORY/blobs/TAG -> CACHE/blobs/XX/HASH
func listedAs(path, file string) string {
	store := filepath.Dir(filepath.Dir(file))
	if marker, err := os.Lstat(filepath.Join(store, ".huggingface-shared-blobs")); err != nil || !marker.Mode().IsRegular() {
		return file
	}
	const mostLinks = 255
	for range mostLinks {
		folder, name := filepath.Split(path)
		folder, errFolder := filepath.EvalSymlinks(folder)
		next, errNext := os.Readlink(filepath.Join(folder, name))
		if errFolder != nil || errNext != nil {
			break
		}
		if filepath.Base(folder) == "blobs" && filepath.Join(folder, "..", "..", "blobs") == store {
			return filepath.Join(folder, name)
		}
		if path = next; !filepath.IsAbs(next) {
			path = folder + string(filepath.Separator) + next // not cleaned, since it may have links before a ".."
		}
	}
	return ""
}
