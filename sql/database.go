// Package sql gives statements their meaning: sessions, transactions, commands and queries.
package sql

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"

	"serac/iceberg/cache"
	"serac/iceberg/catalog"
	"serac/internal/cluster"
	"serac/internal/task"
	"serac/replication"
	"serac/sql/internal/activity"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
	"serac/sql/internal/units"
)

// Config is what a Database is made of.
type Config struct {
	// DB has Serac's own tables. Member is nil unless other servers may share it.
	DB          *sql.DB
	Member      *cluster.Member
	Catalog     *catalog.Catalog
	Cache       *cache.Cache
	Replication *replication.Service
	// Queries share QueryMemoryBytes, and spill into SpillDir beyond that.
	QueryMemoryBytes  int64
	SpillDir, HeapDir string
	// Release is Serac's version, for version().
	Release string
}

// Database is the one database of a server. It is safe for concurrent use.
type Database struct {
	config         Config
	engine         *query.Engine
	relations      *relations.Store
	sessions       activity.Registry
	background     task.Background
	stopBackground context.CancelFunc
}

// Open starts the query engine, and then the subscriptions.
func Open(ctx context.Context, config Config) (*Database, error) {
	// What is in SpillDir now is left from a crash.
	if err := os.RemoveAll(config.SpillDir); err != nil {
		return nil, err
	}
	config.Catalog.Warehouse.SpillDir = config.SpillDir
	engine, err := query.Open(ctx, config.Cache, config.SpillDir, config.HeapDir, config.QueryMemoryBytes)
	if err != nil {
		return nil, err
	}
	store, err := relations.Open(ctx, config.DB, config.Member, config.Catalog, engine,
		filepath.Join(config.SpillDir, "scratch"), config.Replication.Tables)
	if err != nil {
		return nil, errors.Join(err, engine.Close())
	}
	d := &Database{config: config, engine: engine, relations: store}
	backgroundCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	d.stopBackground = stop
	d.background.Supervise(backgroundCtx, store.Maintain)
	d.background.Supervise(backgroundCtx, config.Catalog.KeepFollowing)
	if err := config.Replication.Start(ctx, host{d}); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Close stops the subscriptions and the query engine. All sessions must have ended.
func (d *Database) Close() error {
	d.stopBackground()
	d.background.Wait()
	d.config.Replication.Close()
	return d.engine.Close()
}

// ParseSize reads a size as options spell it, such as "512MB".
func ParseSize(text string) (bytes int64, ok bool) { return units.Bytes(text) }
