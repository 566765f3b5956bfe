package dml

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/access"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
)

func notNullCheck(table *relations.Relation) func(row.Row) error {
	required := make([]bool, len(table.Columns))
	for _, id := range table.Constraints.NotNull {
		required[table.Field(id)] = true
	}
	return func(values row.Row) error {
		for number := range required {
			var cell row.Cell
			cell, values = values.Next()
			if required[number] && cell.IsNull() {
				return pgerror.New(pgerror.NotNullViolation,
					"null value in column %q of relation %q violates not-null constraint",
					table.Columns[number].Name, table.Name.Table)
			}
		}
		return nil
	}
}

func nullTest(value *pg_query.Node, kind pg_query.NullTestType) *pg_query.Node {
	return &pg_query.Node{
		Node: &pg_query.Node_NullTest{NullTest: &pg_query.NullTest{Arg: value, Nulltesttype: kind, Location: -1}},
	}
}

// FirstRow returns a query's first row as text, or nil.
func (w *Writer) FirstRow(ctx context.Context, statement *pg_query.SelectStmt) (*string, error) {
	statement.LimitCount = pg_query.MakeAConstIntNode(1, -1)
	rows, err := w.Engine.Run(ctx, w.Scope, statement, nil, nil, nil)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	values, err := rows.Next()
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return new(string(bytes.Join(values, []byte(", ")))), err
}

func keyColumns(table *relations.Relation, key relations.Key) (names []string) {
	for _, id := range key.Fields {
		names = append(names, table.Columns[table.Field(id)].Name)
	}
	return names
}

// CheckUnique reads the key's columns of the whole table: there are no indexes.
func (w *Writer) CheckUnique(ctx context.Context, table *relations.Relation, key relations.Key) error {
	names := keyColumns(table, key)
	opened, err := w.Scope.OpenUnchecked(ctx, table.Name)
	if err != nil {
		return err
	}
	duplicates := syntax.SelectColumns(names, w.Scope.Register(opened))
	count := &pg_query.Node{
		Node: &pg_query.Node_FuncCall{
			FuncCall: &pg_query.FuncCall{Funcname: syntax.Strings("count"), AggStar: true, Location: -1},
		},
	}
	conditions := []*pg_query.Node{
		pg_query.MakeAExprNode(pg_query.A_Expr_Kind_AEXPR_OP, syntax.Strings(">"), count,
			pg_query.MakeAConstIntNode(1, -1), -1),
	}
	for _, name := range names {
		duplicates.GroupClause = append(duplicates.GroupClause, syntax.Column(name))
		conditions = append(conditions, nullTest(syntax.Column(name), pg_query.NullTestType_IS_NOT_NULL))
	}
	duplicates.HavingClause = pg_query.MakeBoolExprNode(pg_query.BoolExprType_AND_EXPR, conditions, -1)
	values, err := w.FirstRow(ctx, duplicates)
	if err != nil || values == nil {
		return err
	}
	violation := pgerror.New(pgerror.UniqueViolation, "duplicate key value violates unique constraint %q", key.Name)
	if w.Scope.CheckRelation(access.Select, table) != nil {
		return violation
	}
	return violation.WithDetail("Key (%s)=(%s) already exists.", strings.Join(names, ", "), *values)
}

// CheckNoNulls refuses a column that has a NULL.
func (w *Writer) CheckNoNulls(ctx context.Context, table iceberg.Name, column string) error {
	opened, err := w.Scope.OpenUnchecked(ctx, table)
	if err != nil {
		return err
	}
	nulls := syntax.SelectColumns([]string{column}, w.Scope.Register(opened))
	nulls.WhereClause = nullTest(syntax.Column(column), pg_query.NullTestType_IS_NULL)
	found, err := w.FirstRow(ctx, nulls)
	if err != nil || found == nil {
		return err
	}
	return pgerror.New(pgerror.NotNullViolation, "column %q of relation %q contains null values", column, table.Table)
}
