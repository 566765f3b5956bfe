// Package staging keeps, in Badger, what replication can rebuild: the log of changes that wait for their
// batch, and the index from a row's key to its address in a file. It knows bytes, not types.
//
// Both are made of large immutable blocks, since Badger is slow with an entry per row. Nothing is synced
// to disk while Serac runs, so the folder is trusted only after a clean stop and is emptied otherwise.
package staging

import (
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
)

// ErrRemoved means that the store's folder was deleted while it was open.
var ErrRemoved = errors.New("the folder was deleted while Serac was running")

var checksums = crc32.MakeTable(crc32.Castagnoli)

// Medium holds the blocks of a store. It is safe for concurrent use.
type Medium interface {
	Put(id uint64, content []byte) error
	// Visit calls use with a block's content, which is valid only during the call.
	Visit(id uint64, use func([]byte) error) error
	// Delete frees blocks, whose sizes add up to bytes.
	Delete(ids []uint64, bytes int64) error
}

// Options are those of a store. The zero value has the defaults.
type Options struct {
	// LimitBytes is by default 80% of the disk.
	LimitBytes int64
	// Intercept wraps the medium, so that tests can inject faults.
	Intercept func(Medium) Medium
}

// Store is the staging area of one server. It is safe for concurrent use.
type Store struct {
	dir         string
	badger      *badgerMedium
	medium      Medium
	lastBlockID atomic.Uint64
	space       space

	mu      sync.Mutex
	indexes map[string]*Index
}

// block names bytes in the store.
type block struct {
	ID       uint64
	Bytes    int
	Checksum uint32
}

// Open opens the store in a folder that belongs to it alone.
func Open(dir string, options Options) (*Store, error) {
	s := &Store{dir: dir, indexes: map[string]*Index{}}
	if err := s.open(options.LimitBytes); err != nil {
		return nil, fmt.Errorf("open staging in %s: %w", dir, err)
	}
	s.medium = s.badger
	if options.Intercept != nil {
		s.medium = options.Intercept(s.badger)
	}
	return s, nil
}

func (s *Store) open(limitBytes int64) error {
	if reason := s.reopen(); reason != nil {
		slog.Debug("starting with empty staging", "reason", reason)
		if err := os.RemoveAll(s.dir); err != nil {
			return err
		}
		medium, err := openBadger(s.badgerDir())
		if err != nil {
			return err
		}
		s.badger = medium
	}
	return s.space.setLimit(s.dir, limitBytes)
}

func (s *Store) badgerDir() string { return filepath.Join(s.dir, "db") }

// Close keeps the sealed indexes for the next start. All logs must be closed first.
func (s *Store) Close() error {
	err := s.close()
	if isFull(err) {
		slog.Warn("the disk is too full to keep the row indexes, which will be built again", "error", err)
		return nil
	}
	return err
}

func (s *Store) close() error {
	var dropErr error
	for _, index := range s.indexes {
		if !index.sealed() {
			dropErr = errors.Join(dropErr, s.DropIndex(index.name))
		}
	}
	if err := errors.Join(dropErr, s.badger.close()); err != nil {
		return err
	}
	return s.saveInventory()
}

// put stores a block, and adds its size to charged, which is space.logs or space.indexes.
func (s *Store) put(content []byte, charged *atomic.Int64) (block, error) {
	b := block{ID: s.lastBlockID.Add(1), Bytes: len(content), Checksum: crc32.Checksum(content, checksums)}
	if err := s.medium.Put(b.ID, content); err != nil {
		return block{}, fmt.Errorf("write to staging: %w", err)
	}
	charged.Add(int64(b.Bytes))
	return b, nil
}

// read checks a block and calls use with its bytes, which are valid only during the call.
func (s *Store) read(b block, use func([]byte)) error {
	err := s.medium.Visit(b.ID, func(content []byte) error {
		if crc32.Checksum(content, checksums) != b.Checksum {
			return errors.New("a block is damaged")
		}
		use(content)
		return nil
	})
	if err != nil {
		return fmt.Errorf("read from staging: %w", err)
	}
	return nil
}

func (s *Store) free(charged *atomic.Int64, blocks ...block) error {
	if len(blocks) == 0 {
		return nil
	}
	var ids []uint64
	var bytes int64
	for _, b := range blocks {
		ids = append(ids, b.ID)
		bytes += int64(b.Bytes)
	}
	charged.Add(-bytes)
	if err := s.medium.Delete(ids, bytes); err != nil {
		return fmt.Errorf("delete from staging: %w", err)
	}
	return nil
}
