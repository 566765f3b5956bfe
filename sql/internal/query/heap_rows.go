package query

import (
	"context"
	"errors"
	"io"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/row"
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

// ScanHeap visits some columns of a heap's rows with their addresses. Unless only is "", it visits just the rows of
// that FileColumn, in order.
func (e *Engine) ScanHeap(
	ctx context.Context,
	heap Heap,
	columns []row.Column,
	only string,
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
	if only != "" {
		statement.WhereClause = pg_query.MakeAExprNode(pg_query.A_Expr_Kind_AEXPR_OP,
			[]*pg_query.Node{pg_query.MakeStrNode("=")},
			columnRef(FileColumn), pg_query.MakeAConstStrNode(only, -1), -1)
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
