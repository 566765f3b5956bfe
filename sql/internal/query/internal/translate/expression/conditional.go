package expression

import (
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/scope"
)

func (x *Binder) caseExpr(s *scope.Scope, e *pg_query.CaseExpr) scalar.Expr {
	b := x.b
	var subject scalar.Expr
	var tests []scalar.Expr
	// ELSE comes first, since Postgres gives it the first say in the type.
	results := []scalar.Expr{scalar.Literal(datum.Unknown, nil)}
	s.Within(scope.Bans{Sets: "CASE"}, func() {
		if e.Arg != nil {
			subject = b.Known(x.Value(s, e.Arg))
		}
		for _, node := range e.Args {
			when := node.GetCaseWhen()
			test := x.Value(s, when.Expr)
			if e.Arg == nil {
				test = b.Require(test, datum.Bool, "CASE/WHEN")
			}
			tests = append(tests, test)
			results = append(results, x.Value(s, when.Result))
		}
		if e.Defresult != nil {
			results[0] = x.Value(s, e.Defresult)
		}
	})
	choose := func(conditions []scalar.Expr) scalar.Expr {
		return b.Choose("CASE", results, func(values []string) string {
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
	return b.Share(subject, len(tests), slices.Concat(tests, results), func(subject scalar.Expr) scalar.Expr {
		return choose(scalar.Map(tests, func(test scalar.Expr) scalar.Expr { return b.Compare("=", subject, test) }))
	})
}

// Coalesce returns the first value that is not NULL. An error about their types names the construct.
func Coalesce(b *scalar.Builder, construct string, values []scalar.Expr) scalar.Expr {
	return b.Choose(construct, values, func(values []string) string {
		return "coalesce(" + strings.Join(values, ", ") + ")"
	})
}

func nullIf(b *scalar.Builder, left, right scalar.Expr) scalar.Expr {
	// The result has the type that = takes on its left, and = takes most numbers and times as they are.
	widened, _ := b.Operands("=", left, right)
	comparesAsItIs := left.Type.IsInteger() && widened.Type.IsInteger() ||
		left.Type.Is(datum.Float4, datum.Float8, datum.Name) ||
		left.Type.Category() == datum.Moment && widened.Type.Category() == datum.Moment
	if !comparesAsItIs {
		left = widened
	}
	left = left.WithCollation(widened.Type.Collation)
	return b.Share(left, 2, []scalar.Expr{right}, func(left scalar.Expr) scalar.Expr {
		equal := b.Compare("=", left, right)
		return scalar.Expr{Type: left.Type, SQL: "(CASE WHEN " + equal.SQL + " THEN NULL ELSE " + left.SQL + " END)"}
	})
}

// minMax is GREATEST or LEAST. Both engines pass over NULLs.
func minMax(b *scalar.Builder, name string, values []scalar.Expr) scalar.Expr {
	common, values := b.Unify(strings.ToUpper(name), values)
	if sortsNatively := b.OrderKey(scalar.Expr{Type: common}).SQL == ""; sortsNatively {
		return scalar.Expr{Type: common, SQL: name + "(" + strings.Join(scalar.SQLOf(values), ", ") + ")"}
	}
	wanted := map[string]int{"greatest": 1, "least": -1}[name]
	ordered := scalar.ForOrder(b.Source, common)
	return b.Go(name, common, func(args []any) (best any, _ error) {
		for _, arg := range args {
			if arg != nil &&
				(best == nil || strings.Compare(datum.Key(ordered, arg), datum.Key(ordered, best)) == wanted) {
				best = arg
			}
		}
		return best, nil
	}, values...)
}
