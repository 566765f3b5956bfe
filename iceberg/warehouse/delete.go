package warehouse

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// cleanupTimeout is how long a clean-up may go on after its context was canceled.
const cleanupTimeout = 5 * time.Second

// Delete removes a file, if it is there.
func (w *Warehouse) Delete(ctx context.Context, location string) error {
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	file, err := w.locate(ctx, "delete", location)
	if err != nil {
		return err
	}
	err = file.failure("delete", file.bucket.Delete(ctx, file.key))
	if isMissing(err) {
		return nil
	}
	return err
}

// DeleteFolder removes a folder with all that is in it.
func (w *Warehouse) DeleteFolder(ctx context.Context, location string) error {
	folder, err := w.locate(ctx, "delete", location)
	if err != nil {
		return err
	}
	if folder.dir != "" {
		return os.RemoveAll(filepath.Join(folder.dir, folder.key))
	}
	locations, err := w.List(ctx, location)
	if err != nil {
		return err
	}
	// Azure's hierarchical accounts list each folder before its files, and delete only empty ones.
	for _, location := range slices.Backward(locations) {
		if err := w.Delete(ctx, location); err != nil {
			return err
		}
	}
	return nil
}

// Discard deletes files that nothing needs. It only logs a failure, which wastes space and nothing more.
func (w *Warehouse) Discard(ctx context.Context, locations []string) {
	ctx, cancel := CleanupContext(ctx)
	defer cancel()
	err := InParallel(ctx, len(locations), func(ctx context.Context, i int) error {
		return w.Delete(ctx, locations[i])
	})
	if err != nil {
		slog.Warn("could not delete unused files", "error", err)
	}
}

// CleanupContext outlives ctx for a moment, since cancellation is the usual reason to clean up.
func CleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	cleanup, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(cleanupTimeout, cancel) })
	return cleanup, func() {
		stop()
		cancel()
	}
}
