package staging

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"golang.org/x/sys/unix"
)

const (
	// A block of up to smallBlockBytes goes to Badger, while that holds less than badgerBytes.
	smallBlockBytes = 32 << 10
	badgerBytes     = 16 << 20
	// headroomBytes of the disk are left free, so that the commits which empty staging can still be written.
	headroomBytes = 128 << 20
)

// blockStore keeps small blocks, of which most last for one batch, in Badger, and each other block in a file.
//
// Badger runs without files. It would write them through sparse memory maps from goroutines of its own, where a full
// disk is a SIGBUS that no check for free space can rule out. A plain write returns ENOSPC.
type blockStore struct {
	dir        string
	badger     *badger.DB
	smallBytes atomic.Int64
}

func openBlockStore(dir string) (*blockStore, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	db, err := badger.Open(badger.DefaultOptions("").WithInMemory(true).
		WithLogger(nil).WithMetricsEnabled(false).WithDetectConflicts(false).
		WithCompression(options.None).WithBlockCacheSize(0).
		WithMemTableSize(2 << 20).WithNumMemtables(2).WithNumLevelZeroTables(2).WithNumCompactors(2).
		WithValueThreshold(2 * smallBlockBytes))
	if err != nil {
		return nil, err
	}
	return &blockStore{dir: dir, badger: db}, nil
}

func blockKey(id uint64) []byte { return binary.BigEndian.AppendUint64(nil, id) }

func (s *blockStore) path(id uint64) string { return filepath.Join(s.dir, strconv.FormatUint(id, 10)) }

// freeBytes returns the room on the disk.
func (s *blockStore) freeBytes() (int64, error) {
	var disk unix.Statfs_t
	err := unix.Statfs(s.dir, &disk)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("%s: %w", s.dir, ErrRemoved)
	}
	return int64(disk.Bavail) * int64(disk.Bsize), err //nolint:unconvert // the type differs by system
}

func (s *blockStore) Put(id uint64, content []byte) error {
	free, err := s.freeBytes()
	if err != nil {
		return err
	}
	if free < headroomBytes {
		return fmt.Errorf("%s: %w", s.dir, unix.ENOSPC)
	}
	if len(content) > smallBlockBytes || s.smallBytes.Load() >= badgerBytes {
		return s.writeFile(id, content)
	}
	if err := s.badger.Update(func(txn *badger.Txn) error { return txn.Set(blockKey(id), content) }); err != nil {
		return err
	}
	s.smallBytes.Add(int64(len(content)))
	return nil
}

func (s *blockStore) writeFile(id uint64, content []byte) error {
	err := os.WriteFile(s.path(id), content, 0o600)
	if err != nil {
		_ = os.Remove(s.path(id)) // it may never have been made
	}
	return err
}

func (s *blockStore) Visit(id uint64, use func([]byte) error) error {
	found, err := s.visitSmall(id, use)
	if found || err != nil {
		return err
	}
	return s.visitFile(id, use)
}

func (s *blockStore) visitSmall(id uint64, use func([]byte) error) (found bool, err error) {
	txn := s.badger.NewTransaction(false)
	defer txn.Discard()
	item, err := txn.Get(blockKey(id))
	if errors.Is(err, badger.ErrKeyNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, item.Value(use)
}

var readBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (s *blockStore) visitFile(id uint64, use func([]byte) error) error {
	file, err := os.Open(s.path(id))
	if errors.Is(err, fs.ErrNotExist) {
		// Callers would take the system's error for a lost file of the warehouse.
		return errors.New("a block is missing")
	}
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	buffer, _ := readBuffers.Get().(*[]byte)
	defer readBuffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], int(info.Size()))[:info.Size()]
	if _, err := io.ReadFull(file, *buffer); err != nil {
		return err
	}
	return use(*buffer)
}

func (s *blockStore) Delete(ids []uint64) error {
	for _, id := range ids {
		if err := s.delete(id); err != nil {
			return err
		}
	}
	return nil
}

func (s *blockStore) delete(id uint64) error {
	found, err := s.visitSmall(id, func(content []byte) error {
		s.smallBytes.Add(-int64(len(content)))
		return nil
	})
	if err != nil {
		return err
	}
	if found {
		return s.badger.Update(func(txn *badger.Txn) error { return txn.Delete(blockKey(id)) })
	}
	if err := os.Remove(s.path(id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// saveSmall gives Badger's blocks files too, in which the next start finds them.
func (s *blockStore) saveSmall() error {
	txn := s.badger.NewTransaction(false)
	defer txn.Discard()
	blocks := txn.NewIterator(badger.IteratorOptions{})
	defer blocks.Close()
	for blocks.Rewind(); blocks.Valid(); blocks.Next() {
		id := binary.BigEndian.Uint64(blocks.Item().Key())
		if err := blocks.Item().Value(func(content []byte) error { return s.writeFile(id, content) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *blockStore) close() error { return s.badger.Close() }
