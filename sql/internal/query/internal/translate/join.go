package translate

import (
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

var joinWords = map[pg_query.JoinType]string{
	pg_query.JoinType_JOIN_INNER: " JOIN ", pg_query.JoinType_JOIN_LEFT: " LEFT JOIN ",
	pg_query.JoinType_JOIN_RIGHT: " RIGHT JOIN ", pg_query.JoinType_JOIN_FULL: " FULL JOIN ",
}

func (t *translator) join(s *scope, join *pg_query.JoinExpr, lateral []*relation) source {
	keepsLeft := join.Jointype == pg_query.JoinType_JOIN_LEFT || join.Jointype == pg_query.JoinType_JOIN_FULL
	keepsRight := join.Jointype == pg_query.JoinType_JOIN_RIGHT || join.Jointype == pg_query.JoinType_JOIN_FULL
	firstLeft, before := len(t.scans), lateral
	left := t.fromItem(s, join.Larg, lateral)
	firstRight := len(t.scans)
	if !keepsRight {
		lateral = slices.Concat(lateral, left.relations)
	}
	right := t.fromItem(s, join.Rarg, lateral)
	// A side whose rows are kept without a partner has to be read in full.
	var filtered []*Scan
	if !keepsLeft {
		filtered = append(filtered, t.scans[firstLeft:firstRight]...)
	}
	if !keepsRight {
		filtered = append(filtered, t.scans[firstRight:]...)
	}
	relations := t.together(left.relations, right.relations)

	leftColumns, rightColumns := visibleColumns(left.relations), visibleColumns(right.relations)
	var merged []*column
	var conditions []scalar.Expr
	for _, name := range joinedNames(join, leftColumns, rightColumns) {
		l, r := takeColumn(&leftColumns, name, "left"), takeColumn(&rightColumns, name, "right")
		conditions, merged = append(conditions, t.Compare("=", l.Expr, r.Expr)), append(merged, t.merge(join.Jointype, l, r))
	}
	if join.Quals != nil {
		own := s.beside(relations, "JOIN conditions")
		conditions = append(conditions, t.condition(own, join.Quals, "JOIN/ON"))
		left = t.identified(left, own.input.id)
	}

	for i, r := range relations {
		isLeft := i < len(left.relations)
		r.qualifiedOnly, r.nullable = true, r.nullable || isLeft && keepsRight || !isLeft && keepsLeft
	}
	if alias := join.JoinUsingAlias; alias != nil {
		relations = t.together(relations, []*relation{{name: alias.Aliasname, columns: merged, qualifiedOnly: true}})
	}
	joined := &relation{columns: slices.Concat(merged, leftColumns, rightColumns)}
	if join.Alias != nil {
		relations = nil
	}
	on := t.restrict(filtered, scalar.And(conditions...))
	from := t.joined(join.Jointype, left, right, func(left, right string) string {
		return "(" + left + joinWords[join.Jointype] + right + " ON " + on + ")"
	})
	from.relations = slices.Concat(relations, []*relation{joined.as(join.Alias)})
	isBeforeJoin := func(item *joinedItem) bool { return item != nil && slices.Contains(before, item.relation) }
	if right.leftRowID != "" && slices.ContainsFunc(right.uses, isBeforeJoin) {
		return t.repeatedForLeft(from)
	}
	return from
}

// repeatedForLeft has a whole join computed anew for each row on its left.
func (t *translator) repeatedForLeft(from source) source {
	if from.leftRowID == "" {
		from.leftRowID = t.newName("c")
	}
	write := from.write
	from.write = func(request) string { return write(request{isCorrelated: true, outerRow: from.leftRowID}) }
	return from
}

// joined returns two items as one, without its relations. combine writes it, given the SQL of both.
func (t *translator) joined(kind pg_query.JoinType, left, right source, combine func(left, right string) string) source {
	left = t.identified(left, right.leftRowID)
	write := func(r request) string {
		// DuckDB has no full join of correlated items.
		if kind == pg_query.JoinType_JOIN_FULL {
			r.outerRow = ""
		}
		sql := combine(left.write(r), right.write(r))
		t.spend(sql)
		return sql
	}
	return source{
		order:     joinOrder(kind, left, right),
		write:     write,
		canSort:   never,
		streams:   never,
		isLateral: left.isLateral || right.isLateral,
		leftRowID: left.leftRowID,
	}
}

// identified gives the rows of an item a column that tells them apart, unless id is "".
func (t *translator) identified(from source, id string) source {
	if id == "" {
		return from
	}
	write := from.write
	from.write = func(r request) string { return "(SELECT *" + withRowID(" FROM "+write(r), id, r) + ")" }
	return from
}

// joinOrder is the order of a nested loop. Unless the join is lateral, Postgres is free to choose another.
func joinOrder(kind pg_query.JoinType, left, right source) rowOrder {
	outer, inner := left.order, right.order
	if kind == pg_query.JoinType_JOIN_RIGHT {
		outer, inner = inner, outer
	}
	// A left join keeps it, since that is how a series is searched for its first gap.
	if kind != pg_query.JoinType_JOIN_LEFT && !right.isLateral && slices.ContainsFunc(outer, isLongSeries) {
		outer = outer.clamped(arbitrary, likely)
	}
	if right.isLateral || len(outer) == 0 || outer.certainty() > arbitrary {
		return slices.Concat(outer, inner)
	}
	inner = inner.clamped(arbitrary, likely)
	if kind == pg_query.JoinType_JOIN_INNER && inner.certainty() > arbitrary {
		return slices.Concat(inner, outer)
	}
	return slices.Concat(outer, inner)
}

func isLongSeries(key orderKey) bool { return key.isLongSeries }

// joinedNames returns the columns of USING or NATURAL.
func joinedNames(join *pg_query.JoinExpr, left, right []*column) []string {
	names := scalar.Map(join.UsingClause, nameOf)
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			scalar.Failf(pgerror.DuplicateColumn, `column name "%s" appears more than once in USING clause`, name)
		}
	}
	for _, c := range left {
		if join.IsNatural && findColumn(right, c.name) != nil {
			names = append(names, c.name)
		}
	}
	return names
}

func takeColumn(columns *[]*column, name, side string) *column {
	c := findColumn(*columns, name)
	if c == nil {
		scalar.Failf(pgerror.UndefinedColumn, `column "%s" specified in USING clause does not exist in %s table`, name, side)
	}
	if c.use != nil {
		c.use()
	}
	*columns = slices.DeleteFunc(*columns, func(other *column) bool { return other == c })
	return c
}

// merge returns the one column that USING makes of two.
func (t *translator) merge(kind pg_query.JoinType, left, right *column) *column {
	merged := &column{name: left.name}
	if kind == pg_query.JoinType_JOIN_FULL {
		merged.Expr = t.coalesce("JOIN/USING", []scalar.Expr{left.Expr, right.Expr})
		return merged
	}
	common, _ := t.Unify("JOIN/USING", []scalar.Expr{left.Expr, right.Expr})
	if kind == pg_query.JoinType_JOIN_RIGHT {
		left = right
	}
	merged.Expr = t.Coerce(left.Expr, common)
	merged.Type.Modifier = common.Modifier
	return merged
}

// condition translates the argument of WHERE, ON or the like.
func (t *translator) condition(s *scope, node *pg_query.Node, clause string) scalar.Expr {
	if and := node.GetBoolExpr(); and.GetBoolop() == pg_query.BoolExprType_AND_EXPR && s.clause != "" {
		return scalar.And(scalar.Map(and.Args, func(arg *pg_query.Node) scalar.Expr { return t.condition(s, arg, "AND") })...)
	}
	if link := node.GetSubLink(); link != nil && s.clause != "" {
		return t.Require(t.subLink(s, link, true), datum.Bool, clause)
	}
	if test := node.GetAExpr(); test.GetKind() == pg_query.A_Expr_Kind_AEXPR_NOT_DISTINCT && s.clause != "" {
		left, right := t.operands(s, test.Lexpr), t.operands(s, test.Rexpr)
		t.location = test.Location
		return t.notDistinct(left, right, plainNotDistinct)
	}
	return t.Require(t.value(s, node), datum.Bool, clause)
}
