package staging

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	roomPeriod = 20 * time.Millisecond
	// roomPatience bridges the moments in which one kind of work that frees space hands over to another.
	roomPatience = time.Second
)

// ErrLimit means that the store is at its limit, and that waiting would not help.
var ErrLimit = errors.New("staging has reached its limit")

// space counts the bytes of the blocks that are in use.
type space struct {
	limit         int64
	logs, indexes atomic.Int64
	// drains has a *func() bool for each reader of a log.
	drains sync.Map
}

func (s *space) setLimit(dir string, bytes int64) error {
	if s.limit = bytes; bytes > 0 {
		return nil
	}
	var disk unix.Statfs_t
	err := unix.Statfs(dir, &disk)
	s.limit = int64(disk.Blocks) * int64(disk.Bsize) / 5 * 4 //nolint:unconvert // the type differs by system
	return err
}

// checkIndexes lets indexes grow beside full logs, which could not be applied otherwise.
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

// AddDrain takes a function that reports whether some log will shrink without any more being written.
func (s *Store) AddDrain(willFree func() bool) (remove func()) {
	s.space.drains.Store(&willFree, nil)
	return func() { s.space.drains.Delete(&willFree) }
}

// AwaitRoom waits while the store is full, unless no drain is at work. It asks all of them, so each knows of the need.
func (s *Store) AwaitRoom(ctx context.Context) error {
	for hopeful := time.Now(); s.IsFull(); {
		for drain := range s.space.drains.Range {
			if willFree, _ := drain.(*func() bool); (*willFree)() {
				hopeful = time.Now()
			}
		}
		if time.Since(hopeful) > roomPatience {
			return fmt.Errorf("%w of %d MB, and no commit can free any: changes take %d MB, and row indexes %d MB",
				ErrLimit, s.space.limit>>20, s.space.logs.Load()>>20, s.space.indexes.Load()>>20)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(roomPeriod):
		}
	}
	return nil
}
