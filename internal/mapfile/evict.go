package mapfile

import (
	"os"
	"sync"
	"unsafe"
)

// mapped holds the files of all sets, by their first byte.
var mapped = struct {
	sync.Mutex
	files map[*byte][]byte
}{files: map[*byte][]byte{}}

func remember(file []byte) {
	mapped.Lock()
	defer mapped.Unlock()
	mapped.files[&file[0]] = file
}

func forget(file []byte) {
	mapped.Lock()
	defer mapped.Unlock()
	delete(mapped.files, &file[0])
}

// Evict says that data will not be read again soon. If it lies in a mapped file, its pages stop
// counting as the process's memory until they are.
func Evict(data []byte) {
	if len(data) < 32<<10 { // the call would cost more than its few pages, which its neighbours bring back
		return
	}
	address := func(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }
	mapped.Lock()
	defer mapped.Unlock()
	for _, file := range mapped.files {
		if offset := address(data) - address(file); offset < uintptr(len(file)) {
			evict(file[int(offset)&-os.Getpagesize() : int(offset)+len(data)])
		}
	}
}
