package staging

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// releasePages lets go of the whole pages within a part of Badger's memory-mapped value log. They stay in
// the page cache, but no longer count towards the process, whose size would otherwise follow the backlog.
func releasePages(mapped []byte) {
	page := uintptr(os.Getpagesize())
	mapped = mapped[-uintptr(unsafe.Pointer(unsafe.SliceData(mapped)))%page:]
	// It is only advice: a refusal costs memory, not correctness.
	_ = unix.Madvise(mapped[:len(mapped)-len(mapped)%int(page)], unix.MADV_DONTNEED)
}
