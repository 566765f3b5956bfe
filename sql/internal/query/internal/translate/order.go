package translate

import (
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/scalar"
)

// selectList has the values that a query computes for each row: its columns, then others that it sorts by.
type selectList struct {
	columns []*column
	values  []scalar.Expr
}

// sortKey is a place in a selectList, with a direction.
type sortKey struct {
	index     int
	direction string
}

func newSelectList(columns []*column) *selectList {
	return &selectList{columns, scalar.Map(columns, func(c *column) scalar.Expr { return c.Expr })}
}

func (l *selectList) allColumns() (places []int) {
	for i := range l.columns {
		places = append(places, i)
	}
	return places
}

// position returns the index that a constant in ORDER BY or GROUP BY stands for.
func (t *translator) position(constant *pg_query.A_Const, clause string, count int) int {
	number := int(constant.GetIval().GetIval())
	if constant.GetIval() == nil {
		t.failAt(constant.Location, pgerror.SyntaxError, "non-integer constant in %s", clause)
	} else if number < 1 || number > count {
		t.failAt(constant.Location, pgerror.InvalidColumnReference, "%s position %d is not in select list", clause, number)
	}
	return number - 1
}

// place finds an item of ORDER BY or DISTINCT ON in the list, or adds it.
func (t *translator) place(s *scope, list *selectList, node *pg_query.Node, clause string) int {
	if constant := node.GetAConst(); constant != nil {
		return t.position(constant, clause, len(list.columns))
	}
	named := func(c *column) bool { return c.name == bareName(node) }
	if i := slices.IndexFunc(list.columns, named); i >= 0 {
		if slices.ContainsFunc(list.columns, func(c *column) bool { return named(c) && c.SQL != list.columns[i].SQL }) {
			t.failAt(node.GetColumnRef().Location, pgerror.AmbiguousColumn, `%s "%s" is ambiguous`, clause, bareName(node))
		}
		return i
	}
	value := t.Known(t.value(s, node))
	if i := slices.IndexFunc(list.values, func(e scalar.Expr) bool { return e.SQL == value.SQL && e.Type.Is(value.Type) }); i >= 0 {
		return i
	}
	if list.values = append(list.values, value); len(list.values) > maxColumns {
		scalar.Failf(pgerror.TooManyColumns, "target lists can have at most %d entries", maxColumns)
	}
	return len(list.values) - 1
}

// direction always names the place of NULLs, since DuckDB's default differs.
func direction(by *pg_query.SortBy) string {
	descending := by.SortbyDir == pg_query.SortByDir_SORTBY_DESC
	if by.SortbyDir == pg_query.SortByDir_SORTBY_USING {
		operator := builtinName("operator", by.UseOp)
		if operator != "<" && operator != ">" {
			scalar.Refuse("ORDER BY with USING %s", operator)
		}
		descending = operator == ">"
	}
	words := " ASC"
	if descending {
		words = " DESC"
	}
	if by.SortbyNulls == pg_query.SortByNulls_SORTBY_NULLS_FIRST || descending && by.SortbyNulls != pg_query.SortByNulls_SORTBY_NULLS_LAST {
		return words + " NULLS FIRST"
	}
	return words + " NULLS LAST"
}

func (t *translator) sortClause(s *scope, list *selectList, nodes []*pg_query.Node) []sortKey {
	return scalar.Map(nodes, func(node *pg_query.Node) sortKey {
		index := t.place(s, list, node.GetSortBy().Node, "ORDER BY")
		scalar.CheckOrder(list.values[index].Type)
		return sortKey{index, direction(node.GetSortBy())}
	})
}

// distinctClause returns the places of the values that must differ between rows.
func (t *translator) distinctClause(s *scope, list *selectList, nodes []*pg_query.Node, order []sortKey) (places []int) {
	if len(nodes) == 1 && nodes[0].GetNode() == nil {
		if len(list.values) > len(list.columns) {
			scalar.Failf(pgerror.InvalidColumnReference, "for SELECT DISTINCT, ORDER BY expressions must appear in select list")
		}
		return list.allColumns()
	}
	places = scalar.Map(nodes, func(node *pg_query.Node) int { return t.place(s, list, node, "DISTINCT ON") })
	unsorted := slices.Clone(places)
	for _, key := range order {
		if len(unsorted) > 0 && !slices.Contains(places, key.index) {
			scalar.Failf(pgerror.InvalidColumnReference, "SELECT DISTINCT ON expressions must match initial ORDER BY expressions")
		}
		unsorted = slices.DeleteFunc(unsorted, func(place int) bool { return place == key.index })
	}
	return places
}
