package relations

import (
	"context"
	"log/slog"
	"maps"
	"math"
)

// createHeap makes a table's heap, which sweeps leave alone until the transaction ends.
func (t *Transaction) createHeap(ctx context.Context, r *Relation) error {
	s := t.store
	s.sweeping.RLock()
	defer s.sweeping.RUnlock()
	s.mu.Lock()
	s.newHeaps[t] = append(s.newHeaps[t], r.Heap.ID)
	s.mu.Unlock()
	t.hasEdited = true
	return s.engine.CreateHeap(ctx, *r.Heap, r.Columns)
}

// changeHeap runs a change to a heap's rows or columns, provided that no subscription has it or has written to it.
// A subscription takes no transaction's lock, and would write versions and fields of the same numbers. One that takes
// the table during the change waits for its end, and then writes over it as over any that was rolled back.
func (t *Transaction) changeHeap(ctx context.Context, r *Relation, change func() error) error {
	base := t.committedHeap(r)
	if base == nil {
		return change()
	}
	s := t.store
	return s.withHeap(ctx, r, func() error {
		if err := s.subscriptions.CheckWritable(ctx, base.Name); err != nil {
			return err
		}
		s.committing.RLock()
		latest := s.own.byName[base.Name]
		s.committing.RUnlock()
		if !sameDefinition(base, latest) {
			return errChanged(base.Name)
		}
		return change()
	})
}

// withHeap runs one change to a heap at a time.
func (s *Store) withHeap(ctx context.Context, r *Relation, change func() error) error {
	return s.changingHeaps.During(ctx, []string{r.Heap.ID}, change)
}

// committedHeap returns the version from which the transaction's edits of a heap began, or nil if it made the heap.
func (t *Transaction) committedHeap(r *Relation) *Relation {
	if _, edited := t.edits.relations[r.Name]; !edited {
		return t.own.byName[r.Name]
	}
	for name := range t.edits.relations {
		if before := t.before[name]; before != nil && before.Heap != nil && before.Heap.ID == r.Heap.ID {
			return before
		}
	}
	return nil
}

// oldestVersions returns, for each heap that is in use, the oldest version that anybody can still read.
func (s *Store) oldestVersions() map[string]int64 {
	s.committing.RLock()
	defer s.committing.RUnlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	inUse, oldest := map[*definitions]bool{s.own: true}, map[string]int64{}
	for _, read := range s.reading {
		inUse[read] = true
	}
	for read := range inUse {
		for _, r := range read.byName {
			if r.Heap == nil {
				continue
			}
			if _, seen := oldest[r.Heap.ID]; !seen {
				oldest[r.Heap.ID] = math.MaxInt64
			}
			oldest[r.Heap.ID] = min(oldest[r.Heap.ID], r.Heap.Version)
		}
	}
	return oldest
}

// sweep drops the heaps that nobody can read any more.
func (s *Store) sweep(ctx context.Context) {
	if err := s.dropUnusedHeaps(context.WithoutCancel(ctx)); err != nil {
		slog.Warn("could not free the space of dropped heap tables", "error", err)
	}
}

func (s *Store) dropUnusedHeaps(ctx context.Context) error {
	s.sweeping.Lock()
	defer s.sweeping.Unlock()
	// The new heaps come first, so that one that is committed meanwhile is in either list.
	kept := map[string]int64{}
	s.mu.Lock()
	for _, ids := range s.newHeaps {
		for _, id := range ids {
			kept[id] = 0
		}
	}
	s.mu.Unlock()
	if err := s.catchUpFully(ctx); err != nil {
		return err
	}
	maps.Copy(kept, s.oldestVersions())
	return s.engine.DropHeapsBut(ctx, kept)
}
