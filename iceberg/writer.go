package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"time"

	"serac/internal/task"

	spec "github.com/apache/iceberg-go"

	"serac/internal/row"
)

const cleanupTimeout = 5 * time.Second

// Writer writes rows into as many files as they need. The files belong to no snapshot until a Change
// names them. It is not safe for concurrent use.
//
// For a table with a layout it holds rows back until Flush, and their places are provisional until then.
type Writer struct {
	table *Table
	files *series
	// arranger is nil if the table has no layout.
	arranger *arranger
	// In a table without an order, the rows of the first partition need not wait. direct is its key.
	direct []byte
	held   heldRows
	follow *Follower
}

// NewWriter returns a writer of data files.
func (t *Table) NewWriter() *Writer {
	return &Writer{table: t, files: t.newSeries(spec.EntryContentData), arranger: t.newArranger()}
}

// Write adds a row, and returns its file's location and its position there.
func (w *Writer) Write(ctx context.Context, r row.Row) (location string, position uint32, err error) {
	var place Place
	if w.arranger == nil || w.takesDirectly(w.arranger.partitionKey(r)) {
		place, err = w.files.write(ctx, r)
	} else if place, err = w.hold(ctx, r); err == nil && w.follow == nil && w.Full() {
		_, err = w.Flush()
	}
	return place.Location, place.Position, err
}

func (w *Writer) takesDirectly(key []byte) bool {
	if len(w.arranger.sortBy) > 0 {
		return false
	}
	if w.direct == nil {
		w.direct, w.files.partition = bytes.Clone(key), w.arranger.partition()
	}
	return bytes.Equal(key, w.direct)
}

// OpenFile returns the location of the file that is being written, or "".
func (w *Writer) OpenFile() string {
	if w.files.open == nil {
		return ""
	}
	return w.files.open.location
}

// Finished returns the files that are complete.
func (w *Writer) Finished() []File {
	files, _ := w.files.finished() // the call that ended them has returned the error
	return files
}

// MemoryBytes estimates what a Spill or a Flush would free.
func (w *Writer) MemoryBytes() int64 {
	if w.arranger == nil {
		return w.files.memoryBytes()
	}
	return w.files.memoryBytes() + w.arranger.sorter.MemoryBytes()
}

// Spill completes the open file, and moves the rows that are held back to the local disk. No place changes.
func (w *Writer) Spill() error {
	if _, err := w.files.flush(); err != nil || w.arranger == nil {
		return err
	}
	return w.arranger.sorter.Spill()
}

// Flush puts all rows into complete files, and returns all files so far. Writing may go on.
func (w *Writer) Flush() ([]File, error) {
	if w.held.location != "" {
		if err := w.release(); err != nil {
			return nil, err
		}
	}
	w.direct = nil
	return w.files.flush()
}

// Absorb takes over the rows that another writer for the same version holds back, so that each partition gets them
// in one file. Neither may have a Follower.
func (w *Writer) Absorb(ctx context.Context, other *Writer) (err error) {
	if other.held.location == "" {
		return nil
	}
	w.arranger.sorter.Absorb(other.arranger.sorter)
	w.held = heldRows{ctx, cmp.Or(w.held.location, other.held.location), w.held.count + other.held.count}
	if other.arranger, other.held = other.table.newArranger(), (heldRows{}); w.Full() {
		_, err = w.Flush()
	}
	return err
}

// Discard deletes all that was written. Never call it once the files have been given to a commit.
func (w *Writer) Discard(ctx context.Context) {
	if w.files.discard(ctx); w.arranger != nil {
		w.arranger.sorter.Close()
	}
	*w = *w.table.NewFollowedWriter(w.follow)
}

// Discard deletes files that no commit was given.
func (t *Table) Discard(ctx context.Context, files []File) {
	var locations []string
	for _, file := range files {
		locations = append(locations, file.Location())
	}
	t.warehouse.discard(ctx, locations)
}

// discard only logs a failure, which wastes space and nothing more.
func (w *Warehouse) discard(ctx context.Context, locations []string) {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	group, ctx := task.WithContext(ctx)
	group.SetLimit(concurrentRequests)
	for _, location := range locations {
		group.Go(func() error { return w.Delete(ctx, location) })
	}
	if err := group.Wait(); err != nil {
		slog.Warn("could not delete unused files", "error", err)
	}
}

// cleanupContext outlives ctx for a moment, since cancellation is the usual reason to clean up.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	cleanup, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(cleanupTimeout, cancel) })
	return cleanup, func() {
		stop()
		cancel()
	}
}
