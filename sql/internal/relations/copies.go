package relations

import (
	"context"
	"log/slog"
	"os"

	"serac/iceberg"
	"serac/internal/pgerror"
)

// The files of a copy into a heap are in a folder with the heap's id, in Store.copies. The commit of the copy
// deletes that folder, and sweepCopies those of copies that were given up.

// sweepCopies deletes the folders of the heaps that are gone, or that no subscription feeds.
func (s *Store) sweepCopies(ctx context.Context) {
	folders, err := os.ReadDir(s.copies.Dir())
	if err != nil || len(folders) == 0 {
		return
	}
	// The folders come first, so that the heap of each is in the definitions unless it was dropped.
	if err := s.definitions.catchUpFully(ctx); err != nil {
		return // every statement reports that
	}
	names := map[string][]iceberg.Name{}
	for name, r := range s.definitions.latest.Load().byName {
		if r.Heap != nil {
			names[r.Heap.ID] = []iceberg.Name{name}
		}
	}
	for _, folder := range folders {
		err := s.subscriptions.Guard(ctx, names[folder.Name()], func() error {
			return s.copies.DeleteFolder(ctx, s.copies.Location(folder.Name()))
		})
		if err != nil && !hasCode(err, pgerror.ObjectInUse) && ctx.Err() == nil {
			slog.Warn("could not delete the files of a copy that was given up", "heap", folder.Name(), "error", err)
		}
	}
}
