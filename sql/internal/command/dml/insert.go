package dml

import (
	"context"
	"slices"
	"strconv"

	pg_query "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"

	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/command/resolve"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
)

func (w *Writer) planInsert(ctx context.Context, statement *pg_query.InsertStmt) (*plan, error) {
	table, err := w.findTable(ctx, statement.Relation, access.Insert)
	if err != nil {
		return nil, err
	}
	if statement.OnConflictClause != nil {
		return nil, pgerror.Unsupported("ON CONFLICT").WithHint("Use UPDATE, and INSERT … SELECT … WHERE NOT EXISTS.")
	}
	var names []string
	for _, node := range statement.Cols {
		if len(node.GetResTarget().Indirection) > 0 {
			return nil, pgerror.Unsupported("assigning to a part of a column")
		}
		names = append(names, node.GetResTarget().Name)
	}
	p, err := w.planRows(ctx, table, names, statement.SelectStmt.GetSelectStmt(), statement.WithClause)
	if err != nil {
		return nil, err
	}
	p.alias = statement.Relation.Alias
	p.returning = statement.ReturningList
	return p, nil
}

// planRows adds the rows of a query to the named columns, or to the first ones. No query means DEFAULT VALUES.
func (w *Writer) planRows(
	ctx context.Context,
	table *relations.Relation,
	names []string,
	source *pg_query.SelectStmt,
	with *pg_query.WithClause,
) (*plan, error) {
	numbers, err := resolve.Columns(table, names)
	if err != nil {
		return nil, err
	}
	i := insertion{table: table, numbers: numbers, listed: len(names) > 0}
	p := &plan{table: table, adds: true, keys: table.Constraints.Keys}
	switch {
	case source == nil:
		p.rows, err = i.values([]*pg_query.Node{pg_query.MakeListNode(nil)})
	case len(source.ValuesLists) > 0 && source.WithClause == nil && source.SortClause == nil &&
		source.LimitCount == nil && source.LimitOffset == nil:
		p.rows, err = i.values(source.ValuesLists)
	default:
		p.rows, err = w.selectRows(ctx, i, source, with)
	}
	if err != nil {
		return nil, err
	}
	p.rows.WithClause = with
	return p, nil
}

// insertion is the columns that an INSERT has values for.
type insertion struct {
	table   *relations.Relation
	numbers []int
	listed  bool
}

// row returns a value for each of the table's columns.
func (i insertion) row(values []*pg_query.Node) (all []*pg_query.Node, err error) {
	switch {
	case len(values) > len(i.numbers):
		return nil, pgerror.New(pgerror.SyntaxError, "INSERT has more expressions than target columns")
	case len(values) < len(i.numbers) && i.listed:
		return nil, pgerror.New(pgerror.SyntaxError, "INSERT has more target columns than expressions")
	}
	all = make([]*pg_query.Node, len(i.table.Columns))
	for position, value := range values {
		all[i.numbers[position]] = value
	}
	for number, value := range all {
		all[number], err = assigned(i.table, number, value)
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// values converts each item by itself, since the rows need no common type.
func (i insertion) values(lists []*pg_query.Node) (*pg_query.SelectStmt, error) {
	rows := syntax.Select(nil)
	for _, list := range lists {
		if len(list.GetList().Items) != len(lists[0].GetList().Items) {
			return nil, pgerror.New(pgerror.SyntaxError, "VALUES lists must all be the same length")
		}
		values, err := i.row(list.GetList().Items)
		if err != nil {
			return nil, err
		}
		rows.ValuesLists = append(rows.ValuesLists, pg_query.MakeListNode(values))
	}
	return rows, nil
}

func subquery(statement *pg_query.SelectStmt, alias *pg_query.Alias) *pg_query.Node {
	return &pg_query.Node{
		Node: &pg_query.Node_RangeSubselect{
			RangeSubselect: &pg_query.RangeSubselect{Subquery: syntax.Query(statement), Alias: alias},
		},
	}
}

func isStar(target *pg_query.Node) bool {
	fields := target.GetResTarget().GetVal().GetColumnRef().GetFields()
	return len(fields) > 0 && fields[len(fields)-1].GetAStar() != nil
}

func (w *Writer) selectRows(
	ctx context.Context, i insertion, source *pg_query.SelectStmt, with *pg_query.WithClause,
) (*pg_query.SelectStmt, error) {
	count := len(source.TargetList)
	if count == 0 || slices.ContainsFunc(source.TargetList, isStar) {
		all := syntax.SelectColumns(nil, nil)
		all.FromClause = []*pg_query.Node{subquery(source, nil)}
		all.WithClause = with
		description, err := w.Engine.Describe(ctx, w.Scope, all, w.Parameters)
		if err != nil {
			return nil, err
		}
		count = len(description.Fields)
	}
	source, err := i.typeConstants(source, count)
	if err != nil {
		return nil, err
	}
	var names []string
	var columns []*pg_query.Node
	for position := range count {
		names = append(names, strconv.Itoa(position))
		columns = append(columns, syntax.Column(names[position]))
	}
	values, err := i.row(columns)
	return syntax.Select(values,
		subquery(source, &pg_query.Alias{Aliasname: "source", Colnames: syntax.Strings(names...)})), err
}

// typeConstants gives literals and parameters in the select list the types of their columns. As the
// columns of a subquery they would be text.
func (i insertion) typeConstants(source *pg_query.SelectStmt, count int) (_ *pg_query.SelectStmt, err error) {
	source = proto.CloneOf(source)
	firstStar := slices.IndexFunc(source.TargetList, isStar)
	for position, node := range source.TargetList {
		target := node.GetResTarget()
		if firstStar >= 0 && position > firstStar {
			if slices.ContainsFunc(source.TargetList[position:], isStar) {
				continue
			}
			position += count - len(source.TargetList)
		}
		if (target.Val.GetAConst() != nil || target.Val.GetParamRef() != nil) && position < len(i.numbers) {
			target.Val, err = assigned(i.table, i.numbers[position], target.Val)
			if err != nil {
				return nil, err
			}
		}
	}
	return source, nil
}

// Fill adds the rows of a query to a new table that has the query's columns, and returns their number.
func (w *Writer) Fill(ctx context.Context, table *relations.Relation, rows *pg_query.SelectStmt) (int64, error) {
	return w.execute(ctx, &plan{table: table, rows: rows, adds: true}, nil)
}
