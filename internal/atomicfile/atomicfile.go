// Package atomicfile writes files that are whole or not there: under a temporary name, synced, and
// then renamed.
//
// The new file has the mode and, as far as the user may give it, the owner of the one that it
// replaces. A symbolic link stays, and the file that it leads to is replaced. What is no regular
// file, such as a pipe or a device, is written to as it is.
package atomicfile

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// Write replaces the file at path with what fill writes.
func Write(path string, fill func(io.Writer) error) error {
	staged, err := Stage(path, fill)
	if err != nil {
		return err
	}
	return Commit(staged)
}

// WriteBytes replaces the file at path with data.
func WriteBytes(path string, data []byte) error {
	return Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Staged is a file that is written in full, but is yet to take its place.
type Staged struct {
	path, target string
	temporary    string // none if the path was written to as it is
}

// pending has the temporary files of the process.
var pending struct {
	sync.Mutex
	names     map[string]bool
	abandoned bool
}

// Stage is the first half of Write, for files that are to be replaced together. Commit or Discard
// must follow.
func Stage(path string, fill func(io.Writer) error) (*Staged, error) {
	s := &Staged{path: path}
	if err := s.write(fill); err != nil {
		s.Discard()
		return nil, s.failure(err)
	}
	return s, nil
}

func (s *Staged) write(fill func(io.Writer) error) error {
	old, err := os.Stat(s.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case old.IsDir():
		return errors.New("it is a directory")
	case isStdout(old): // its opener chose whether to append, and may read it back
		return buffered(os.Stdout, fill)
	case !old.Mode().IsRegular():
		file, err := os.OpenFile(s.path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(buffered(file, fill), file.Close())
	}
	if s.target, err = followLinks(s.path); err != nil {
		return err
	}
	file, err := s.create(old)
	if err != nil {
		return err
	}
	if err = buffered(file, fill); err == nil {
		err = file.Sync() // or a crash could leave the new name on an empty file
	}
	return cmp.Or(err, file.Close())
}

func isStdout(file fs.FileInfo) bool {
	stdout, err := os.Stdout.Stat()
	return err == nil && os.SameFile(file, stdout)
}

func buffered(w io.Writer, fill func(io.Writer) error) error {
	buffer := bufio.NewWriter(w)
	if err := fill(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}

// followLinks returns where path leads, whether a file is there or not. It cleans no path, since
// ".." after a link is not the folder that it seems to be.
func followLinks(path string) (string, error) {
	const mostLinks = 255
	for range mostLinks {
		link, err := os.Readlink(path)
		if err != nil {
			return path, nil
		}
		if folder, _ := filepath.Split(path); !filepath.IsAbs(link) {
			link = folder + link
		}
		path = link
	}
	return "", errors.New("its links lead in a circle")
}

// create makes the temporary file, like the old one if there is one.
func (s *Staged) create(old fs.FileInfo) (*os.File, error) {
	pending.Lock()
	defer pending.Unlock()
	if pending.abandoned {
		return nil, context.Canceled
	}
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = old.Mode().Perm()
	}
	folder, _ := filepath.Split(s.target)
	name := folder + ".smelt-" + rand.Text()[:8] + ".tmp" // short, and ignored by the go command
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, err
	}
	if pending.names == nil {
		pending.names = map[string]bool{}
	}
	s.temporary, pending.names[name] = name, true
	if old != nil { // some file systems have neither, and the umask can only have made the mode stricter
		keepOwner(file, old)
		file.Chmod(mode)
	}
	return file, nil
}

// failure names the path that was asked for, and not the temporary one.
func (s *Staged) failure(err error) error {
	if cause, ok := err.(*fs.PathError); ok {
		err = cause.Err
	} else if cause, ok := err.(*os.LinkError); ok {
		err = cause.Err
	}
	return fmt.Errorf("cannot write %s: %w", s.path, err)
}

// Commit gives files their places. Abandon comes before all of them or after.
func Commit(files ...*Staged) (err error) {
	pending.Lock()
	defer pending.Unlock()
	for _, s := range files {
		if s.temporary == "" {
			continue
		}
		cause := context.Canceled
		if !pending.abandoned {
			cause = os.Rename(s.temporary, s.target)
		}
		if cause != nil {
			os.Remove(s.temporary)
			err = errors.Join(err, s.failure(cause))
		}
		delete(pending.names, s.temporary)
		s.temporary = ""
	}
	return err
}

// Discard removes the file, unless it has taken its place.
func (s *Staged) Discard() {
	pending.Lock()
	defer pending.Unlock()
	if s.temporary != "" {
		os.Remove(s.temporary)
		delete(pending.names, s.temporary)
	}
}

// Abandon removes all temporary files, for a process that has been told to end. From then on no
// file is replaced: writing one fails with context.Canceled.
func Abandon() {
	pending.Lock()
	defer pending.Unlock()
	pending.abandoned = true
	for name := range pending.names {
		os.Remove(name)
	}
}
