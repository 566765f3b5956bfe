// Package dml runs INSERT, UPDATE, DELETE, TRUNCATE and COPY FROM on the user's own tables.
//
// Rows are always computed by a SELECT, which is put together here from the statement's parse tree. So
// expressions mean the same in a write as in a query, on Iceberg and heap tables alike.
package dml

import (
	"cmp"
	"context"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/command/resolve"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
)

// Writer runs one statement, within relations.Transaction.Change unless it only describes it.
type Writer struct {
	Engine *query.Engine
	Scope  *relations.Scope
	Names  *resolve.Resolver
	// Parameters and Arguments are the types and values of the statement's $1, $2 and so on.
	Parameters []uint32
	Arguments  []query.Argument

	// describing is set if nothing will run, so that no privilege on a table is needed yet.
	describing bool
}

// findTable returns the target of a write, and locks it.
func (w *Writer) findTable(
	ctx context.Context, name *pg_query.RangeVar, needed access.Privilege,
) (*relations.Relation, error) {
	table, err := w.findWritable(ctx, name, needed)
	if err != nil || w.describing {
		return table, err
	}
	return table, w.Scope.Lock(ctx, table.Name)
}

// findWritable is findTable without the lock.
func (w *Writer) findWritable(
	ctx context.Context, name *pg_query.RangeVar, needed access.Privilege,
) (*relations.Relation, error) {
	table, err := w.Names.Relation(ctx, "relation", name, false)
	if err != nil {
		return nil, err
	}
	if !w.describing {
		if err := w.Scope.CheckRelation(needed, table); err != nil {
			return nil, err
		}
	}
	return table, cmp.Or(w.Names.CheckWritable(ctx, table.Name), resolve.CheckTable(table))
}

// Truncate runs TRUNCATE.
func (w *Writer) Truncate(ctx context.Context, statement *pg_query.TruncateStmt) error {
	var names []iceberg.Name
	for _, name := range statement.Relations {
		table, err := w.findWritable(ctx, name.GetRangeVar(), access.Truncate)
		if err != nil {
			return err
		}
		names = append(names, table.Name)
	}
	if err := w.Scope.Lock(ctx, names...); err != nil {
		return err
	}
	for _, name := range names {
		table, err := w.Scope.Relation(ctx, name)
		if err != nil {
			return err
		}
		if err := w.Scope.Truncate(ctx, table); err != nil {
			return err
		}
	}
	return nil
}

// Merge refuses MERGE. If a subscription feeds the table, the error says that instead, since INSERT and UPDATE would
// fail too.
func (w *Writer) Merge(ctx context.Context, statement *pg_query.MergeStmt) error {
	if _, err := w.findWritable(ctx, statement.Relation, 0); err != nil {
		return err
	}
	return pgerror.Unsupported("MERGE").WithHint("Use UPDATE, DELETE and INSERT in one transaction.")
}
