package dml

import (
	"context"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
)

// assigned converts a value for a column. DEFAULT, and nil, stand for the column's default.
func assigned(table *relations.Relation, number int, value *pg_query.Node) (_ *pg_query.Node, err error) {
	column := table.Columns[number]
	if value == nil || value.GetSetToDefault() != nil {
		value = syntax.Null()
		if text, has := table.Constraints.Defaults[column.FieldID]; has {
			value, err = syntax.ParseExpression(text)
		}
	}
	return query.Assignment(value, table.Name, column.Name), err
}

// ConstantDefault returns a row with a column's default alone. It refuses one that could differ between rows.
func (w *Writer) ConstantDefault(ctx context.Context, table *relations.Relation, number int) (row.Row, error) {
	value, err := assigned(table, number, nil)
	if err != nil {
		return nil, err
	}
	if syntax.Contains(value, func(node *pg_query.Node) bool {
		return node.GetFuncCall() != nil || node.GetSqlvalueFunction() != nil
	}) {
		return nil, pgerror.Unsupported("a default that calls a function, on a column that the source lacks,").
			WithHint("Give it a constant default, or none.")
	}
	rows, err := w.Engine.Run(ctx, w.Scope, syntax.Select([]*pg_query.Node{value}), nil, nil, nil)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	_, _, cell, err := rows.Stored(table.Columns[number:number+1], false).Next()
	return slices.Clone(cell), err
}
