package iceberg

import (
	"cmp"
	"context"
	"fmt"

	"serac/iceberg"
	"serac/replication/destination"
)

// Audit implements destination.Shared. Another engine may compact a table, but not change its rows.
func (d *Destination) Audit(
	ctx context.Context, version destination.Version, subscriptionID string,
) (rewritten bool, _ error) {
	found := TableOf(version)
	if err := d.checkLineage(ctx, found, subscriptionID); err != nil {
		return false, err
	}
	return found.Snapshots().RewrittenByOthers(), nil
}

func (d *Destination) checkLineage(ctx context.Context, found *iceberg.Table, subscriptionID string) error {
	if found.Property(destination.IDProperty) != subscriptionID {
		return destination.ErrRowsChanged
	}
	switch found.Snapshots().Lineage() {
	case iceberg.Changed:
		return destination.ErrRowsChanged
	case iceberg.Untraceable:
		return destination.ErrHistoryLost
	case iceberg.Compacted:
		// That is a commit of its own, so the version is out of date afterwards.
		return cmp.Or(d.catalog.AcceptCompaction(ctx, found), iceberg.ErrConflict)
	default:
		return nil
	}
}

// CheckCurrent implements destination.Shared.
func (d *Destination) CheckCurrent(ctx context.Context, versions []destination.Version) error {
	state, err := d.catalog.State(ctx)
	if err != nil {
		return err
	}
	for _, version := range versions {
		if found := TableOf(version); !state.IsCurrent(found) {
			return fmt.Errorf("table %q: %w", found.Name, iceberg.ErrConflict)
		}
	}
	return nil
}
