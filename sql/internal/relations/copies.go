package relations

import (
	"context"
	"log/slog"
	"os"

	"serac/internal/pgerror"
)

// The files of a copy into a heap are in a folder with the heap's id, in Store.copies. The commit of the copy
// deletes that folder, and sweepCopies those of copies that were given up.

// sweepCopies deletes the folders of the heaps that are gone, or that no subscription feeds.
func (s *Store) sweepCopies(ctx context.Context) {
	folders, err := os.ReadDir(s.copies.Dir())
	if err != nil {
		return // the next copy reports that
	}
	for _, folder := range folders {
		err := s.sweepCopy(ctx, folder.Name())
		if err != nil && !hasCode(err, pgerror.ObjectInUse) && ctx.Err() == nil {
			slog.Warn("could not delete the files of a copy that was given up", "heap", folder.Name(), "error", err)
		}
	}
}

func (s *Store) sweepCopy(ctx context.Context, heapID string) error {
	// The first check spares a copy that is running the guard's lock.
	if err := s.checkNotFed(ctx, heapID); err != nil {
		return err
	}
	// Under the guard, no subscription can take the heap or rename it.
	return s.subscriptions.Guard(ctx, nil, func() error {
		if err := s.checkNotFed(ctx, heapID); err != nil {
			return err
		}
		return s.copies.DeleteFolder(ctx, s.copies.Location(heapID))
	})
}

func (s *Store) checkNotFed(ctx context.Context, heapID string) error {
	if err := s.definitions.catchUpFully(ctx); err != nil {
		return err
	}
	for name, r := range s.definitions.latest.Load().byName {
		if r.Heap != nil && r.Heap.ID == heapID {
			return s.subscriptions.CheckWritable(ctx, name)
		}
	}
	return nil
}
