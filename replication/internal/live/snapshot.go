package live

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"serac/iceberg"
	"serac/iceberg/warehouse"
	"serac/replication/destination"
)

// Snapshot is a subscription's ready tables at one position, which need not be committed.
// It is safe for concurrent use.
type Snapshot struct {
	Tables map[iceberg.Name]Table
	holds  atomic.Int64
	files  *localFiles
}

// Table is a committed version, and what has come since.
type Table struct {
	Version destination.Version
	// Overlay is nil if nothing has come.
	Overlay *iceberg.Overlay
}

// Hold keeps the snapshot's files until one more Release. Both do nothing on nil.
func (s *Snapshot) Hold() *Snapshot {
	if s != nil {
		s.holds.Add(1)
	}
	return s
}

// Release undoes a Hold.
func (s *Snapshot) Release() {
	if s == nil || s.holds.Add(-1) > 0 {
		return
	}
	for _, t := range s.Tables {
		s.files.count(t.Overlay, -1)
	}
}

func (s *Snapshot) add(name iceberg.Name, t Table) {
	s.Tables[name] = t
	s.files.count(t.Overlay, 1)
}

// localFiles counts the snapshots that have each local file, and deletes it with the last.
type localFiles struct {
	warehouse *warehouse.Warehouse
	mu        sync.Mutex
	users     map[string]int
}

// newSnapshot returns an empty one that is held once.
func (f *localFiles) newSnapshot() *Snapshot {
	s := &Snapshot{Tables: map[iceberg.Name]Table{}, files: f}
	return s.Hold()
}

func (f *localFiles) count(overlay *iceberg.Overlay, change int) {
	if overlay == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, file := range overlay.Local {
		location := file.Location()
		f.users[location] += change
		if f.users[location] > 0 {
			continue
		}
		delete(f.users, location)
		if err := f.warehouse.Delete(context.Background(), location); err != nil {
			slog.Warn("could not delete a file of live reads", "error", err)
		}
	}
}
