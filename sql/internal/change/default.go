package change

import (
	"cmp"
	"context"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
)

// setDefault changes a draft. A nil value drops the default.
func (r *Runner) setDefault(ctx context.Context, draft *relations.Relation, number int, value *pg_query.Node) (err error) {
	column := draft.Columns[number]
	if delete(draft.Constraints.Defaults, column.FieldID); value == nil {
		return nil
	}
	if syntax.Contains(value, func(node *pg_query.Node) bool {
		return node.GetSubLink() != nil || node.GetParamRef() != nil || node.GetColumnRef() != nil
	}) {
		return pgerror.New(pgerror.FeatureNotSupported, "cannot use subquery, parameter or column reference in DEFAULT expression")
	}
	assignment := query.Assignment(value, draft.Name, column.Name)
	if _, err := r.Engine.Describe(ctx, r.Scope, syntax.Select([]*pg_query.Node{assignment}), nil); err != nil {
		return err
	}
	// Such a literal may depend on the day and the session's time zone, and is read once.
	literal := cmp.Or(value.GetTypeCast().GetArg(), value).GetAConst().GetSval()
	if literal != nil && slices.Contains([]row.Kind{row.Date, row.Time, row.Timestamp, row.Timestamptz}, column.Type.Element().Kind) {
		text, err := r.firstRow(ctx, syntax.Select([]*pg_query.Node{assignment}))
		if err != nil {
			return err
		}
		value = pg_query.MakeAConstStrNode(*text, -1)
	}
	draft.Constraints.Defaults[column.FieldID], err = syntax.PrintExpression(value)
	return err
}

// ConstantDefault returns a row with a column's default alone. It refuses one that could differ between rows.
func (r *Runner) ConstantDefault(ctx context.Context, table *relations.Relation, number int) (row.Row, error) {
	value, err := assigned(table, number, nil)
	if err != nil {
		return nil, err
	}
	if syntax.Contains(value, func(node *pg_query.Node) bool { return node.GetFuncCall() != nil || node.GetSqlvalueFunction() != nil }) {
		return nil, pgerror.Unsupported("a default that calls a function, on a column that the source lacks,").WithHint("Give it a constant default, or none.")
	}
	rows, err := r.Engine.Run(ctx, r.Scope, syntax.Select([]*pg_query.Node{value}), nil, nil, nil)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	_, _, cell, err := rows.Stored(table.Columns[number:number+1], false).Next()
	return slices.Clone(cell), err
}
