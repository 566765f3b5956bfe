package staging

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
)

// fileMedium keeps each block in a file that is named for its id.
//
// The row indexes are kept so, and not in Badger, because they are read again after a crash. Badger may end the process
// over damage to its files, and checking them all beforehand would take as long as they are large.
type fileMedium struct {
	dir string
	// buffers has a *[]byte to read into.
	buffers sync.Pool
}

func openFiles(dir string) (*fileMedium, error) {
	m := &fileMedium{dir: dir}
	m.buffers.New = func() any { return new([]byte) }
	return m, os.MkdirAll(dir, 0o700)
}

func blockName(id uint64) string { return fmt.Sprintf("%016x", id) }

func (m *fileMedium) path(id uint64) string { return filepath.Join(m.dir, blockName(id)) }

// list returns the ids of the blocks, and deletes whatever else is in the folder.
func (m *fileMedium) list() (map[uint64]bool, error) {
	entries, err := os.ReadDir(m.dir)
	if err != nil {
		return nil, err
	}
	ids := make(map[uint64]bool, len(entries))
	for _, entry := range entries {
		id, err := strconv.ParseUint(entry.Name(), 16, 64)
		if err == nil && entry.Name() == blockName(id) && entry.Type().IsRegular() {
			ids[id] = true
		} else if err := os.RemoveAll(filepath.Join(m.dir, entry.Name())); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

func (m *fileMedium) Put(id uint64, content []byte) error {
	// Badger shares the disk, and must not find it full.
	if err := requireFree(m.dir, headroomBytes); err != nil {
		return err
	}
	if err := os.WriteFile(m.path(id), content, 0o600); err != nil {
		return errors.Join(err, m.Delete([]uint64{id}, 0))
	}
	return nil
}

func (m *fileMedium) Visit(id uint64, use func([]byte) error) error {
	file, err := os.Open(m.path(id))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	buffer := m.buffers.Get().(*[]byte)
	defer m.buffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], int(info.Size()))[:info.Size()]
	if _, err := io.ReadFull(file, *buffer); err != nil {
		return err
	}
	return use(*buffer)
}

func (m *fileMedium) Delete(ids []uint64, _ int64) error {
	for _, id := range ids {
		if err := os.Remove(m.path(id)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
