package iceberg

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"serac/internal/task"

	"serac/iceberg/internal/external"
	"serac/internal/catalogdb"
	"serac/internal/namelock"
)

// ErrConflict means that the catalog no longer holds the version that a change was made against.
var ErrConflict = errors.New("another writer changed the table first")

// Catalog is Iceberg's standard SQL catalog, under the name "serac", beside Serac's own tables.
type Catalog struct {
	Warehouse   *Warehouse
	Maintenance *Maintainer
	db          *sql.DB
	// external is nil unless other engines find the tables elsewhere, and vendor unless that hands out credentials.
	external  external.Catalog
	vendor    external.Vendor
	handshake handshake

	mu sync.Mutex
	// recent saves reading metadata again. An entry is used only if its location is the wanted one.
	recent map[Name]*Table
	// upkeep is by table id.
	upkeep map[string]*upkeep
	// held are the names that are being committed, or levelled with the external catalog.
	held  namelock.Set[Name]
	spent []spentFile
}

// NewCatalog returns the catalog in an open database.
func NewCatalog(db *sql.DB, warehouse *Warehouse) *Catalog {
	c := &Catalog{Warehouse: warehouse, db: db, recent: map[Name]*Table{}, upkeep: map[string]*upkeep{}}
	c.Maintenance = &Maintainer{c}
	return c
}

// View is the catalog at one instant.
type View struct {
	catalog    *Catalog
	locations  map[Name]string
	Namespaces map[string]bool
}

// View reads every table's pointer in one statement, so that it never shows part of a commit.
func (c *Catalog) View(ctx context.Context) (*View, error) {
	view := &View{catalog: c, locations: map[Name]string{}, Namespaces: map[string]bool{}}
	return view, catalogdb.Each(ctx, c.db, func(rows *sql.Rows) error {
		var name Name
		var location string
		err := rows.Scan(&name.Namespace, &name.Table, &location)
		if view.Namespaces[name.Namespace] = true; location != "" {
			view.locations[name] = location
		}
		return err
	}, `SELECT table_namespace, table_name, metadata_location FROM iceberg_tables
		WHERE catalog_name = 'serac' AND coalesce(iceberg_type, 'TABLE') = 'TABLE'
		UNION ALL SELECT namespace, '', '' FROM iceberg_namespace_properties WHERE catalog_name = 'serac'`)
}

// Has reports whether there is a table of that name.
func (v *View) Has(name Name) bool { return v.locations[name] != "" }

// Holds reports whether a version is its table's current one.
func (v *View) Holds(t *Table) bool { return v.locations[t.Name] == t.metadataLocation }

// Names lists the tables, in no order.
func (v *View) Names() iter.Seq[Name] { return maps.Keys(v.locations) }

// Table loads a table that the view has.
func (v *View) Table(ctx context.Context, name Name) (*Table, error) {
	location, c := v.locations[name], v.catalog
	if location == "" {
		return nil, fmt.Errorf("table %q is not in the catalog", name)
	}
	if t := v.Loaded(name); t != nil {
		return t, nil
	}
	c.vend(name, tableFolder(location))
	t, err := c.Warehouse.loadTable(ctx, name, location)
	if err == nil {
		c.remember(t)
	}
	return t, err
}

// Loaded returns a table if the view's version of it is in memory, and otherwise nil.
func (v *View) Loaded(name Name) *Table {
	v.catalog.mu.Lock()
	defer v.catalog.mu.Unlock()
	if t := v.catalog.recent[name]; t != nil && v.Holds(t) {
		return t
	}
	return nil
}

func (c *Catalog) remember(tables ...*Table) {
	for _, t := range tables {
		c.vend(t.Name, t.metadata.Location())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range tables {
		c.recent[t.Name] = t
	}
}

func (c *Catalog) forget(name Name) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.recent, name)
}

// inParallel calls work for 0 to count-1, several at a time.
func inParallel(ctx context.Context, count int, work func(context.Context, int) error) error {
	group, ctx := task.WithContext(ctx)
	group.SetLimit(concurrentRequests)
	for i := range count {
		group.Go(func() error { return work(ctx, i) })
	}
	return group.Wait()
}

func storeAll(ctx context.Context, count int, store func(context.Context, int) (*Table, error)) ([]*Table, error) {
	tables := make([]*Table, count)
	return tables, inParallel(ctx, count, func(ctx context.Context, i int) (err error) {
		tables[i], err = store(ctx, i)
		return err
	})
}

// Create adds new tables and their namespaces, in one transaction with whatever also does.
func (c *Catalog) Create(ctx context.Context, tables []*Table, also func(*sql.Tx) error) error {
	stored, err := storeAll(ctx, len(tables), func(ctx context.Context, i int) (*Table, error) {
		return tables[i].storeVersion(ctx, tables[i].metadata)
	})
	if err != nil {
		c.Warehouse.Purge(ctx, slices.DeleteFunc(stored, func(t *Table) bool { return t == nil }))
		return err
	}
	if c.external != nil {
		return c.publishExternally(ctx, Revision{Added: stored}, also)
	}
	var refusal error
	err = catalogdb.Transact(ctx, c.db, func(tx *sql.Tx) error {
		refusal = insertTables(tx, stored)
		if refusal == nil {
			refusal = also(tx)
		}
		return refusal
	})
	if refusal != nil {
		c.Warehouse.Purge(ctx, stored)
	}
	if err == nil {
		c.remember(stored...)
	}
	return err
}

const addNamespace = `INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value)
	VALUES ('serac', $1, 'exists', 'true') ON CONFLICT DO NOTHING`

func insertTables(tx *sql.Tx, tables []*Table) error {
	for _, t := range tables {
		_, err := tx.Exec(addNamespace, t.Name.Namespace)
		if err != nil {
			return err
		}
		err = changeOne(tx, t, `INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location, iceberg_type)
			VALUES ('serac', $1, $2, $3, 'TABLE') ON CONFLICT DO NOTHING`)
		if err != nil {
			return err
		}
	}
	return nil
}

// changeOne runs a statement whose last parameters are the table's namespace, name and metadata location.
func changeOne(tx *sql.Tx, t *Table, statement string, first ...any) error {
	result, err := tx.Exec(statement, append(first, t.Name.Namespace, t.Name.Table, t.metadataLocation)...)
	if err != nil {
		return err
	}
	changed, err := result.RowsAffected()
	if err == nil && changed != 1 {
		err = fmt.Errorf("table %q: %w", t.Name, ErrConflict)
	}
	return err
}

const (
	whereName    = ` WHERE catalog_name = 'serac' AND table_namespace = $1 AND table_name = $2`
	whereVersion = whereName + ` AND metadata_location = $3`
	swapVersion  = `UPDATE iceberg_tables SET previous_metadata_location = metadata_location, metadata_location = $1
		WHERE catalog_name = 'serac' AND table_namespace = $2 AND table_name = $3 AND metadata_location = $4`
)

// Purge deletes the folders of tables that are not in the catalog. A folder that another engine chose may
// hold more than the table, and is left alone.
func (w *Warehouse) Purge(ctx context.Context, tables []*Table) {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	for _, t := range tables {
		if !t.ownsFolder() {
			continue
		}
		if err := w.deleteFolder(ctx, t.metadata.Location()); err != nil {
			slog.Warn("could not delete a table's files", "location", t.metadata.Location(), "error", err)
		}
		w.unvend(t.metadata.Location())
	}
}
