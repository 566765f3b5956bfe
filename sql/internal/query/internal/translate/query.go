package translate

import (
	"slices"
	"strconv"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// query is a translated SELECT. Its columns are known by position, and their SQL is of no use outside.
type query struct {
	columns []*column
	// untyped has the literals and parameters that were taken for text, by column; a set operation may know better.
	untyped map[int]scalar.Expr
	// order describes the hidden columns that follow the others on request.
	order rowOrder
	// write returns the SQL. It is called once, when all that is needed of the query is known.
	write func(request) string
	// streams reports whether DuckDB keeps the rows in order even as a branch of a UNION ALL.
	streams func() bool
	// branches are set if the query is nothing but a UNION ALL of them.
	branches []operand
	// hasWindows is set if the select list calls window functions.
	hasWindows bool
	// limitedEffects counts the calls with an effect that are made only for the rows that LIMIT lets through.
	limitedEffects int
}

// request tells a query or an item of FROM what is needed of it.
type request struct {
	// keys asks for the hidden columns.
	keys bool
	// sortedFrom, unless it is 0, asks for the rows in their order if that is at least so certain.
	sortedFrom certainty
	// isCorrelated is set inside a subquery that DuckDB turns into a join, where rows keep no order by themselves.
	isCorrelated bool
	// outerRow, unless it is "", names a column of an outer query. The rows must be computed anew for each of its values.
	outerRow string
	// keepsVolatile asks that volatile columns be computed even if nothing uses them, since a call may have an effect.
	keepsVolatile bool
}

func always() bool { return true }

func never() bool { return false }

// target is an item of the select list: an expression, or one of the columns of a *.
type target struct {
	name   string
	node   *pg_query.Node
	column *column
	level  *scope
}

func (t *translator) query(statement *pg_query.SelectStmt, outer *scope) query {
	return t.queryPart(statement, outer, false)
}

// queryPart leaves a column without a type as NULL if it is an operand of a set operation.
func (t *translator) queryPart(statement *pg_query.SelectStmt, outer *scope, isOperand bool) query {
	switch {
	case statement == nil:
		scalar.Refuse("a statement that changes data inside a query")
	case statement.IntoClause != nil:
		scalar.Refuse("SELECT INTO")
	case len(statement.LockingClause) > 0:
		scalar.Refuse("locking rows")
	}
	s := &scope{outer: outer}
	volatileCalls := t.volatileCalls
	views := t.withClause(s, statement.WithClause)
	effects := t.effects
	var q query
	switch {
	case len(statement.ValuesLists) > 0:
		q = t.sorted(s, t.values(s, statement.ValuesLists), statement)
	case statement.Op != pg_query.SetOperation_SETOP_NONE:
		q = t.sorted(s, t.setOperation(s, statement), statement)
	default:
		t.stacked(func() int {
			q = t.simpleSelect(s, statement, isOperand)
			if s.isGrouped(statement) {
				return 1
			}
			return 0
		})
	}
	if len(q.columns) > maxColumns {
		t.failAt(-1, pgerror.TooManyColumns, "target lists can have at most %d entries", maxColumns)
	}
	if statement.LimitCount != nil && t.effects-effects > q.limitedEffects {
		refuseEffects("LIMIT")
	}
	if len(views) > 0 {
		q.branches = nil
	}
	writeBody, isVolatile := q.write, t.volatileCalls > volatileCalls
	q.write = func(r request) string {
		if !isVolatile {
			r.outerRow = ""
		}
		body := writeBody(r)
		sql := writeWith(statement.WithClause, views, r) + body
		t.spend(sql)
		return sql
	}
	// This also counts a query without expressions, such as one of many views upon views.
	t.spend("")
	return q
}

func (t *translator) simpleSelect(s *scope, statement *pg_query.SelectStmt, isOperand bool) query {
	firstScan := len(t.scans)
	p := &selection{scope: s, from: t.fromClause(s, statement.FromClause)}
	if statement.WhereClause != nil {
		s.within("WHERE", "WHERE", "WHERE", func() { p.where = t.whereFilter(s, statement.WhereClause, t.scans[firstScan:]) })
	}
	t.windowClause(s, statement.WindowClause)
	targets := t.expandTargets(s, statement.TargetList)
	t.groupClause(s, statement, targets)
	s.uses = nil
	s.order = s.grouping.expansions.after(p.from.order)

	isDistinct := len(statement.DistinctClause) > 0
	untyped := map[int]scalar.Expr{}
	var columns []*column
	effects := s.effects
	for i, target := range targets {
		value := t.targetValue(s, target, i)
		if value.Type.Is(datum.Unknown) && isOperand && !isDistinct && len(statement.SortClause) == 0 {
			untyped[i] = value
		} else {
			value = t.Known(value)
		}
		columns = append(columns, &column{name: t.targetName(target), Expr: value})
	}
	p.effects = s.effects - effects
	if statement.HavingClause != nil {
		s.within("", "HAVING", "HAVING", func() { p.having = t.havingFilter(s, statement.HavingClause) })
	}
	p.list = newSelectList(columns)
	s.matchesTargets = true
	p.sort = t.sortClause(s, p.list, statement.SortClause)
	p.distinct = t.distinctClause(s, p.list, statement.DistinctClause, p.sort)
	p.isDistinctOn = isDistinct && statement.DistinctClause[0].GetNode() != nil
	p.isGrouped = s.isGrouped(statement)
	if p.isGrouped {
		t.checkGrouping(s)
	}

	q := t.limitedQuery(p, t.limits(s, statement))
	q.untyped = untyped
	q.hasWindows = len(s.windowCalls) > 0
	return q
}

func (s *scope) isGrouped(statement *pg_query.SelectStmt) bool {
	return len(statement.GroupClause) > 0 || statement.HavingClause != nil || len(s.grouping.aggregates) > 0
}

// restrict passes the ranges of a condition on to the scans whose rows it filters, and returns its SQL. A
// row outside a range is of no use even on the inner side of an outer join, since NULL is outside too.
func (t *translator) restrict(scans []*Scan, condition scalar.Expr) string {
	for _, scan := range scans {
		scan.Ranges = append(scan.Ranges, t.RangesOn(scan.Columns, condition)...)
	}
	return condition.SQL
}

func (t *translator) expandTargets(s *scope, nodes []*pg_query.Node) (targets []target) {
	for _, node := range nodes {
		item := node.GetResTarget()
		ref := item.Val.GetColumnRef()
		t.location = item.Location
		if len(targets) > maxColumns {
			scalar.Failf(pgerror.TooManyColumns, "target lists can have at most %d entries", maxColumns)
		}
		if steps := item.Val.GetAIndirection().GetIndirection(); len(steps) == 1 && steps[0].GetAStar() != nil {
			targets = append(targets, t.fieldTargets(s, item.Val.GetAIndirection().Arg)...)
			continue
		}
		if !isStar(ref) {
			targets = append(targets, target{name: item.Name, node: item.Val})
			continue
		}
		columns, level := visibleColumns(s.relations), s
		if r, owner := s.wholeRow(ref); r != nil {
			columns, level = r.columns, owner
		} else if len(s.relations) == 0 {
			scalar.Failf(pgerror.SyntaxError, "SELECT * with no tables specified is not valid")
		}
		for _, c := range columns {
			targets = append(targets, target{name: c.name, column: c, level: level})
		}
	}
	return targets
}

// fieldTargets expands (record).*.
func (t *translator) fieldTargets(s *scope, record *pg_query.Node) []target {
	// Only the type is wanted here, so the sets go to a scope that is then dropped.
	trial := &scope{outer: s.outer, relations: s.relations, views: s.views, windows: s.windows}
	return scalar.Map(builtin.FieldNames(t.value(trial, record).Type), func(name string) target {
		field := &pg_query.A_Indirection{Arg: record, Indirection: []*pg_query.Node{pg_query.MakeStrNode(name)}}
		return target{node: &pg_query.Node{Node: &pg_query.Node_AIndirection{AIndirection: field}}}
	})
}

func (t *translator) targetName(target target) string {
	if target.name == "" {
		target.name, _ = t.defaultName(target.node)
	}
	return target.name
}

func (t *translator) targetValue(s *scope, target target, index int) scalar.Expr {
	if key := s.grouping.byTarget[index]; key != nil {
		return key.value
	}
	if target.column != nil {
		return t.refer(s, target.level, target.column)
	}
	return t.value(s, target.node)
}

// sorted applies ORDER BY and LIMIT to VALUES or a set operation.
func (t *translator) sorted(s *scope, q query, statement *pg_query.SelectStmt) query {
	if len(statement.SortClause) == 0 && statement.LimitCount == nil && statement.LimitOffset == nil {
		return q
	}
	p := t.selectAll(s, q)
	s.within("ORDER BY", "ORDER BY", "ORDER BY", func() { p.sort = t.sortClause(s, p.list, statement.SortClause) })
	if len(p.list.values) > len(q.columns) && len(statement.ValuesLists) == 0 {
		scalar.Failf(pgerror.FeatureNotSupported, "invalid UNION/INTERSECT/EXCEPT ORDER BY clause")
	}
	return t.limitedQuery(p, t.limits(s, statement))
}

// sortedOnRequest completes a query that can write its keys, but gives its rows in order only if it streams.
func (t *translator) sortedOnRequest(q query) query {
	unsorted := q
	q.write = func(r request) string {
		if r.sortedFrom == 0 || unsorted.streams() {
			return unsorted.write(r)
		}
		p := t.selectAll(&scope{}, unsorted)
		p.from.canSort = never
		r.sortedFrom = implied
		return t.selectQuery(p).write(r)
	}
	return q
}

func (t *translator) values(s *scope, lists []*pg_query.Node) (q query) {
	width := len(lists[0].GetList().Items)
	byColumn := make([][]scalar.Expr, width)
	own := s.beside(nil, "VALUES")
	for _, list := range lists {
		if len(list.GetList().Items) != width {
			scalar.Failf(pgerror.SyntaxError, "VALUES lists must all be the same length")
		}
		for i, item := range list.GetList().Items {
			byColumn[i] = append(byColumn[i], t.value(own, item))
		}
	}
	rows := make([][]string, len(lists))
	for i, values := range byColumn {
		common, values := t.Unify("VALUES", values)
		q.columns = append(q.columns, &column{name: "column" + strconv.Itoa(i+1), Expr: scalar.Expr{Type: common}})
		for row, value := range values {
			rows[row] = append(rows[row], value.SQL)
		}
	}
	if len(rows) > 1 {
		q.order = rowOrder{{direction: ascending, certainty: stated}}
	}
	q.streams = func() bool {
		return !slices.ContainsFunc(rows, func(row []string) bool { return slices.ContainsFunc(row, becomesJoin) })
	}
	q.write = func(r request) string { return t.writeValues(rows, r) }
	return t.sortedOnRequest(q)
}

func (t *translator) writeValues(rows [][]string, r request) string {
	lists := make([]string, len(rows))
	var names []string
	for i, row := range rows {
		if r.keys && len(rows) > 1 {
			row = append(slices.Clip(row), strconv.Itoa(i))
		}
		for len(names) < len(row) {
			names = append(names, t.newName("c"))
		}
		lists[i] = "(" + commas(slices.Concat(row, r.tie())) + ")"
	}
	return "SELECT " + commas(names) + " FROM (VALUES " + commas(lists) + ") AS " + t.newName("t") + "(" + commas(names) + ")"
}
