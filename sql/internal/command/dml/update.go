package dml

import (
	"cmp"
	"context"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/command/resolve"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
)

// selection is the part that UPDATE and DELETE share.
type selection struct {
	target    *pg_query.RangeVar
	from      []*pg_query.Node
	where     *pg_query.Node
	with      *pg_query.WithClause
	returning []*pg_query.Node
}

func (s selection) column(name string) *pg_query.Node {
	return syntax.Column(cmp.Or(s.target.Alias.GetAliasname(), s.target.Relname), name)
}

// planRemoval selects the addresses of the rows, followed by the values.
func (w *Writer) planRemoval(
	ctx context.Context, table *relations.Relation, s selection, values []*pg_query.Node,
) (*plan, error) {
	if len(s.from) > 0 && len(s.returning) > 0 {
		return nil, pgerror.Unsupported("RETURNING together with FROM or USING")
	}
	if s.where.GetCurrentOfExpr() != nil {
		return nil, pgerror.Unsupported("WHERE CURRENT OF")
	}
	addressed, err := w.Scope.OpenUnchecked(ctx, table.Name)
	if err != nil {
		return nil, err
	}
	addressed.Addressed = true
	target := w.Scope.Register(addressed)
	target.Alias = s.target.Alias
	rows := syntax.Select(append([]*pg_query.Node{s.column(query.FileColumn), s.column(query.RowColumn)}, values...),
		append([]*pg_query.Node{syntax.Table(target)}, s.from...)...)
	rows.WhereClause = s.where
	rows.WithClause = s.with
	return &plan{
		table:     table,
		rows:      rows,
		removes:   true,
		selection: &s,
		alias:     s.target.Alias,
		returning: s.returning,
	}, nil
}

func (w *Writer) planDelete(ctx context.Context, statement *pg_query.DeleteStmt) (*plan, error) {
	table, err := w.findTable(ctx, statement.Relation, access.Delete)
	if err != nil {
		return nil, err
	}
	s := selection{
		statement.Relation, statement.UsingClause, statement.WhereClause, statement.WithClause, statement.ReturningList,
	}
	var values []*pg_query.Node
	if len(s.returning) > 0 {
		for _, column := range table.Columns {
			values = append(values, s.column(column.Name))
		}
	}
	return w.planRemoval(ctx, table, s, values)
}

func (w *Writer) planUpdate(ctx context.Context, statement *pg_query.UpdateStmt) (*plan, error) {
	table, err := w.findTable(ctx, statement.Relation, access.Update)
	if err != nil {
		return nil, err
	}
	set := map[int]*pg_query.Node{}
	for _, node := range statement.TargetList {
		target := node.GetResTarget()
		number := table.Column(target.Name)
		switch {
		case number < 0:
			return nil, resolve.NoSuchColumn(table, target.Name)
		case len(target.Indirection) > 0:
			return nil, pgerror.Unsupported("assigning to a part of a column")
		case set[number] != nil:
			return nil, pgerror.New(pgerror.SyntaxError, "multiple assignments to same column %q", target.Name)
		}
		if set[number], err = ownValue(target.Val); err != nil {
			return nil, err
		}
	}
	return w.planChange(ctx, table, set, selection{
		statement.Relation, statement.FromClause, statement.WhereClause, statement.WithClause, statement.ReturningList,
	})
}

// ownValue picks a column's value out of SET (a, b) = (1, 2).
func ownValue(value *pg_query.Node) (*pg_query.Node, error) {
	several := value.GetMultiAssignRef()
	switch {
	case several == nil:
		return value, nil
	case several.Source.GetRowExpr() == nil:
		return nil, pgerror.Unsupported("setting several columns from one subquery").WithHint("Use UPDATE … FROM.")
	case len(several.Source.GetRowExpr().Args) != int(several.Ncolumns):
		return nil, pgerror.New(pgerror.SyntaxError, "number of columns does not match number of values")
	default:
		return several.Source.GetRowExpr().Args[several.Colno-1], nil
	}
}

// planChange sets some columns, by their numbers.
func (w *Writer) planChange(
	ctx context.Context, table *relations.Relation, set map[int]*pg_query.Node, s selection,
) (_ *plan, err error) {
	values := make([]*pg_query.Node, len(table.Columns))
	var assignments []*pg_query.Node
	for number, column := range table.Columns {
		values[number] = s.column(column.Name)
		if set[number] != nil {
			if values[number], err = assigned(table, number, set[number]); err != nil {
				return nil, err
			}
			assignments = append(assignments, values[number])
		}
	}
	p, err := w.planRemoval(ctx, table, s, values)
	if err != nil {
		return nil, err
	}
	p.adds = true
	p.assignments = assignments
	for _, key := range table.Constraints.Keys {
		if slices.ContainsFunc(key.Fields, func(id int) bool { return set[table.Field(id)] != nil }) {
			p.keys = append(p.keys, key)
		}
	}
	return p, nil
}

// FillLastColumn sets the last column of every row to a value.
func (w *Writer) FillLastColumn(ctx context.Context, table *relations.Relation, value *pg_query.Node) error {
	target := &pg_query.RangeVar{Schemaname: table.Name.Namespace, Relname: table.Name.Table, Location: -1}
	p, err := w.planChange(ctx, table, map[int]*pg_query.Node{len(table.Columns) - 1: value}, selection{target: target})
	if err != nil {
		return err
	}
	_, err = w.execute(ctx, p, nil)
	return err
}
