package query

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/row"
	"serac/sql/internal/query/internal/duck"
)

// oneRelation is a scope in which every name stands for the same relation.
type oneRelation struct{ relation *Relation }

func (s oneRelation) Table(context.Context, string, string) (*Relation, error) {
	return s.relation, nil
}

func (oneRelation) Setting(string) (string, bool) { return "", false }

func (oneRelation) Function(context.Context, string) (*Function, error) { return nil, nil }

func columnRef(name string) *pg_query.Node {
	return pg_query.MakeColumnRefNode([]*pg_query.Node{pg_query.MakeStrNode(name)}, -1)
}

// HeapFilter says which rows of a heap are wanted. The zero value has all.
type HeapFilter struct {
	// File, unless it is "", is their FileColumn. They then come in order.
	File string
	// Span, unless it is nil, is on one of the columns that are read.
	Span *iceberg.Span
}

// isWithin returns a condition on a column of integers.
func isWithin(span iceberg.Span) *pg_query.Node {
	compare := func(operator string, bound int64) *pg_query.Node {
		literal := &pg_query.Node{Node: &pg_query.Node_TypeCast{TypeCast: &pg_query.TypeCast{
			Arg:      pg_query.MakeAConstStrNode(strconv.FormatInt(bound, 10), -1),
			TypeName: &pg_query.TypeName{Names: []*pg_query.Node{pg_query.MakeStrNode("int8")}, Typemod: -1},
		}}}
		return pg_query.MakeAExprNode(pg_query.A_Expr_Kind_AEXPR_OP, []*pg_query.Node{pg_query.MakeStrNode(operator)},
			columnRef(span.Column.Name), literal, -1)
	}
	both := []*pg_query.Node{compare(">=", span.Low), compare("<=", span.High)}
	return pg_query.MakeBoolExprNode(pg_query.BoolExprType_AND_EXPR, both, -1)
}

// CountHeap returns the number of a heap's rows.
func (e *Engine) CountHeap(ctx context.Context, heap Heap) (int64, error) {
	sql := "SELECT CAST(count(*) AS VARCHAR) FROM (" + heap.scan(nil, nil, nil) + ")"
	counts, err := e.texts(ctx, sql, duck.NewFunctions(), 0)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(counts[0], 10, 64)
}

// ScanHeap visits some columns of some of a heap's rows, with their addresses.
func (e *Engine) ScanHeap(
	ctx context.Context,
	heap Heap,
	columns []row.Column,
	only HeapFilter,
	visit func(file string, position uint32, r row.Row) error,
) error {
	statement := &pg_query.SelectStmt{
		Op:         pg_query.SetOperation_SETOP_NONE,
		FromClause: []*pg_query.Node{pg_query.MakeSimpleRangeVarNode("heap", -1)},
	}
	for _, column := range append([]row.Column{{Name: FileColumn}, {Name: RowColumn}}, columns...) {
		statement.TargetList = append(statement.TargetList,
			pg_query.MakeResTargetNodeWithVal(columnRef(column.Name), -1))
	}
	if only.Span != nil {
		// The column is compared as it is stored, whatever its type at the source.
		columns = slices.Clone(columns)
		columns[row.IndexOf(columns, only.Span.Column.Name)].Postgres = row.PostgresType{}
		statement.WhereClause = isWithin(*only.Span)
	} else if only.File != "" {
		statement.WhereClause = pg_query.MakeAExprNode(pg_query.A_Expr_Kind_AEXPR_OP,
			[]*pg_query.Node{pg_query.MakeStrNode("=")},
			columnRef(FileColumn), pg_query.MakeAConstStrNode(only.File, -1), -1)
		statement.SortClause = []*pg_query.Node{
			pg_query.MakeSortByNode(columnRef(RowColumn), pg_query.SortByDir_SORTBY_ASC,
				pg_query.SortByNulls_SORTBY_NULLS_DEFAULT, -1),
		}
	}
	scope := oneRelation{&Relation{Columns: columns, Heap: &heap, Addressed: true}}
	rows, err := e.Run(ctx, scope, statement, nil, nil, nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	stored := rows.Stored(columns, true)
	for {
		file, position, r, err := stored.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visit(file, position, r); err != nil {
			return err
		}
	}
}
