package apply

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"serac/iceberg"
	"serac/iceberg/warehouse"
	"serac/replication/internal/target"
)

// View is a subscription's ready tables at one position, which need not be committed. It is safe for concurrent use.
type View struct {
	Tables map[iceberg.Name]LiveTable
	holds  atomic.Int64
	files  *localFiles
}

// LiveTable is a committed version, and what has come since.
type LiveTable struct {
	// Heap is nil for an Iceberg table. Otherwise Table only describes the overlay's files.
	Table *iceberg.Table
	Heap  target.Heap
	// Overlay is nil if nothing has come.
	Overlay *iceberg.Overlay
}

// localFiles counts the views that have each local file, and deletes it with the last.
type localFiles struct {
	warehouse *warehouse.Warehouse
	mu        sync.Mutex
	views     map[string]int
}

func newLocalFiles(warehouse *warehouse.Warehouse) *localFiles {
	return &localFiles{warehouse: warehouse, views: map[string]int{}}
}

// newView returns one that is held once.
func (f *localFiles) newView() *View {
	return (&View{Tables: map[iceberg.Name]LiveTable{}, files: f}).Hold()
}

func (f *localFiles) count(overlay *iceberg.Overlay, change int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := 0; overlay != nil && i < len(overlay.Local); i++ {
		location := overlay.Local[i].Location()
		if f.views[location] += change; f.views[location] > 0 {
			continue
		}
		delete(f.views, location)
		if err := f.warehouse.Delete(context.Background(), location); err != nil {
			slog.Warn("could not delete a file of live reads", "error", err)
		}
	}
}

func (v *View) add(name iceberg.Name, t LiveTable) {
	v.Tables[name] = t
	v.files.count(t.Overlay, 1)
}

// Hold keeps the view's files until one more Release. Both do nothing on nil.
func (v *View) Hold() *View {
	if v != nil {
		v.holds.Add(1)
	}
	return v
}

// Release undoes a Hold.
func (v *View) Release() {
	if v == nil || v.holds.Add(-1) > 0 {
		return
	}
	for _, t := range v.Tables {
		v.files.count(t.Overlay, -1)
	}
}
