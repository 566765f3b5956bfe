package catalog

import (
	"context"
	"database/sql"
	"sync"

	"serac/iceberg"
	"serac/iceberg/warehouse"
	"serac/internal/catalogdb"
	"serac/internal/namelock"
)

// local is the SQL catalog, under the name "serac", with the versions that were used last.
type local struct {
	db        *sql.DB
	warehouse *warehouse.Warehouse
	// names locks the tables that are being committed, or compared with the external catalog.
	names namelock.Set[iceberg.Name]
	// vend is told a table's folder before its files are used.
	vend func(name iceberg.Name, folder string)

	mu sync.Mutex
	// recent saves reading metadata again. An entry is used only if its location is the wanted one.
	recent map[iceberg.Name]*iceberg.Table
}

func newLocal(db *sql.DB, w *warehouse.Warehouse) *local {
	return &local{db: db, warehouse: w, vend: func(iceberg.Name, string) {}, recent: map[iceberg.Name]*iceberg.Table{}}
}

// state reads every table's pointer in one statement, so that it never shows part of a commit.
func (l *local) state(ctx context.Context) (*State, error) {
	s := &State{local: l, locations: map[iceberg.Name]string{}, Namespaces: map[string]bool{}}
	return s, catalogdb.Each(ctx, l.db, func(rows *sql.Rows) error {
		var name iceberg.Name
		var location string
		err := rows.Scan(&name.Namespace, &name.Table, &location)
		s.Namespaces[name.Namespace] = true
		if location != "" {
			s.locations[name] = location
		}
		return err
	}, `SELECT table_namespace, table_name, metadata_location FROM iceberg_tables
		WHERE catalog_name = 'serac' AND coalesce(iceberg_type, 'TABLE') = 'TABLE'
		UNION ALL SELECT namespace, '', '' FROM iceberg_namespace_properties WHERE catalog_name = 'serac'`)
}

// table returns the current version.
func (l *local) table(ctx context.Context, name iceberg.Name) (*iceberg.Table, error) {
	state, err := l.state(ctx)
	if err != nil {
		return nil, err
	}
	return state.Table(ctx, name)
}

// unpublished returns the tables whose last commit the external catalog may lack, each with the location that it had
// there.
func (l *local) unpublished(ctx context.Context) (map[iceberg.Name]string, error) {
	bases := map[iceberg.Name]string{}
	return bases, catalogdb.Each(ctx, l.db, func(rows *sql.Rows) error {
		var name iceberg.Name
		var location string
		err := rows.Scan(&name.Namespace, &name.Table, &location)
		bases[name] = location
		return err
	}, `SELECT table_namespace, table_name, base_location FROM serac_unpublished`)
}

func (l *local) remember(tables ...*iceberg.Table) {
	for _, t := range tables {
		l.vend(t.Name, t.Metadata.Location())
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, t := range tables {
		l.recent[t.Name] = t
	}
}

func (l *local) forget(name iceberg.Name) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.recent, name)
}

// mirror points a name at the version that the external catalog has, or frees the name if that is nil.
func (l *local) mirror(tx *sql.Tx, name iceberg.Name, version *iceberg.Table) error {
	if err := removeName(tx, name); err != nil || version == nil {
		l.forget(name)
		return err
	}
	l.remember(version)
	return insertTables(tx, []*iceberg.Table{version})
}

const (
	addNamespace = `INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value)
	VALUES ('serac', $1, 'exists', 'true') ON CONFLICT DO NOTHING`
	insertTable = `INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location, iceberg_type)
	VALUES ('serac', $1, $2, $3, 'TABLE') ON CONFLICT DO NOTHING`
	deleteTable = `DELETE FROM iceberg_tables WHERE catalog_name = 'serac' AND table_namespace = $1 AND table_name = $2`
)

// changeOne runs a statement whose last parameters are a table's namespace, name and metadata location. It fails
// with iceberg.ErrConflict unless exactly one row changes.
func changeOne(tx *sql.Tx, statement string, name iceberg.Name, location string, first ...any) error {
	result, err := tx.Exec(statement, append(first, name.Namespace, name.Table, location)...)
	if err != nil {
		return err
	}
	changed, err := result.RowsAffected()
	if err != nil || changed == 1 {
		return err
	}
	return named(name, iceberg.ErrConflict)
}

func swapVersion(tx *sql.Tx, name iceberg.Name, from, to string) error {
	const swap = `UPDATE iceberg_tables SET previous_metadata_location = metadata_location, metadata_location = $1
		WHERE catalog_name = 'serac' AND table_namespace = $2 AND table_name = $3 AND metadata_location = $4`
	return changeOne(tx, swap, name, from, to)
}

// markUnpublished records that a table has a commit which the external catalog lacks. base is the version that the
// external catalog has; if the table is marked already, the earlier base stays.
func markUnpublished(tx *sql.Tx, base *iceberg.Table) error {
	return changeOne(tx, `INSERT INTO serac_unpublished VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		base.Name, base.MetadataLocation())
}

func insertTables(tx *sql.Tx, tables []*iceberg.Table) error {
	for _, t := range tables {
		if _, err := tx.Exec(addNamespace, t.Name.Namespace); err != nil {
			return err
		}
		if err := changeOne(tx, insertTable, t.Name, t.MetadataLocation()); err != nil {
			return err
		}
	}
	return nil
}

// removeName removes a table whatever its version, and its mark as unpublished.
func removeName(tx *sql.Tx, name iceberg.Name) error {
	if _, err := tx.Exec(deleteTable, name.Namespace, name.Table); err != nil {
		return err
	}
	_, err := tx.Exec(`DELETE FROM serac_unpublished WHERE table_namespace = $1 AND table_name = $2`,
		name.Namespace, name.Table)
	return err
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
