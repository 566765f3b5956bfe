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
	return &table{Batch: d.newBatch(committed, shape, stagingName), committed: committed}
}

// OpenDraft implements destination.Destination.
func (d *Destination) OpenDraft(version destination.Version, shape source.Table, stagingName string) destination.Draft {
	return &fold.Draft{Batch: d.newBatch(version.(Version).Stored, shape, stagingName)}
}

func (d *Destination) newBatch(committed Stored, shape source.Table, stagingName string) *fold.Batch {
	return fold.NewBatch(base{committed}, shape, fold.Config{
		FileTable: committed.FileTable(), Loads: loadConfig(committed), Staging: d.staging, IndexName: stagingName,
	})
}

func loadConfig(version Stored) fold.LoadConfig {
	return fold.LoadConfig{LastingIDs: version.ColumnIDs()}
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

// Rows implements destination.Version.
func (v Version) Rows() int64 { return v.Stored.Rows() }

// Scan implements destination.Version.
func (v Version) Scan(ctx context.Context, columns []row.Column, visit func(row.Row) error) error {
	return v.Stored.Scan(ctx, columns, fold.WithoutAddress(visit))
}

// ScanSpan implements destination.Version.
func (v Version) ScanSpan(
	ctx context.Context, columns []row.Column, span source.Span, visit func(row.Row) error,
) error {
	return v.Stored.ScanSpan(ctx, columns, fold.SpanOf(columns, span), fold.WithoutAddress(visit))
}

// NewLoad implements destination.Version.
func (v Version) NewLoad() destination.Load {
	return fold.NewLoad(v.Stored.LoadTable(), loadConfig(v.Stored))
}

// base implements fold.Base.
type base struct{ Stored }

func (base) ID() string { return "" }

func (b base) NewReader(context.Context) (fold.Reader, error) { return b.Read, nil }
