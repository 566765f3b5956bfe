package staging

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"serac/internal/task"
)

const (
	roomPeriod = 20 * time.Millisecond
	// roomTimeout is how long AwaitRoom waits while no reader is at work. It covers the gap between the end of one
	// job that frees space and the start of the next.
	roomTimeout = time.Second
)

// ErrLimit means that the store is at its limit, and that waiting would not help.
var ErrLimit = errors.New("staging has reached its limit")

// space counts the bytes of the blocks that are in use.
type space struct {
	limit         int64
	logs, indexes atomic.Int64
	// readers has a *func() bool for each reader of a log.
	readers sync.Map
}

func (s *space) setLimit(dir string, bytes int64) error {
	if bytes > 0 {
		s.limit = bytes
		return nil
	}
	var disk unix.Statfs_t
	err := unix.Statfs(dir, &disk)
	s.limit = int64(disk.Blocks) * int64(disk.Bsize) / 5 * 4 //nolint:unconvert // the type differs by system
	return err
}

// freeDiskBytes returns the room on a folder's disk.
func freeDiskBytes(dir string) (int64, error) {
	var disk unix.Statfs_t
	err := unix.Statfs(dir, &disk)
	if errors.Is(err, os.ErrNotExist) {
		return 0, fmt.Errorf("%s: %w", dir, ErrRemoved)
	}
	return int64(disk.Bavail) * int64(disk.Bsize), err //nolint:unconvert // the type differs by system
}

func requireFree(dir string, bytes int64) error {
	free, err := freeDiskBytes(dir)
	if err != nil {
		return err
	}
	if free < bytes {
		return fmt.Errorf("%s: %w", dir, unix.ENOSPC)
	}
	return nil
}

// checkIndexes fails only if the indexes alone reach the limit. Applying a full log needs its index to grow.
func (s *space) checkIndexes() error {
	if s.indexes.Load() >= s.limit {
		return fmt.Errorf("%w of %d MB with row indexes alone", ErrLimit, s.limit>>20)
	}
	return nil
}

// LimitBytes returns the limit.
func (s *Store) LimitBytes() int64 { return s.space.limit }

// UsedBytes returns the size of all logs and indexes.
func (s *Store) UsedBytes() int64 { return s.space.logs.Load() + s.space.indexes.Load() }

// IsFull reports whether those who write logs have to wait.
func (s *Store) IsFull() bool { return s.UsedBytes() >= s.space.limit }

// AddReader registers a reader of a log. Its function reports whether the log will shrink even if no more is written.
func (s *Store) AddReader(willFree func() bool) (remove func()) {
	s.space.readers.Store(&willFree, nil)
	return func() { s.space.readers.Delete(&willFree) }
}

// AwaitRoom waits while the store is full, and fails with ErrLimit if no reader is at work. It calls every reader's
// function each time, which tells the reader that room is needed.
func (s *Store) AwaitRoom(ctx context.Context) error {
	lastDraining := time.Now()
	for s.IsFull() {
		for reader := range s.space.readers.Range {
			if willFree, _ := reader.(*func() bool); (*willFree)() {
				lastDraining = time.Now()
			}
		}
		if time.Since(lastDraining) > roomTimeout {
			return fmt.Errorf("%w of %d MB, and no commit can free any: changes take %d MB, and row indexes %d MB",
				ErrLimit, s.space.limit>>20, s.space.logs.Load()>>20, s.space.indexes.Load()>>20)
		}
		if !task.Sleep(ctx, roomPeriod) {
			return ctx.Err()
		}
	}
	return nil
}
