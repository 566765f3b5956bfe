package query

import (
	"context"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/row"
	"serac/sql/internal/query/internal/scalar"
)

// The columns that an addressed relation has besides its own. Nobody can write these names in SQL.
const (
	FileColumn = "\x00file"
	RowColumn  = "\x00row"
)

// Relation is something that a query can read.
// With none of Iceberg, Heap, View, Values, Members and Files, it is empty.
type Relation struct {
	Name    iceberg.Name
	Columns []row.Column
	Iceberg *iceberg.Table
	Heap    *Heap
	View    *ViewQuery
	Values  Values
	// Pending, if set, goes on top of Iceberg or Heap.
	Pending *Pending
	// Members, if set, are read in its place: a parent's own rows, and its children's.
	Members []*Relation
	// Adjustments, if set, loads the side table with the values that a replica cannot hold.
	Adjustments func(context.Context) (*iceberg.Table, error)
	// Files are paths of Parquet files in the engine's spill folder.
	Files []string
	// Addressed adds FileColumn and RowColumn, which together name a row as a position delete does.
	Addressed bool
	// Authorize, if set, is asked before a query runs, with the columns that it uses. It is given none of a view's.
	Authorize func(columns []string) error
}

// ViewQuery is a view's query, and the scope of the names in it.
type ViewQuery struct {
	Query *pg_query.SelectStmt
	Scope Scope
	// Renames is set if the view's columns do not have the names of the query's.
	Renames bool
}

// Assignment converts a value for a table's column, as INSERT and UPDATE do. The column's length and
// precision apply when the row is stored.
func Assignment(value *pg_query.Node, table iceberg.Name, column string) *pg_query.Node {
	// The grammar allows %TYPE in no cast, so this one cannot be taken for a user's.
	name := &pg_query.TypeName{
		PctType:  true,
		Location: -1,
		Names:    scalar.Map([]string{table.Namespace, table.Table, column}, pg_query.MakeStrNode),
	}
	return &pg_query.Node{
		Node: &pg_query.Node_TypeCast{TypeCast: &pg_query.TypeCast{Arg: value, TypeName: name, Location: -1}},
	}
}

// Function is a function that reads the system catalogs. It runs on several threads at once.
type Function = scalar.CatalogFunction

// Values makes rows in memory, once a query is about to run. The arguments are those of a function in FROM. A value
// is nil, a bool, an int64, a float64, a string, or an []any of those, and is asked for on several threads at once.
type Values func(ctx context.Context, arguments []any) (rows int, at func(row, column int) any, err error)
