package target

import (
	"context"
	"database/sql"
	"time"

	"serac/iceberg"
	"serac/iceberg/warehouse"
	"serac/internal/row"
	"serac/replication/destination/heap"
)

// Host is the server whose tables and roles a subscription uses. A role is named by its id.
type Host interface {
	// Targets has nil for each name that is free. It refuses a name that nothing can replicate into.
	Targets(ctx context.Context, writer Writer, names []iceberg.Name) ([]*Target, error)
	// IsSuperuser reports false for a role that does not exist.
	IsSuperuser(ctx context.Context, role string) (bool, error)
	// Conversion returns nil if the cells need none.
	Conversion(from, to row.Column) (Conversion, error)
	// Own gives new schemas and tables to a role, in the transaction that makes them.
	Own(tx *sql.Tx, role string, schemas []string, tables []*iceberg.Table) error
	// Rename moves a table to a name that is free, in one transaction with whatever also does.
	// It fails with 42P07 otherwise.
	Rename(ctx context.Context, writer Writer, from, to iceberg.Name, also func(*sql.Tx) error) error
	// SetParents replaces a subscription's parents. It has an error for each that it has refused, or nil.
	SetParents(ctx context.Context, writer Writer, set ParentSet) (refusals []error, _ error)
	// DropParents frees the names that partitioned parents have. Targets counts those as free already.
	DropParents(ctx context.Context, writer Writer, names []iceberg.Name) error
	// OldestQuery returns the time from which the oldest running query may read versions, or else the present.
	OldestQuery() time.Time
	// Hold counts as such a query until it is released. It keeps the versions that are committed now readable.
	Hold(ctx context.Context) (release func(), err error)
	// Scratch is a local warehouse that queries can read, and that a restart empties.
	Scratch() *warehouse.Warehouse
	// Heaps has the rows of the heap tables.
	Heaps() heap.Store
}

// ParentSet is all the parents of a subscription, at one review of its source.
type ParentSet struct {
	// Subscription is its id, and Replicas are the tables that it feeds.
	Subscription string
	Replicas     []iceberg.Name
	Parents      []Parent
	// Reached is set once the replicas are at the review's position. Until then a parent keeps the children that
	// match the replicas' rows, and queries get a warning if that list is about to change.
	Reached bool
}

// Parent has a query of one name read several replicas.
type Parent struct {
	Name iceberg.Name
	// SourceID follows a partitioned parent through renames.
	SourceID string
	// Partitioned is set if no replica has the name.
	Partitioned bool
	// Columns are the source's.
	Columns  []row.Column
	Children []iceberg.Name
	// Lacks has the source's names of the children that have no replica.
	Lacks []string
	// Supersedes is set if a replica that the subscription has let go has its name, and may be dropped.
	Supersedes bool
}
