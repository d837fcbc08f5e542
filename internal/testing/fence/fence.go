// Package fence gives tests memory that lies next to an inaccessible page, so that a kernel which
// strays outside its tensor faults at once.
package fence

import "sync"

// Set is some fenced blocks, which are released together. It is safe for many goroutines.
type Set struct {
	AtEnd bool // a block ends just before its page, and otherwise starts just after one

	lock     sync.Mutex
	releases []func()
}

// Allocate returns n bytes that are all ones: NaN, as floats.
func (s *Set) Allocate(n int) []byte {
	block, release := Block(n, s.AtEnd)
	for i := range block {
		block[i] = 0xff
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	s.releases = append(s.releases, release)
	return block[:n:n]
}

// Copy returns a fenced copy of data.
func (s *Set) Copy(data []byte) []byte { return append(s.Allocate(len(data))[:0], data...) }

// Release frees all blocks.
func (s *Set) Release() {
	for _, release := range s.releases {
		release()
	}
	s.releases = nil
}
