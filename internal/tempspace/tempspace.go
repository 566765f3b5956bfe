// Package tempspace shares one budget of disk between replication and the temporary files of statements.
//
// Replication comes first: staging may fill the whole budget whatever statements hold, and they get what it leaves.
package tempspace

import (
	"context"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"serac/internal/pgerror"
)

const (
	// ReserveBytes of the disk are never given to statements. Staging stops when half of that is left.
	ReserveBytes = 256 << 20
	// Period is how long a measurement is used.
	Period = 50 * time.Millisecond
)

// Budget is safe for concurrent use.
type Budget struct {
	dir         string
	limitBytes  int64
	stagedBytes func() int64
	// sortBytes are in files that have no name, and so cannot be measured.
	sortBytes atomic.Int64

	mu         sync.Mutex
	usage      Usage
	measuredAt time.Time
}

// New returns the budget for the temporary files in a folder, of which staging has taken some part.
func New(dir string, limitBytes int64, stagedBytes func() int64) *Budget {
	return &Budget{dir: dir, limitBytes: limitBytes, stagedBytes: stagedBytes}
}

type budgetKey struct{}

// ForClients marks the work under a context as that of clients' statements, which must keep within the budget.
func ForClients(ctx context.Context, budget *Budget) context.Context {
	return context.WithValue(ctx, budgetKey{}, budget)
}

// Of returns the budget that ForClients has put into a context, or nil.
func Of(ctx context.Context) *Budget {
	budget, _ := ctx.Value(budgetKey{}).(*Budget)
	return budget
}

// LimitBytes is the whole budget.
func (b *Budget) LimitBytes() int64 { return b.limitBytes }

// Covers reports whether a path is that of a temporary file.
func (b *Budget) Covers(path string) bool {
	return strings.HasPrefix(path, b.dir+string(filepath.Separator))
}

// AddSorted counts bytes that an external sort has written, or has freed if they are negative.
func (b *Budget) AddSorted(bytes int64) { b.sortBytes.Add(bytes) }

// SortRoomBytes is how much more external sorts can take. They do not give way to queries, but end a run early.
func (b *Budget) SortRoomBytes() int64 { return b.limitBytes - b.stagedBytes() - b.sortBytes.Load() }

// Usage is one measurement.
type Usage struct {
	// EngineBytes are those of the query engine's files, which lie directly in the folder.
	EngineBytes int64
	// These are what statements can still take before they reach the limit, or the disk's reserve.
	spareBytes, spareDiskBytes int64
}

// Shortage returns an error if statements hold more than they may.
func (u Usage) Shortage() error {
	switch {
	case u.spareBytes < 0:
		return ErrLimit()
	case u.spareDiskBytes < 0:
		return pgerror.New(pgerror.DiskFull, "the disk has no room for the statement's temporary files").
			WithDetail("Its last %d MB are kept for replication.", ReserveBytes>>20).
			WithHint("Free space on the data folder's disk, or raise --query-memory.")
	default:
		return nil
	}
}

// ErrLimit is the error of a statement that needs more than the budget has left.
func ErrLimit() *pgerror.Error {
	return pgerror.New(pgerror.ConfigurationLimitExceeded,
		"temporary files exceed what replication leaves of the staging limit").
		WithHint("Make the statement smaller, or raise --staging-limit or --query-memory.")
}

// Take counts bytes that a statement is about to write, and refuses them if there is no room.
func (b *Budget) Take(bytes int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	after := b.current()
	after.spareBytes -= int64(bytes)
	after.spareDiskBytes -= int64(bytes)
	if err := after.Shortage(); err != nil {
		b.measuredAt = time.Time{} // the statement's files are about to go
		return err
	}
	b.usage = after
	return nil
}

// Measure looks at the folder and the disk.
func (b *Budget) Measure() Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.measuredAt = time.Time{}
	return b.current()
}

func (b *Budget) current() Usage {
	if time.Since(b.measuredAt) < Period {
		return b.usage
	}
	usage := Usage{spareBytes: b.SortRoomBytes()}
	// Files come and go meanwhile, and one that cannot be looked at takes no room.
	_ = filepath.WalkDir(b.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			usage.spareBytes -= info.Size()
			if filepath.Dir(path) == b.dir {
				usage.EngineBytes += info.Size()
			}
		}
		return nil
	})
	var disk unix.Statfs_t
	usage.spareDiskBytes = usage.spareBytes
	if unix.Statfs(b.dir, &disk) == nil {
		freeBytes := int64(disk.Bavail) * int64(disk.Bsize) //nolint:unconvert // the type differs by system
		usage.spareDiskBytes = freeBytes - ReserveBytes
	}
	b.usage = usage
	b.measuredAt = time.Now()
	return usage
}
