package replica

import (
	"context"
	"sync"

	"serac/iceberg"
	"serac/internal/catalogdb"
	"serac/replication/destination"
	icebergdest "serac/replication/destination/iceberg"
	"serac/replication/internal/subscription"
	"serac/replication/internal/target"
	"serac/replication/source"
)

// Adjustments is the side table with the values that a replica cannot hold. It is made when the first one arrives.
type Adjustments struct {
	Name    iceberg.Name
	storage *subscription.Storage
	// output is the session's own, or that of a job's draft. It is nil until it is needed.
	output  *Output
	isDraft bool

	mu    sync.Mutex
	found *iceberg.Table
}

// Version finds or makes the table. Any goroutine may call it.
func (a *Adjustments) Version(ctx context.Context) (destination.Version, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for a.found == nil {
		state, err := a.storage.Catalog.State(ctx)
		if err != nil {
			return nil, err
		}
		if state.Has(a.Name) {
			a.found, err = state.Table(ctx, a.Name)
		} else {
			err = a.create(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
	return icebergdest.Version{Table: a.found}, nil
}

func (a *Adjustments) create(ctx context.Context) error {
	empty, err := iceberg.NewTable(a.storage.Catalog.Warehouse, a.Name, source.AdjustedColumns)
	if err != nil {
		return err
	}
	return a.storage.Catalog.Create(ctx, []*iceberg.Table{empty}, catalogdb.Nothing)
}

// openForInserts returns the table as part of the batch.
func (a *Adjustments) openForInserts(ctx context.Context) (*Output, error) {
	if a.output == nil {
		version, err := a.Version(ctx)
		if err != nil {
			return nil, err
		}
		open := openOutput
		if a.isDraft {
			open = openDraft
		}
		a.output = open(a.storage, a.Name, version, source.Table{}, "")
	}
	a.output.writes |= target.Inserts
	return a.output, nil
}
