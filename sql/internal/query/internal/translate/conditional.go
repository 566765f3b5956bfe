package translate

import (
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

func (t *translator) caseExpr(s *scope, e *pg_query.CaseExpr) scalar.Expr {
	var subject scalar.Expr
	// ELSE comes first, since Postgres gives it the first say in the type.
	tests, results := []scalar.Expr{}, []scalar.Expr{scalar.Literal(datum.Unknown, nil)}
	s.within("", "", "CASE", func() {
		if e.Arg != nil {
			subject = t.Known(t.value(s, e.Arg))
		}
		for _, node := range e.Args {
			when := node.GetCaseWhen()
			test := t.value(s, when.Expr)
			if e.Arg == nil {
				test = t.Require(test, datum.Bool, "CASE/WHEN")
			}
			tests, results = append(tests, test), append(results, t.value(s, when.Result))
		}
		if e.Defresult != nil {
			results[0] = t.value(s, e.Defresult)
		}
	})
	choose := func(conditions []scalar.Expr) scalar.Expr {
		return t.Choose("CASE", results, func(values []string) string {
			var sql strings.Builder
			for i, condition := range conditions {
				sql.WriteString(" WHEN " + condition.SQL + " THEN " + values[i+1])
			}
			return "(CASE" + sql.String() + " ELSE " + values[0] + " END)"
		})
	}
	if e.Arg == nil {
		return choose(tests)
	}
	return t.Share(subject, len(tests), slices.Concat(tests, results), func(subject scalar.Expr) scalar.Expr {
		return choose(scalar.Map(tests, func(test scalar.Expr) scalar.Expr { return t.Compare("=", subject, test) }))
	})
}

func (t *translator) coalesceExpr(s *scope, e *pg_query.CoalesceExpr) scalar.Expr {
	var values []scalar.Expr
	s.within("", "", "COALESCE", func() { values = t.valuesOf(s, e.Args) })
	return t.coalesce("COALESCE", values)
}

func (t *translator) coalesce(construct string, values []scalar.Expr) scalar.Expr {
	return t.Choose(construct, values, func(values []string) string { return "coalesce(" + commas(values) + ")" })
}

func (t *translator) nullIf(left, right scalar.Expr) scalar.Expr {
	// The result has the type that = takes on its left, and = takes most numbers and times as they are.
	widened, _ := t.Operands("=", left, right)
	isFloat := func(e scalar.Expr) bool { return e.Type.Is(datum.Float4, datum.Float8) }
	comparesAsItIs := left.Type.IsInteger() && widened.Type.IsInteger() || isFloat(left) || left.Type.Is(datum.Name) ||
		left.Type.Category() == datum.Moment && widened.Type.Category() == datum.Moment
	if !comparesAsItIs {
		left = widened
	}
	left = left.WithCollation(widened.Type.Collation)
	return t.Share(left, 2, []scalar.Expr{right}, func(left scalar.Expr) scalar.Expr {
		return scalar.Expr{Type: left.Type, SQL: "(CASE WHEN " + t.Compare("=", left, right).SQL + " THEN NULL ELSE " + left.SQL + " END)"}
	})
}

// minMax is GREATEST or LEAST. Both engines pass over NULLs.
func (t *translator) minMax(s *scope, e *pg_query.MinMaxExpr) scalar.Expr {
	name := minMaxName(e)
	common, values := t.Unify(strings.ToUpper(name), t.valuesOf(s, e.Args))
	if sample := (scalar.Expr{Type: common}); t.OrderKey(sample).SQL == "" {
		return scalar.Expr{Type: common, SQL: name + "(" + commas(scalar.SQLOf(values)) + ")"}
	}
	wanted := map[string]int{"greatest": 1, "least": -1}[name]
	ordered := t.ForOrder(common)
	return t.Go(name, common, func(args []any) (best any, _ error) {
		for _, arg := range args {
			if arg != nil && (best == nil || strings.Compare(datum.Key(ordered, arg), datum.Key(ordered, best)) == wanted) {
				best = arg
			}
		}
		return best, nil
	}, values...)
}
