package heap

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"

	"serac/iceberg"
	"serac/replication/destination"
	"serac/replication/destination/internal/fold"
)

// change implements destination.Change.
type change struct {
	*fold.Sealed
	table *table
}

// Prepare implements destination.Destination. It reads each change's files into the store.
func (d *Destination) Prepare(ctx context.Context, changes []destination.Change) (destination.Commit, error) {
	defer func() {
		for _, given := range changes {
			given.Discard(ctx)
		}
	}()
	c := &commit{store: d.store}
	for _, given := range changes {
		own := given.(*change)
		next, err := own.table.committed.Write(ctx, own.Change)
		if err != nil {
			//nolint:errorlint // Without its SQLSTATE the error counts as transient, as a shortage in the store is.
			return nil, fmt.Errorf("table %q: %v", own.Table.Name, err)
		}
		c.tables = append(c.tables, own.table)
		c.versions = append(c.versions, next)
		if own.EndsCopy {
			c.copies = append(c.copies, next.LoadTable())
		}
	}
	return c, nil
}

// commit implements destination.Commit.
type commit struct {
	store    Store
	tables   []*table
	versions []Stored
	// copies have the files of loads, which nothing needs after the commit. A crash may have left more there.
	copies []*iceberg.Table
	// open is nil but between Begin and End.
	open StoreCommit
}

func (c *commit) Begin() { c.open = c.store.BeginCommit(c.versions) }

func (c *commit) Record(tx *sql.Tx) error { return c.open.Record(tx) }

func (c *commit) End(committed bool) {
	if c.open != nil {
		c.open.End(committed)
		c.open = nil
	}
}

func (c *commit) Publish(ctx context.Context) error {
	for _, copied := range c.copies {
		if err := copied.Warehouse.DeleteFolder(ctx, copied.Metadata.Location()); err != nil {
			slog.Warn("could not delete the files of a copy", "table", copied.Name.String(), "error", err)
		}
	}
	for i, t := range c.tables {
		// The store has given the rows new addresses.
		t.DropIndex()
		t.committed = c.versions[i]
		t.Rebase(base{t.committed}, t.committed.FileTable())
	}
	return nil
}
