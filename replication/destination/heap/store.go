package heap

import (
	"context"
	"database/sql"
	"iter"

	"serac/iceberg"
	"serac/internal/row"
)

// Store has the rows of heaps. The server's is DuckDB.
type Store interface {
	// BeginCommit comes just before the catalog's transaction that makes some versions the latest.
	BeginCommit(versions []Stored) StoreCommit
}

// StoreCommit has the meaning of destination.Commit. End is called once.
type StoreCommit interface {
	Record(tx *sql.Tx) error
	End(committed bool)
}

// Stored is one version of a heap. A row's address is a location and a position there, and holds in this version alone.
type Stored interface {
	// FileTable is where Parquet files for Write go, on the local disk. Rows are read and written in its columns.
	FileTable() *iceberg.Table
	// LoadTable is FileTable for loads. Its folder is the same for all versions of the heap, and outlasts a restart.
	// FileTable can read its files.
	LoadTable() *iceberg.Table
	// ColumnIDs follow the columns from version to version, as the field ids of those tables do not.
	ColumnIDs() []int
	// VersionName tells the version from the heap's others.
	VersionName() string
	// Rows is that of destination.Version.
	Rows() int64
	// LastWrite returns the properties of the change that made the version.
	LastWrite() map[string]string
	// Scan visits some columns of all rows, with their addresses.
	Scan(ctx context.Context, columns []row.Column, visit func(location string, position uint32, r row.Row) error) error
	// ScanSpan is Scan for the rows in a span, whose column is one of those.
	ScanSpan(ctx context.Context, columns []row.Column, span iceberg.Span, visit iceberg.RowVisitor) error
	// Read visits some columns of the rows at some positions, which must rise.
	Read(
		ctx context.Context, location string, columns []row.Column, positions iter.Seq[int64], visit func(
			int64, row.Row,
		) error,
	) error
	// Write reads files of new rows and of deletes into the next version. Nobody sees that until it is committed.
	Write(ctx context.Context, files iceberg.Change) (Stored, error)
}
