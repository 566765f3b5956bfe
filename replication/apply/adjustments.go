package apply

import (
	"context"
	"database/sql"
	"sync"

	"serac/iceberg"
	"serac/replication/internal/fold"
	"serac/replication/internal/subscription"
	"serac/replication/internal/target"
	"serac/replication/source"
)

// adjustments is the side table with the values that a replica cannot hold. It is made when the first one arrives.
type adjustments struct {
	storage Storage
	name    iceberg.Name

	mu    sync.Mutex
	found *iceberg.Table

	// batch is the session's own, and nil until it is needed.
	batch *table
}

// open may be called by any goroutine.
func (a *adjustments) open(ctx context.Context) (*iceberg.Table, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for catalog := a.storage.Catalog; a.found == nil; {
		view, err := catalog.State(ctx)
		if err == nil && view.Has(a.name) {
			a.found, err = view.Table(ctx, a.name)
		} else if err == nil {
			err = a.create(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
	return a.found, nil
}

func (a *adjustments) create(ctx context.Context) error {
	empty, err := iceberg.NewTable(a.storage.Catalog.Warehouse, a.name, source.AdjustedColumns)
	if err != nil {
		return err
	}
	return a.storage.Catalog.Create(ctx, []*iceberg.Table{empty}, func(*sql.Tx) error { return nil })
}

// table returns the side table as one that takes inserts.
func (a *adjustments) table(ctx context.Context) (*table, error) {
	if a.batch != nil {
		return a.batch, nil
	}
	found, err := a.open(ctx)
	if err != nil {
		return nil, err
	}
	replica := fold.NewReplica(&target.Target{Table: found}, source.Table{}, a.storage.Staging, "")
	a.batch = &table{Plan: Plan{Table: subscription.Table{Target: a.name}}, replica: replica}
	return a.batch, nil
}
