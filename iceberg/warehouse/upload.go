package warehouse

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"

	"gocloud.dev/blob"

	"serac/internal/durable"
	"serac/internal/tempspace"
)

// An upload holds in memory the parts that it is sending, and one more.
const (
	concurrentParts = 2
	partBytes       = 5 << 20
)

// unbudgetedBytes of each temporary file need no room in the budget, so that small writes go on while staging is full.
const unbudgetedBytes = 1 << 20

// Upload is a file on its way into the warehouse. Nobody sees it before Close, and it is durable after.
type Upload struct {
	object
	writer *blob.Writer
	cancel context.CancelFunc
	// budget is nil unless this is a temporary file of a client's statement.
	budget  *tempspace.Budget
	written int
}

// UploadBytes is the most memory that an Upload to an object store takes.
const UploadBytes = (concurrentParts + 1) * partBytes

// Write stores a small file durably.
func (w *Warehouse) Write(ctx context.Context, location string, content []byte) error {
	file, err := w.createUpTo(ctx, location, len(content))
	if err != nil {
		return err
	}
	if _, err := file.Write(content); err != nil {
		file.Abandon()
		return err
	}
	return file.Close()
}

// Create starts a file of any size. The caller must close or abandon it.
func (w *Warehouse) Create(ctx context.Context, location string) (*Upload, error) {
	return w.createUpTo(ctx, location, math.MaxInt)
}

func (w *Warehouse) createUpTo(ctx context.Context, location string, fileBytes int) (*Upload, error) {
	to, err := w.locate(ctx, "write", location)
	if err != nil {
		return nil, err
	}
	// If the warehouse is gone, writing would make its folders anew, on whatever disk is there now.
	if to.dir != "" {
		if now, err := os.Stat(w.dir); err != nil || !os.SameFile(now, w.opened) {
			return nil, fmt.Errorf("the warehouse %s was moved or unmounted: %w", w.dir, fs.ErrNotExist)
		}
	}
	if w.base != nil {
		to.dir = "" // temporary files need no sync
	}
	ctx, cancel := context.WithCancel(ctx)
	writer, err := to.bucket.NewWriter(ctx, to.key, &blob.WriterOptions{
		ContentType:    "application/octet-stream",
		MaxConcurrency: concurrentParts,
		BufferSize:     to.bucket.PartBytes(partBytes, fileBytes),
	})
	if err != nil {
		cancel()
		return nil, to.failure("write", err)
	}
	u := &Upload{object: to, writer: writer, cancel: cancel}
	if budget := tempspace.Of(ctx); budget != nil && budget.Covers(to.dir) {
		u.budget = budget
	}
	return u, nil
}

func (u *Upload) Write(content []byte) (int, error) {
	u.written += len(content)
	if u.budget != nil && u.written > unbudgetedBytes {
		if err := u.budget.Take(len(content)); err != nil {
			return 0, err
		}
	}
	defer time.AfterFunc(stallTimeout, u.cancel).Stop()
	n, err := u.writer.Write(content)
	return n, u.failure("write", err)
}

// Close completes the file, and makes it durable.
func (u *Upload) Close() error {
	defer u.cancel()
	defer time.AfterFunc(stallTimeout, u.cancel).Stop()
	if err := u.writer.Close(); err != nil || u.dir == "" {
		return u.failure("write", err)
	}
	// The folders on the way may be new too. Syncing one that has not changed costs next to nothing.
	for path := u.key; ; path = filepath.Dir(path) {
		if err := durable.Sync(filepath.Join(u.dir, path)); err != nil || path == "." {
			return err
		}
	}
}

// Abandon ends the upload, and leaves no file.
func (u *Upload) Abandon() {
	u.cancel()
	_ = u.writer.Close() // reports the cancellation
}
