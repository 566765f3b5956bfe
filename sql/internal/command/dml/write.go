package dml

import (
	"cmp"
	"context"
	"errors"
	"io"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/access"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
)

// plan is an INSERT, UPDATE or DELETE.
type plan struct {
	table *relations.Relation
	// rows is the query that computes the write. It selects each row's address if the plan removes rows, and then all
	// columns if it adds or returns rows.
	rows          *pg_query.SelectStmt
	removes, adds bool
	// keys are those that the write may break.
	keys      []relations.Key
	alias     *pg_query.Alias
	returning []*pg_query.Node
	// selection and assignments are the parts of rows that the user wrote in an UPDATE or DELETE.
	selection   *selection
	assignments []*pg_query.Node
}

func (w *Writer) plan(ctx context.Context, tree *pg_query.Node) (p *plan, err error) {
	switch {
	case tree.GetInsertStmt() != nil:
		p, err = w.planInsert(ctx, tree.GetInsertStmt())
	case tree.GetUpdateStmt() != nil:
		p, err = w.planUpdate(ctx, tree.GetUpdateStmt())
	default:
		p, err = w.planDelete(ctx, tree.GetDeleteStmt())
	}
	if err != nil {
		return nil, err
	}
	isOldOrNew := func(node *pg_query.Node) bool {
		names := syntax.Names(node.GetColumnRef().GetFields())
		return len(names) == 2 && (names[0] == "old" || names[0] == "new") &&
			names[0] != cmp.Or(p.alias.GetAliasname(), p.table.Name.Table)
	}
	if syntax.Contains(&pg_query.List{Items: p.returning}, isOldOrNew) {
		return nil, pgerror.Unsupported("OLD or NEW in RETURNING")
	}
	return p, nil
}

// returningQuery reads the written rows as if they were the table.
func (w *Writer) returningQuery(p *plan, written *query.Relation) *pg_query.SelectStmt {
	from := w.Scope.Register(written)
	from.Alias = p.alias
	statement := syntax.Select(nil, syntax.Table(from))
	statement.TargetList = p.returning
	statement.WithClause = p.rows.WithClause
	return statement
}

// Describe describes an INSERT, UPDATE or DELETE. Its fields are nil without RETURNING.
func (w *Writer) Describe(ctx context.Context, tree *pg_query.Node) (query.Description, error) {
	w.describing = true
	p, err := w.plan(ctx, tree)
	if err != nil {
		return query.Description{}, err
	}
	description, err := w.Engine.Describe(ctx, w.Scope, p.rows, w.Parameters)
	description.Fields = nil
	if err != nil || len(p.returning) == 0 {
		return description, err
	}
	return w.Engine.Describe(ctx, w.Scope,
		w.returningQuery(p, &query.Relation{Name: p.table.Name, Columns: p.table.Columns}), description.Parameters)
}

// checkReading refuses a write whose own expressions use the table's columns, unless the role may read those.
func (w *Writer) checkReading(ctx context.Context, p *plan) error {
	refusal := w.Scope.CheckRelation(access.Select, p.table)
	if refusal == nil {
		return nil
	}
	unreadable := &query.Relation{
		Name:    p.table.Name,
		Columns: p.table.Columns,
		Authorize: func(columns []string) error {
			if len(columns) > 0 {
				return refusal
			}
			return nil
		},
	}
	if s := p.selection; s != nil {
		target := w.Scope.Register(unreadable)
		target.Alias = p.alias
		written := syntax.Select(p.assignments, append([]*pg_query.Node{syntax.Table(target)}, s.from...)...)
		written.WhereClause = s.where
		written.WithClause = s.with
		if err := w.Engine.Authorize(ctx, w.Scope, written, w.Parameters); err != nil {
			return err
		}
	}
	return w.Engine.Authorize(ctx, w.Scope, w.returningQuery(p, unreadable), w.Parameters)
}

// Write runs an INSERT, UPDATE or DELETE. It returns the number of rows, and the query for RETURNING or nil.
func (w *Writer) Write(
	ctx context.Context, tree *pg_query.Node,
) (count int64, returning *pg_query.SelectStmt, err error) {
	p, err := w.plan(ctx, tree)
	if err != nil {
		return 0, nil, err
	}
	if err := w.checkReading(ctx, p); err != nil {
		return 0, nil, err
	}
	if len(p.returning) == 0 {
		count, err = w.execute(ctx, p, nil)
		return count, nil, err
	}
	kept, err := w.Scope.NewScratch(p.table.Columns)
	if err != nil {
		return 0, nil, err
	}
	if count, err = w.execute(ctx, p, kept); err != nil {
		kept.Discard(ctx)
		return 0, nil, err
	}
	w.Scope.Pin(p.table) // a subquery in RETURNING does not see the write
	written, err := kept.Finish(p.table.Name)
	return count, w.returningQuery(p, written), err
}

// execute stages a plan's rows and checks its keys. It also copies the rows to kept, for RETURNING, unless that is
// nil.
func (w *Writer) execute(ctx context.Context, p *plan, kept *relations.Scratch) (int64, error) {
	write, err := w.Scope.NewWrite(p.table)
	if err != nil {
		return 0, err
	}
	count, err := w.writeRows(ctx, p, write, kept)
	if err != nil || count == 0 {
		write.Discard(ctx)
		return 0, err
	}
	table, err := w.Scope.Apply(ctx, write)
	if err != nil {
		return 0, err
	}
	for _, key := range p.keys {
		if err := w.CheckUnique(ctx, table, key); err != nil {
			return 0, err
		}
	}
	return count, nil
}

func (w *Writer) writeRows(
	ctx context.Context, p *plan, write *relations.Write, kept *relations.Scratch,
) (count int64, err error) {
	rows, err := w.Engine.Run(ctx, w.Scope, p.rows, w.Parameters, w.Arguments, nil)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	var columns []row.Column
	if p.adds || kept != nil {
		columns = p.table.Columns
	}
	stored := rows.Stored(columns, p.removes)
	checkNulls := notNullCheck(p.table)
	for {
		file, position, values, err := stored.Next()
		switch {
		case errors.Is(err, io.EOF):
			return count, nil
		case err != nil:
			return 0, err
		case p.removes && !write.Deletes.Add(file, position):
			continue // a join has matched the row again
		case p.adds:
			if err := checkNulls(values); err != nil {
				return 0, err
			}
			if err := write.Write(ctx, values); err != nil {
				return 0, pgerror.From(err, pgerror.IOError)
			}
		}
		if kept != nil {
			if err := kept.Write(ctx, values); err != nil {
				return 0, pgerror.From(err, pgerror.IOError)
			}
		}
		count++
	}
}
