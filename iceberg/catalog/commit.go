package catalog

import (
	"context"
	"database/sql"

	"serac/iceberg"
	"serac/iceberg/internal/metafile"
	"serac/iceberg/warehouse"
	"serac/internal/catalogdb"
)

// PendingCommit gives several tables a new snapshot at once, in three steps:
//
//	commit, err := c.PrepareCommit(ctx, changes) // writes manifests and metadata files
//	defer commit.Close()
//	err = commit.Record(tx)                      // moves the pointers, in the caller's transaction
//	err = tx.Commit()                            // Serac's readers now see the new versions
//	versions, err := commit.Publish(ctx)         // so do those of an external catalog
//
// Only the first and the last wait for the warehouse or an external catalog, so the caller may hold a lock that queries
// need around its transaction. It must take that lock after PrepareCommit, which locks the tables' names.
//
// Once Record has been called the outcome of a failure may be unknown, so the changes' files must stay.
type PendingCommit struct {
	catalog *Catalog
	changes []iceberg.Change
	// names and next are in the order of changes.
	names []iceberg.Name
	next  []*iceberg.Table
	// published are the versions that an external catalog had last.
	published map[iceberg.Name]*iceberg.Table
	// unlock is nil once the commit is closed.
	unlock func()
}

// Commit prepares, records and publishes some changes. The function also runs in the transaction that records them.
func (c *Catalog) Commit(
	ctx context.Context, changes []iceberg.Change, also func(*sql.Tx) error,
) ([]*iceberg.Table, error) {
	commit, err := c.PrepareCommit(ctx, changes)
	if err != nil {
		return nil, err
	}
	defer commit.Close()
	return commit.Commit(ctx, also)
}

// Commit records the changes in a transaction of their own, in which the function also runs, and publishes them.
func (p *PendingCommit) Commit(ctx context.Context, also func(*sql.Tx) error) ([]*iceberg.Table, error) {
	if err := p.catalog.transact(ctx, p.Record, also); err != nil {
		return nil, err
	}
	return p.Publish(ctx)
}

// Versions returns what the changes will make of their tables, in their order.
func (p *PendingCommit) Versions() []*iceberg.Table { return p.next }

// transact runs two steps in one transaction.
func (c *Catalog) transact(ctx context.Context, record, also func(*sql.Tx) error) error {
	return catalogdb.Transact(ctx, c.local.db, func(tx *sql.Tx) error {
		if err := record(tx); err != nil {
			return err
		}
		return also(tx)
	})
}

// PrepareCommit stores the versions that the changes make, and locks the tables' names until Publish or Close.
func (c *Catalog) PrepareCommit(ctx context.Context, changes []iceberg.Change) (*PendingCommit, error) {
	p := &PendingCommit{catalog: c, changes: changes, next: make([]*iceberg.Table, len(changes))}
	for _, change := range changes {
		p.names = append(p.names, change.Table.Name)
	}
	err := warehouse.InParallel(ctx, len(changes), func(ctx context.Context, i int) (err error) {
		p.next[i], err = changes[i].Stage(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	// This comes last, so that another engine's commit has little time to slip in unnoticed.
	if c.IsExternal() {
		if err := c.follower.lockedWithRetry(ctx, p.names, func() error { return p.catchUp(ctx) }); err != nil {
			return nil, err
		}
	}
	p.unlock, err = c.local.names.Lock(ctx, p.names...)
	if err != nil {
		return nil, err
	}
	return p, nil
}

// catchUp brings other engines' commits into the local catalog, so that Record notices them as a conflict.
func (p *PendingCommit) catchUp(ctx context.Context) error {
	if err := p.catalog.follower.follow(ctx, p.names, nil); err != nil {
		return err
	}
	state, err := p.catalog.State(ctx)
	if err != nil {
		return err
	}
	p.published = map[iceberg.Name]*iceberg.Table{}
	for _, name := range p.names {
		p.published[name] = state.Loaded(name)
	}
	return nil
}

// Record moves each table's pointer. It fails with iceberg.ErrConflict if a table has left the version that its change
// was made against.
func (p *PendingCommit) Record(tx *sql.Tx) error {
	for i, change := range p.changes {
		base := change.Table
		if err := swapVersion(tx, base.Name, base.MetadataLocation(), p.next[i].MetadataLocation()); err != nil {
			return err
		}
		if p.catalog.IsExternal() {
			if err := markUnpublished(tx, base); err != nil {
				return err
			}
		}
	}
	return nil
}

// Publish sends the new versions to an external catalog, deletes the metadata files that have dropped out of their
// logs, and returns the versions. Call it after the transaction has committed. After an error the commit stands, and
// Catalog.Follow publishes it.
func (p *PendingCommit) Publish(ctx context.Context) ([]*iceberg.Table, error) {
	c := p.catalog
	c.local.remember(p.next...)
	p.Close()
	var unlisted []string
	for i, change := range p.changes {
		unlisted = append(unlisted, metafile.Unlisted(change.Table.Metadata, p.next[i].Metadata)...)
	}
	if c.IsExternal() {
		if err := c.follower.lockedWithRetry(ctx, p.names, func() error { return p.send(ctx) }); err != nil {
			return nil, err
		}
	}
	c.Warehouse.Discard(ctx, unlisted)
	return p.next, nil
}

// send replaces the new versions by those that the external catalog makes of them.
func (p *PendingCommit) send(ctx context.Context) error {
	if err := p.catalog.follower.follow(ctx, p.names, p.published); err != nil {
		return err
	}
	state, err := p.catalog.State(ctx)
	if err != nil {
		return err
	}
	for i, sent := range p.next {
		if !state.Has(sent.Name) {
			return named(sent.Name, iceberg.ErrConflict)
		}
		now, err := state.Table(ctx, sent.Name)
		if err != nil {
			return err
		}
		if now.SnapshotID() != sent.SnapshotID() ||
			!now.Metadata.CurrentSchema().Equals(sent.Metadata.CurrentSchema()) {
			return named(sent.Name, iceberg.ErrConflict)
		}
		p.next[i] = now
	}
	return nil
}

// Close unlocks the names. It may be called more than once.
func (p *PendingCommit) Close() {
	if p.unlock == nil {
		return
	}
	for _, next := range p.next {
		p.catalog.Maintenance.Unmark(next)
	}
	p.unlock()
	p.unlock = nil
}
