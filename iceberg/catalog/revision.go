package catalog

import (
	"context"
	"database/sql"
	"slices"

	"serac/iceberg"
	"serac/iceberg/internal/metafile"
	"serac/iceberg/warehouse"
	"serac/internal/catalogdb"
)

// Revision is a change to the catalog's entries. A table that is altered or renamed is both removed and added.
type Revision struct {
	// Removed are versions that the catalog has now. Their files stay until iceberg.Purge.
	Removed, Added []*iceberg.Table
	// Lost are removed whatever their version, which cannot be loaded.
	Lost []iceberg.Name
	// Namespaces are added if true, and removed if false.
	Namespaces map[string]bool
}

// PendingRevision makes a revision in steps, of which only Record is in the caller's transaction:
//
//	pending, err := c.PrepareRevision(ctx, revision) // an external catalog takes it, or refuses it
//	defer pending.Close()
//	err = pending.Record(tx)
//	err = tx.Commit()                                // Serac's readers now see it
//	pending.Finish(ctx)                              // or, after an error, pending.Abort(ctx, err)
//
// As with a PendingCommit, the caller may hold a lock that queries need around its transaction, and only there.
type PendingRevision struct {
	revision Revision
	local    *local
	// external is nil unless there is an external catalog.
	external *externalRevision
}

// PrepareRevision makes the revision in an external catalog, if there is one. The tables' names are then locked until
// Finish, Abort or Close.
func (c *Catalog) PrepareRevision(ctx context.Context, revision Revision) (*PendingRevision, error) {
	p := &PendingRevision{revision: revision, local: c.local}
	if c.IsExternal() {
		p.external = newExternalRevision(c.follower, revision)
		if err := p.external.prepare(ctx); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Record changes the catalog's entries. It fails with iceberg.ErrConflict if a removed version is not current, or if
// an added name is taken.
func (p *PendingRevision) Record(tx *sql.Tx) error {
	if p.external != nil {
		return p.external.record(tx)
	}
	for _, t := range p.revision.Removed {
		if err := changeOne(tx, deleteTable+` AND metadata_location = $3`, t.Name, t.MetadataLocation()); err != nil {
			return err
		}
	}
	for _, name := range p.revision.Lost {
		if _, err := tx.Exec(deleteTable, name.Namespace, name.Table); err != nil {
			return err
		}
	}
	if err := setNamespaces(tx, p.revision.Namespaces); err != nil {
		return err
	}
	return insertTables(tx, p.revision.Added)
}

// Finish caches the new versions, deletes the metadata files that have dropped out of a log, and closes the revision.
// Call it after the transaction has committed.
func (p *PendingRevision) Finish(ctx context.Context) {
	defer p.Close()
	if p.external != nil {
		p.local.remember(p.external.Added...)
		return
	}
	successors := map[string]*iceberg.Table{}
	for _, t := range p.revision.Added {
		successors[t.ID()] = t
	}
	var unlisted []string
	for _, t := range p.revision.Removed {
		p.local.forget(t.Name)
		if next := successors[t.ID()]; next != nil {
			unlisted = append(unlisted, metafile.Unlisted(t.Metadata, next.Metadata)...)
		}
	}
	p.local.remember(p.revision.Added...)
	p.local.warehouse.Discard(ctx, unlisted)
}

// Abort undoes what it can in an external catalog, and returns the error to report. Call it after the transaction has
// failed.
func (p *PendingRevision) Abort(ctx context.Context, cause error) error {
	if p.external == nil {
		return cause
	}
	cause = p.external.undo(ctx, cause)
	p.Close() // blame may lock other names
	return p.external.follower.blame(ctx, cause)
}

// Close unlocks the names. It may be called more than once.
func (p *PendingRevision) Close() {
	if p.external != nil {
		p.external.unlock()
	}
}

// Revise prepares, records and finishes a revision, or aborts it if the transaction fails. The function also runs in
// that transaction.
func (c *Catalog) Revise(ctx context.Context, revision Revision, also func(*sql.Tx) error) error {
	pending, err := c.PrepareRevision(ctx, revision)
	if err != nil {
		return err
	}
	defer pending.Close()
	// A cancel must not stop the transaction, since an external catalog has the revision already.
	if err := c.transact(context.WithoutCancel(ctx), pending.Record, also); err != nil {
		return pending.Abort(ctx, err)
	}
	pending.Finish(ctx)
	return nil
}

// Create adds new tables and their namespaces, with whatever also does in the same transaction.
func (c *Catalog) Create(ctx context.Context, tables []*iceberg.Table, also func(*sql.Tx) error) error {
	stored := make([]*iceberg.Table, len(tables))
	err := warehouse.InParallel(ctx, len(tables), func(ctx context.Context, i int) (err error) {
		stored[i], err = tables[i].Store(ctx, tables[i].Metadata)
		return err
	})
	if err != nil {
		iceberg.Purge(ctx, slices.DeleteFunc(stored, func(t *iceberg.Table) bool { return t == nil }))
		return err
	}
	if c.IsExternal() {
		return c.Revise(ctx, Revision{Added: stored}, also)
	}
	// The files stay if the commit itself fails, since its outcome may be unknown.
	rolledBack := false
	err = catalogdb.Transact(ctx, c.local.db, func(tx *sql.Tx) error {
		rolledBack = true
		if err := insertTables(tx, stored); err != nil {
			return err
		}
		err := also(tx)
		rolledBack = err != nil
		return err
	})
	if rolledBack {
		iceberg.Purge(ctx, stored)
	}
	if err != nil {
		return err
	}
	c.local.remember(stored...)
	return nil
}
