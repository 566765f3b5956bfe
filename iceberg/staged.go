package iceberg

import (
	"context"
	"database/sql"

	"serac/internal/catalogdb"
)

// A staged version of a table is in the warehouse, but not in the catalog. It can be read, and changed
// further, until it is published or abandoned.

// Renamed returns the same version under another name.
func (t *Table) Renamed(name Name) *Table {
	return &Table{Name: name, Columns: t.Columns, warehouse: t.warehouse, metadata: t.metadata, metadataLocation: t.metadataLocation}
}

// Abandon deletes the files that staged versions have introduced.
func (w *Warehouse) Abandon(ctx context.Context, versions []*Table) {
	var locations []string
	for _, t := range versions {
		locations = append(locations, t.introduced...)
	}
	w.discard(ctx, locations)
}

// Revision is a change to the catalog's entries.
type Revision struct {
	// Removed are versions that the catalog has now. Their files stay until Purge.
	Removed, Added []*Table
	// Lost are removed whatever their version, which cannot be loaded.
	Lost []Name
	// Namespaces are added if true, and removed if false.
	Namespaces map[string]bool
	// Record may be nil. Otherwise it must call record, the step that shows the revision to this server's readers.
	// An external catalog has answered by then, so a lock that Record holds is never held during a wait for one.
	// The revision's names are held meanwhile, so no other holder of that lock may commit one of its tables.
	Record func(record func() error) error
}

func (r Revision) whileRecording(record func() error) error {
	if r.Record == nil {
		return record()
	}
	return r.Record(record)
}

// Publish makes a revision in one transaction with whatever also does.
func (c *Catalog) Publish(ctx context.Context, revision Revision, also func(*sql.Tx) error) error {
	if c.external != nil {
		return c.publishExternally(ctx, revision, also)
	}
	return revision.whileRecording(func() error { return c.publishHere(ctx, revision, also) })
}

func (c *Catalog) publishHere(ctx context.Context, revision Revision, also func(*sql.Tx) error) error {
	err := catalogdb.Transact(ctx, c.db, func(tx *sql.Tx) error {
		if err := revision.recordHere(tx); err != nil {
			return err
		}
		return also(tx)
	})
	if err != nil {
		return err
	}
	c.finishHere(ctx, revision)
	return nil
}

func (c *Catalog) finishHere(ctx context.Context, revision Revision) {
	successors := map[string]*Table{}
	for _, t := range revision.Added {
		successors[t.ID()] = t
	}
	for _, t := range revision.Removed {
		if c.forget(t.Name); successors[t.ID()] != nil {
			c.Warehouse.discard(ctx, t.metadataUnlistedBy(successors[t.ID()]))
		}
	}
	c.remember(revision.Added...)
}

func setNamespaces(tx *sql.Tx, namespaces map[string]bool) error {
	for namespace, exists := range namespaces {
		statement := `DELETE FROM iceberg_namespace_properties WHERE catalog_name = 'serac' AND namespace = $1`
		if exists {
			statement = addNamespace
		}
		if _, err := tx.Exec(statement, namespace); err != nil {
			return err
		}
	}
	return nil
}

func (r Revision) recordHere(tx *sql.Tx) error {
	for _, t := range r.Removed {
		if err := changeOne(tx, t, `DELETE FROM iceberg_tables`+whereVersion); err != nil {
			return err
		}
	}
	for _, name := range r.Lost {
		if _, err := tx.Exec(`DELETE FROM iceberg_tables`+whereName, name.Namespace, name.Table); err != nil {
			return err
		}
	}
	if err := setNamespaces(tx, r.Namespaces); err != nil {
		return err
	}
	if err := insertTables(tx, r.Added); err != nil {
		return err
	}
	return nil
}
