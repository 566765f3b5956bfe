package relations

import (
	"context"
	"log/slog"
	"time"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/sql/internal/locks"
)

const upkeepPeriod = 10 * time.Second

// KeepUp gives routine maintenance to the Iceberg tables that Serac wrote last and that no subscription feeds, until ctx ends.
func (s *Store) KeepUp(ctx context.Context) {
	ticker := time.NewTicker(upkeepPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		view, err := s.catalog.View(ctx)
		if err != nil {
			continue // every statement reports that
		}
		for name := range view.Names() {
			if err := s.tend(ctx, view, name); err != nil && ctx.Err() == nil {
				slog.Warn("maintenance failed, and will be tried again", "table", name.String(), "error", err)
			}
		}
	}
}

func (s *Store) tend(ctx context.Context, view *iceberg.View, name iceberg.Name) error {
	// Only a table that has been used since the start is in memory. To load all others could take long, and much memory.
	version := view.Loaded(name)
	if version == nil || IsSystemSchema(name.Namespace) || !version.IsOurs() {
		return nil
	}
	due := s.catalog.Due(version)
	if !due.Compact && !due.Sweep {
		return nil
	}
	err := s.subscriptions.CheckWritable(ctx, name)
	if err == nil {
		// A table that a transaction is changing waits for the next round, and holds up no other.
		err = s.Vacuum(ctx, name, due, locks.Waiter{Timeout: locks.NoWait})
	}
	if hasCode(err, pgerror.ObjectInUse) || hasCode(err, pgerror.LockNotAvailable) {
		return nil
	}
	return err
}

func hasCode(err error, code string) bool { return err != nil && pgerror.From(err, "").Code == code }
