package expression

import (
	"fmt"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/plan"
	"serac/sql/internal/query/internal/translate/roworder"
	"serac/sql/internal/query/internal/translate/scope"
	"serac/sql/internal/query/internal/translate/syntax"
)

// DependenceOf runs translate, which translates a subquery in s.
func (x *Binder) DependenceOf(s *scope.Scope, translate func()) scope.Dependence {
	volatileCalls := x.Calls.Volatile
	level := s.NearestUsedBy(translate)
	return scope.Dependence{Level: level, IsVolatile: x.Calls.Volatile > volatileCalls}
}

// RefuseEffects fails the statement because a call with side effects, such as of pg_terminate_backend, is below a
// clause that stops early. Postgres would make the call only until the clause has the rows that it needs, but DuckDB
// computes many rows at a time, and would go on.
func RefuseEffects(clause string) {
	scalar.Fail(pgerror.Unsupported("signalling a session below %s", clause).
		WithHint("Choose the sessions first, as in SELECT pg_terminate_backend(pid) FROM (SELECT … LIMIT 1) chosen."))
}

// subquery translates one in an expression. In a filter, NULL is as good as false.
func (x *Binder) subquery(s *scope.Scope, link *pg_query.SubLink, isFilter bool) scalar.Expr {
	var tested []scalar.Expr
	if link.Testexpr != nil {
		tested = x.operands(s, link.Testexpr)
	}
	isArray := link.SubLinkType == pg_query.SubLinkType_ARRAY_SUBLINK
	aggregations := 1
	if isArray {
		aggregations++
	}
	var q plan.Query
	effects := x.Calls.Effects
	r := x.DependenceOf(s, func() { q = x.queries.Subquery(s, link.Subselect.GetSelectStmt(), aggregations) }).Request()
	x.cursor.Location = link.Location
	switch {
	case link.SubLinkType == pg_query.SubLinkType_EXISTS_SUBLINK:
		if x.Calls.Effects > effects {
			RefuseEffects("EXISTS")
		}
		return scalar.Expr{SQL: "(EXISTS (" + q.Write(r) + "))", Type: datum.Bool}
	case tested != nil:
		return x.quantifiedQuery(s, link, tested, x.planner.Operand(q), r, isFilter)
	case len(q.Columns) != 1:
		scalar.Failf(pgerror.SyntaxError, "subquery must return only one column")
	case isArray:
		return arrayQuery(x.b, x.planner.Subquery(q), r)
	}
	x.Namer[link] = q.Columns[0].Name
	return scalar.Expr{SQL: "(" + q.Write(r) + ")", Type: q.Columns[0].Type}
}

// arrayQuery is ARRAY(SELECT …).
func arrayQuery(b *scalar.Builder, from plan.Source, r plan.Request) scalar.Expr {
	element := from.Columns[0]
	elements := "list(" + element.SQL + from.Order.IfAtLeast(roworder.Likely).Clause() + ")"
	list := scalar.Expr{
		SQL:  "(SELECT coalesce(" + elements + ", []) FROM " + from.Write(r) + ")",
		Type: builtin.Array(b, element.Type, nil).Type,
	}
	if element.Type.IsFixed() {
		return b.Relabel(list, list.Type)
	}
	return list
}

// quantifiedQuery is IN, ANY or ALL with a subquery.
func (x *Binder) quantifiedQuery(
	s *scope.Scope, link *pg_query.SubLink, tested []scalar.Expr, rows plan.Operand, r plan.Request, isFilter bool,
) scalar.Expr {
	from := " FROM " + rows.From.Write(r)
	all := link.SubLinkType == pg_query.SubLinkType_ALL_SUBLINK
	name := "="
	if len(link.OperName) > 0 {
		name = syntax.BuiltinName("operator", link.OperName)
	}
	if len(tested) != len(rows.Values) {
		scalar.Failf(pgerror.SyntaxError, "subquery has %d columns where %d are needed", len(rows.Values), len(tested))
	}
	if len(tested) == 1 && scalar.IsComparison(name) {
		left, right := x.b.Keys(name, tested[0], rows.Values[0])
		word := map[bool]string{false: " ANY ", true: " ALL "}[all]
		return scalar.Expr{
			Type: datum.Bool,
			SQL:  "(" + left.SQL + " " + name + word + "(SELECT " + right.SQL + from + "))",
		}
	}
	// DuckDB's own comparison of rows gives NULL too readily, so the test goes into the subquery. Volatile values on
	// the left are computed outside that, once for each row of s.
	step := x.planner.NewSelection().Input
	tested = scalar.Map(tested, func(e scalar.Expr) scalar.Expr { return step.Once(e, false) })
	test := x.b.Require(applyOperator(x.b, name, tested, rows.Values), datum.Bool, "ANY")
	result := scalar.Expr{Type: datum.Bool, SQL: quantifiedTest(x.b, test.SQL, from, all, isFilter)}
	if !step.HasValues() {
		return result
	}
	d := scope.Dependence{IsVolatile: true}
	if len(s.Relations) > 0 {
		d.Level = s
	}
	return step.AsSubquery(result, d.Request())
}

// quantifiedTest tells whether a test holds for any or all rows of a FROM clause.
func quantifiedTest(b *scalar.Builder, test, from string, all, isFilter bool) string {
	exists := func(outcome string) string { return "EXISTS (SELECT true" + from + " WHERE " + outcome + ")" }
	if isFilter && !all {
		return "(" + exists(test) + ")"
	}
	decisive := test
	if all {
		decisive = "NOT " + test
	}
	return fmt.Sprintf("(CASE WHEN %s THEN %t WHEN %s THEN NULL ELSE %t END)",
		exists(decisive), !all, b.Repeat(exists(test+" IS NULL")), all)
}
