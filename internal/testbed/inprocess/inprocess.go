// Package inprocess puts a whole database together in a test's own process.
package inprocess

import (
	"context"
	dbsql "database/sql"
	"errors"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/iceberg/cache"
	"serac/iceberg/catalog"
	"serac/iceberg/warehouse"
	"serac/internal/catalogdb"
	"serac/replication"
	"serac/sql"
	"serac/staging"
)

// Options say where a database is, and what comes between it and its storage.
type Options struct {
	Dir, Warehouse, Password string
	// Catalog, unless it is nil, opens catalog.db by the driver's name for it.
	Catalog func(address string) *dbsql.DB
	Staging staging.Options
}

// Open returns a database, and the function that closes it.
func Open(t testing.TB, options Options) (*sql.Database, func() error) {
	t.Helper()
	ctx := context.Background()
	path := func(name string) string { return filepath.Join(options.Dir, name) }
	db, err := catalogdb.Open(ctx, path("catalog.db"))
	require.NoError(t, err)
	if options.Catalog != nil {
		require.NoError(t, db.Close())
		db = options.Catalog(catalogdb.Address(path("catalog.db")))
	}
	key, err := catalogdb.LoadKey(ctx, db, path("secret.key"))
	require.NoError(t, err)
	files, err := warehouse.Open(ctx, options.Warehouse)
	require.NoError(t, err)
	files.AwaitStore(ctx)
	fileCache, err := cache.New(files, path("staging/cache"), 1<<30)
	require.NoError(t, err)
	store, err := staging.Open(path("staging/badger"), options.Staging)
	require.NoError(t, err)
	tables := catalog.New(db, files)
	database, err := sql.Open(ctx, sql.Config{
		DB: db, Catalog: tables, Cache: fileCache, Replication: replication.New(db, key, tables, store, nil),
		QueryMemoryBytes: 256 << 20, SpillDir: path("staging/spill"), HeapDir: path("heap"),
	})
	require.NoError(t, err)
	_, err = database.CreateSuperuser(ctx, options.Password)
	require.NoError(t, err)
	return database, func() error { return errors.Join(database.Close(), store.Close(), files.Close(), db.Close()) }
}
