package iceberg

import (
	"context"
	"strconv"

	"serac/iceberg"
	"serac/internal/row"
	"serac/replication/destination"
	"serac/replication/destination/internal/fold"
	"serac/replication/source"
)

// Version implements destination.Version.
type Version struct{ Table *iceberg.Table }

// TableOf returns nil for a version of another destination.
func TableOf(version destination.Version) *iceberg.Table {
	own, _ := version.(Version)
	return own.Table
}

// Columns implements destination.Version.
func (v Version) Columns() []row.Column { return v.Table.Columns }

// Property implements destination.Version.
func (v Version) Property(name string) string { return v.Table.Property(name) }

// Rows implements destination.Version.
func (v Version) Rows() int64 { return v.Table.EstimateRows() }

// Scan implements destination.Version.
func (v Version) Scan(ctx context.Context, columns []row.Column, visit func(row.Row) error) error {
	return v.Table.Scan(ctx, columns, fold.WithoutAddress(visit))
}

// ScanSpan implements destination.Version.
func (v Version) ScanSpan(
	ctx context.Context, columns []row.Column, span source.Span, visit func(row.Row) error,
) error {
	return v.Table.ScanSpan(ctx, columns, fold.SpanOf(columns, span), fold.WithoutAddress(visit))
}

// NewLoad implements destination.Version.
func (v Version) NewLoad() destination.Load { return fold.NewLoad(v.Table, loadConfig()) }

func loadConfig() fold.LoadConfig { return fold.LoadConfig{BecomesTable: true} }

// TakesLoadsOf implements destination.LaidOut.
func (v Version) TakesLoadsOf(earlier destination.Version) bool {
	written := TableOf(earlier)
	return written != nil && v.Table.TakesFilesOf(written)
}

// base implements fold.Base. A row's address is its data file, and its position there.
type base struct{ *iceberg.Table }

func (b base) ID() string { return strconv.FormatInt(b.SnapshotID(), 10) }

func (b base) VersionName() string { return b.ID() }

func (b base) NewReader(ctx context.Context) (fold.Reader, error) {
	files, _, err := b.Files(ctx)
	return fold.NewFileReader(b.Table, files, nil), err
}
