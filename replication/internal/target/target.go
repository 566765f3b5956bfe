// Package target is what replication asks of the tables that it writes, and of the server that has them.
package target

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"strings"
	"time"

	"serac/iceberg"
	"serac/iceberg/warehouse"
	"serac/internal/row"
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
	// Rename moves a table to a name that is free, in one transaction with whatever also does. It fails with 42P07 otherwise.
	Rename(ctx context.Context, writer Writer, from, to iceberg.Name, also func(*sql.Tx) error) error
	// SetParents replaces a subscription's parents. It has an error for each that it has refused, or nil.
	SetParents(ctx context.Context, writer Writer, set ParentSet) (refusals []error, _ error)
	// DropParents frees the names that partitioned parents have. Targets counts those as free already.
	DropParents(ctx context.Context, writer Writer, names []iceberg.Name) error
	// OldestQuery returns the time from which the oldest running query may read versions, or else the present.
	OldestQuery() time.Time
	// Hold counts as such a query until it is released.
	Hold(ctx context.Context) (release func(), err error)
	// Scratch is a local warehouse that queries can read, and that a restart empties.
	Scratch() *warehouse.Warehouse
	// Publish runs a commit, which must call also in its transaction, so that queries see the heaps move with it.
	Publish(heaps []Heap, commit func(also func(*sql.Tx) error) error) error
}

// ParentSet is all the parents of a subscription, at one review of its source.
type ParentSet struct {
	// Subscription is its id, and Replicas are the tables that it feeds.
	Subscription string
	Replicas     []iceberg.Name
	Parents      []Parent
	// Reached is set once the replicas are at the review's position. Until then a parent keeps the children that go with
	// their rows, and queries get a warning if that is about to change.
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

// Writer is the role that a subscription writes as.
type Writer struct {
	// Subscription is its name.
	Subscription string
	Role         string
	// AsItself uses the role's own privileges. Otherwise it must be able to become each table's owner.
	AsItself bool
}

// Writes is a set of the kinds of change.
type Writes uint8

// The first four have the bit of their source.Operation.
const (
	Inserts Writes = 1 << iota
	Updates
	Deletes
	Truncates
	// Reshapes are changes of the columns or the name.
	Reshapes
)

// Conversion appends a cell of one type as a cell of another, or fails if the value would change. It is safe
// for concurrent use.
type Conversion func(to row.Row, cell row.Cell) (row.Row, error)

// Target is one version of a table.
type Target struct {
	// ID is the same in all versions, and under any name.
	ID string
	// Table has the columns, and takes the files of a batch. For a heap it is a scratch table that stays empty.
	Table *iceberg.Table
	// Heap is nil for an Iceberg table.
	Heap Heap
	// NotNull and Keys have the numbers of columns.
	NotNull []int
	Keys    [][]int
	// HasConstraints is set for a table that SQL has made or altered, whose keys are not its identifier fields.
	HasConstraints bool
	// Default returns a row of one cell, which a column gets if the source has none of its name.
	Default func(ctx context.Context, column int) (row.Row, error)
	// Adjustments names the Iceberg table for the values that this one cannot hold. It may not exist yet.
	Adjustments iceberg.Name
	// Reshape returns a version with other columns, which nobody sees until a change to it commits. A column without
	// a field id is new. The loosened ones, given by number, lose their constraints and defaults.
	Reshape func(ctx context.Context, columns []row.Column, loosened []int) (*Target, error)
	// Columns have the target's own field ids, which for a heap are not those of Table.
	Columns []row.Column
	// Defaulted has the numbers of the columns that have a default.
	Defaulted []int
	// LastWrite has the properties of the last change to its rows.
	LastWrite map[string]string
	// IsWritersOwn is set if its owner can do all that the writer can.
	IsWritersOwn bool
	// Authorize refuses changes that the writer may not make now.
	Authorize func(context.Context, Writes) error
}

// Rows are the committed rows of a table, each at a position within some location.
type Rows interface {
	// Scan visits all rows. A row is only valid during the call.
	Scan(ctx context.Context, columns []row.Column, visit func(location string, position uint32, r row.Row) error) error
}

// Heap is one version of a table that is not in Iceberg.
type Heap interface {
	Rows
	// Read visits the rows at some positions, which must rise.
	Read(ctx context.Context, location string, columns []row.Column, positions iter.Seq[int64], visit func(position int64, r row.Row) error) error
	// Stage writes the next version, which nobody sees until it is published. Its rows have new places.
	Stage(ctx context.Context, change iceberg.Change) (Heap, error)
}

// Rows returns what the table holds.
func (t *Target) Rows() Rows {
	if t.Heap != nil {
		return t.Heap
	}
	return t.Table
}

// Layout spells the columns, so that a change to them can be noticed.
func (t *Target) Layout() string {
	var columns []string
	for _, c := range t.Table.Columns {
		columns = append(columns, fmt.Sprintf("%d %q %s", c.FieldID, c.Name, c.Type))
	}
	return strings.Join(columns, ", ")
}
