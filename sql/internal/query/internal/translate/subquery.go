package translate

import (
	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// subLink translates a subquery in an expression. In a filter, NULL is as good as false.
func (t *translator) subLink(s *scope, link *pg_query.SubLink, isFilter bool) scalar.Expr {
	var tested []scalar.Expr
	if link.Testexpr != nil {
		tested = t.operands(s, link.Testexpr)
	}
	var q query
	effects := t.effects
	r := t.requestFor(t.dependenceOf(s, func() {
		t.stacked(func() int {
			q = t.query(link.Subselect.GetSelectStmt(), s)
			if link.SubLinkType == pg_query.SubLinkType_ARRAY_SUBLINK {
				return 2
			}
			return 1
		})
	}))
	t.location = link.Location
	switch {
	case link.SubLinkType == pg_query.SubLinkType_EXISTS_SUBLINK:
		if t.effects > effects {
			refuseEffects("EXISTS")
		}
		return scalar.Expr{SQL: "(EXISTS (" + q.write(r) + "))", Type: datum.Bool}
	case tested != nil:
		return t.quantifiedQuery(s, link, tested, t.operand(q), r, isFilter)
	case len(q.columns) != 1:
		scalar.Failf(pgerror.SyntaxError, "subquery must return only one column")
	case link.SubLinkType == pg_query.SubLinkType_ARRAY_SUBLINK:
		return t.arrayQuery(q, r)
	}
	t.subqueryNames[link] = q.columns[0].name
	return scalar.Expr{SQL: "(" + q.write(r) + ")", Type: q.columns[0].Type}
}

// arrayQuery is ARRAY(SELECT …).
func (t *translator) arrayQuery(q query, r request) scalar.Expr {
	from := t.subquery(q, "", nil)
	element := from.relations[0].columns[0]
	elements := "list(" + element.SQL + from.order.ifAtLeast(likely).clause() + ")"
	list := scalar.Expr{
		SQL:  "(SELECT coalesce(" + elements + ", []) FROM " + from.write(r) + ")",
		Type: builtin.Array(t.Builder, element.Type, nil).Type,
	}
	if element.Type.IsFixed() {
		return t.Relabel(list, list.Type)
	}
	return list
}

// quantifiedQuery is IN, ANY or ALL with a subquery.
func (t *translator) quantifiedQuery(
	s *scope, link *pg_query.SubLink, tested []scalar.Expr, rows operand, r request, isFilter bool,
) scalar.Expr {
	from := " FROM " + rows.from.write(r)
	name, all := "=", link.SubLinkType == pg_query.SubLinkType_ALL_SUBLINK
	if len(link.OperName) > 0 {
		name = builtinName("operator", link.OperName)
	}
	if len(tested) != len(rows.values) {
		scalar.Failf(pgerror.SyntaxError, "subquery has %d columns where %d are needed", len(rows.values), len(tested))
	}
	if len(tested) == 1 && scalar.IsComparison(name) {
		left, right := t.Keys(name, tested[0], rows.values[0])
		word := map[bool]string{false: " ANY ", true: " ALL "}[all]
		return scalar.Expr{Type: datum.Bool, SQL: "(" + left.SQL + " " + name + word + "(SELECT " + right.SQL + from + "))"}
	}
	// DuckDB's own comparison of rows gives NULL too readily.
	return t.withValuesOnce(s, tested, func(tested []scalar.Expr) scalar.Expr {
		return t.quantifiedTest(t.Require(t.apply(name, tested, rows.values), datum.Bool, "ANY"), from, all, isFilter)
	})
}

// quantifiedTest tells whether a test holds for any or all rows of a FROM clause.
func (t *translator) quantifiedTest(test scalar.Expr, from string, all, isFilter bool) scalar.Expr {
	exists := func(outcome string) string { return "EXISTS (SELECT true" + from + " WHERE " + outcome + ")" }
	if isFilter && !all {
		return scalar.Expr{Type: datum.Bool, SQL: "(" + exists(test.SQL) + ")"}
	}
	decisive, verdict, otherwise := test.SQL, "true", "false"
	if all {
		decisive, verdict, otherwise = "NOT "+test.SQL, otherwise, verdict
	}
	return scalar.Expr{Type: datum.Bool, SQL: "(CASE WHEN " + exists(decisive) + " THEN " + verdict +
		" WHEN " + t.Repeat(exists(test.SQL+" IS NULL")) + " THEN NULL ELSE " + otherwise + " END)"}
}
