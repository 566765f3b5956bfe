// Package spill keeps what does not fit in memory in a temporary file, and sorts it there. It knows bytes, not types.
package spill

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"os"

	"github.com/klauspost/compress/s2"
	"golang.org/x/sys/unix"

	"serac/internal/tempspace"
)

const (
	// blockBytes is what a reader holds of a run, unless a record is larger.
	blockBytes = 64 << 10
	// A block's header has its size and its checksum.
	blockHeaderBytes = 8
)

var (
	checksums     = crc32.MakeTable(crc32.Castagnoli)
	errUnreadable = errors.New("a temporary file could not be read back")
)

// file holds compressed blocks. It is created for the first, and unlinked at once, so that a crash leaves nothing.
type file struct {
	dir string
	// budget may be nil.
	budget  *tempspace.Budget
	os      *os.File
	size    int64
	encoded []byte
}

func (f *file) create() (err error) {
	if f.dir != "" {
		if err := os.MkdirAll(f.dir, 0o700); err != nil {
			return err
		}
	}
	if f.os, err = os.CreateTemp(f.dir, "sort-"); err != nil {
		return err
	}
	return os.Remove(f.os.Name())
}

func (f *file) appendBlock(content []byte) error {
	if f.os == nil {
		if err := f.create(); err != nil {
			return err
		}
	}
	encoded := f.encoded
	if needed := blockHeaderBytes + s2.MaxEncodedLen(len(content)); len(encoded) < needed {
		encoded = make([]byte, needed)
		if needed < 4*blockBytes {
			f.encoded = encoded
		}
	}
	compressed := s2.Encode(encoded[blockHeaderBytes:], content)
	binary.LittleEndian.PutUint32(encoded, uint32(len(compressed)))
	binary.LittleEndian.PutUint32(encoded[4:], crc32.Checksum(compressed, checksums))
	n, err := f.os.Write(encoded[:blockHeaderBytes+len(compressed)])
	f.size += int64(n)
	if f.budget != nil {
		f.budget.AddSorted(int64(n))
	}
	return err
}

// roomBytes is what the budget and the file's disk have left for sorts.
func (f *file) roomBytes() int64 {
	room := int64(math.MaxInt64)
	if f.budget != nil {
		room = f.budget.SortRoomBytes()
	}
	var disk unix.Statfs_t
	if f.os != nil && unix.Fstatfs(int(f.os.Fd()), &disk) == nil {
		room = min(room, int64(disk.Bavail)*int64(disk.Bsize)) //nolint:unconvert // its type depends on the system
	}
	return room
}

// close may be called more than once.
func (f *file) close() {
	if f.os == nil {
		return
	}
	f.os.Close()
	if f.budget != nil {
		f.budget.AddSorted(-f.size)
		f.budget = nil
	}
}

// blockReader reads some consecutive blocks.
type blockReader struct {
	file        *file
	offset, end int64
	content     []byte
}

// next returns a block that is valid until the next call, or io.EOF. Readers may share scratch.
func (r *blockReader) next(scratch *[]byte) (_ []byte, err error) {
	if r.offset == r.end {
		return nil, io.EOF
	}
	var header [blockHeaderBytes]byte
	if n, _ := r.file.os.ReadAt(header[:], r.offset); n < len(header) {
		return nil, errUnreadable
	}
	size := int64(binary.LittleEndian.Uint32(header[:]))
	r.offset += blockHeaderBytes + size
	if r.offset > r.end {
		return nil, errUnreadable
	}
	if int64(len(*scratch)) < size {
		*scratch = make([]byte, size)
	}
	compressed := (*scratch)[:size]
	n, _ := r.file.os.ReadAt(compressed, r.offset-size)
	if n < len(compressed) || crc32.Checksum(compressed, checksums) != binary.LittleEndian.Uint32(header[4:]) {
		return nil, errUnreadable
	}
	r.content, err = s2.Decode(r.content[:cap(r.content)], compressed)
	return r.content, err
}
