// Package heap keeps replicas in heap tables, which are Serac's own and on the local disk.
//
// A batch is folded into Parquet files, which the Store reads in bulk at the commit.
package heap

import (
	"context"

	"serac/internal/row"
	"serac/replication/destination"
	"serac/replication/destination/internal/fold"
	"serac/replication/source"
	"serac/staging"
)

// Destination is the heaps of one store.
type Destination struct {
	store   Store
	staging *staging.Store
}

var _ destination.Forkable = (*table)(nil)

// New keeps the row index of a batch in staging.
func New(store Store, indexes *staging.Store) *Destination {
	return &Destination{store: store, staging: indexes}
}

// Holds implements destination.Destination.
func (*Destination) Holds(version destination.Version) bool {
	_, isOwn := version.(Version)
	return isOwn
}

// Open implements destination.Destination.
func (d *Destination) Open(version destination.Version, shape source.Table, stagingName string) destination.Table {
	committed := version.(Version).Stored
	config := fold.Config{FileTable: committed.FileTable(), Staging: d.staging, IndexName: stagingName}
	return &table{Batch: fold.NewBatch(base{committed}, shape, config), committed: committed}
}

// table implements destination.Table.
type table struct {
	*fold.Batch
	committed Stored
}

func (t *table) Version() destination.Version { return Version{t.committed} }

func (t *table) Seal(ctx context.Context, force bool) (destination.Change, error) {
	sealed, err := t.SealFiles(ctx, force)
	if sealed == nil {
		return nil, err
	}
	return &change{Sealed: sealed, table: t}, nil
}

// Version implements destination.Version.
type Version struct{ Stored Stored }

// Columns implements destination.Version.
func (v Version) Columns() []row.Column { return v.Stored.FileTable().Columns }

// Property implements destination.Version.
func (v Version) Property(name string) string { return v.Stored.LastWrite()[name] }

// Scan implements destination.Version.
func (v Version) Scan(ctx context.Context, columns []row.Column, visit func(row.Row) error) error {
	return v.Stored.Scan(ctx, columns, fold.WithoutAddress(visit))
}

// NewLoad implements destination.Version.
func (v Version) NewLoad() destination.Load { return fold.NewLoad(v.Stored.FileTable(), false) }

// base implements fold.Base.
type base struct{ Stored }

func (base) ID() string { return "" }

func (b base) NewReader(context.Context) (fold.Reader, error) { return b.Read, nil }
