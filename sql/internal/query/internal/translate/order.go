package translate

import (
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/plan"
	"serac/sql/internal/query/internal/translate/roworder"
	"serac/sql/internal/query/internal/translate/scope"
	"serac/sql/internal/query/internal/translate/syntax"
)

func isSortedOrLimited(statement *pg_query.SelectStmt) bool {
	return len(statement.SortClause) > 0 || statement.LimitCount != nil || statement.LimitOffset != nil
}

// sorted applies ORDER BY and LIMIT to VALUES or a set operation.
func (c *selectBinder) sorted(planner *plan.Planner, q plan.Query) plan.Query {
	if !isSortedOrLimited(c.statement) {
		return q
	}
	from := planner.Subquery(q)
	c.s.Relations = []*scope.Relation{scope.NewRelation("", from.Columns)}
	c.s.Plan.SelectAll(from)
	c.s.Within(scope.BanAll("ORDER BY"), c.orderBy)
	if len(c.s.Plan.Values) > len(q.Columns) && len(c.statement.ValuesLists) == 0 {
		scalar.Failf(pgerror.FeatureNotSupported, "invalid UNION/INTERSECT/EXCEPT ORDER BY clause")
	}
	return c.limited()
}

// valueIndex finds an item of ORDER BY or DISTINCT ON among the plan's values, or adds it.
func (c *selectBinder) valueIndex(node *pg_query.Node, clause string) int {
	p := c.s.Plan
	if constant := node.GetAConst(); constant != nil {
		return c.position(constant, clause, len(p.Columns))
	}
	name := syntax.BareName(node)
	if i := slices.IndexFunc(p.Columns, func(column plan.Column) bool { return column.Name == name }); i >= 0 {
		differs := func(other plan.Column) bool { return other.Name == name && other.SQL != p.Columns[i].SQL }
		if slices.ContainsFunc(p.Columns, differs) {
			c.cursor.FailAt(node.GetColumnRef().Location, pgerror.AmbiguousColumn, `%s "%s" is ambiguous`, clause, name)
		}
		return i
	}
	value := c.b.Known(c.expressions.Value(c.s, node))
	if i := slices.IndexFunc(p.Values, func(e scalar.Expr) bool { return isSame(e, value) }); i >= 0 {
		return i
	}
	p.Values = append(p.Values, value)
	plan.CheckColumnCount(len(p.Values))
	return len(p.Values) - 1
}

func (c *selectBinder) orderBy() {
	p := c.s.Plan
	for _, node := range c.statement.SortClause {
		index := c.valueIndex(node.GetSortBy().Node, "ORDER BY")
		scalar.CheckOrder(p.Values[index].Type)
		p.Sort = append(p.Sort, plan.SortKey{Index: index, Direction: syntax.Direction(node.GetSortBy())})
	}
}

func (c *selectBinder) distinct() {
	p := c.s.Plan
	nodes := c.statement.DistinctClause
	if len(nodes) == 1 && nodes[0].GetNode() == nil {
		if len(p.Values) > len(p.Columns) {
			scalar.Failf(pgerror.InvalidColumnReference,
				"for SELECT DISTINCT, ORDER BY expressions must appear in select list")
		}
		p.DistinctRows()
		return
	}
	p.IsDistinctOn = len(nodes) > 0
	p.Distinct = scalar.Map(nodes, func(node *pg_query.Node) int { return c.valueIndex(node, "DISTINCT ON") })
	unsorted := slices.Clone(p.Distinct)
	for _, key := range p.Sort {
		if len(unsorted) > 0 && !slices.Contains(p.Distinct, key.Index) {
			scalar.Failf(pgerror.InvalidColumnReference,
				"SELECT DISTINCT ON expressions must match initial ORDER BY expressions")
		}
		unsorted = slices.DeleteFunc(unsorted, func(index int) bool { return index == key.Index })
	}
}

// limited translates LIMIT and OFFSET, and completes the plan.
func (c *selectBinder) limited() plan.Query {
	statement := c.statement
	l := plan.Limits{
		Count:  c.rowCount(statement.LimitCount, "LIMIT", pgerror.InvalidRowCountInLimit),
		Offset: c.rowCount(statement.LimitOffset, "OFFSET", pgerror.InvalidRowCountInOffset),
	}
	if statement.LimitOption == pg_query.LimitOption_LIMIT_OPTION_WITH_TIES {
		l.TieKeys = len(statement.SortClause)
		if l.TieKeys >= roworder.MaxKeys {
			scalar.Refuse("FETCH WITH TIES on more than %d sort keys", roworder.MaxKeys-1)
		}
		if statement.LimitCount.GetAConst().GetIsnull() {
			scalar.Failf(pgerror.InvalidRowCountInLimit, "row count cannot be null in FETCH FIRST ... WITH TIES clause")
		}
	}
	return c.s.Plan.Limited(l, c.s.Outer != nil)
}

// rowCount translates the argument of LIMIT or OFFSET. code is the error for a negative one.
func (c *selectBinder) rowCount(node *pg_query.Node, clause, code string) scalar.Expr {
	if node == nil {
		return scalar.Expr{}
	}
	own := c.s.Beside(c.s.Relations, clause)
	count := c.b.Require(c.expressions.Value(own, node), datum.Int8, clause)
	if len(own.Ungrouped) > 0 {
		scalar.Failf(pgerror.InvalidColumnReference, "argument of %s must not contain variables", clause)
	}
	return c.b.Go(clause, datum.Int8, scalar.Strict(func(args []any) (any, error) {
		rows, _ := args[0].(int64)
		if rows < 0 {
			return nil, pgerror.New(code, "%s must not be negative", clause)
		}
		return min(rows, plan.MaxRowCount), nil
	}), count)
}
