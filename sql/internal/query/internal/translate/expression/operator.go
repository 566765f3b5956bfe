package expression

import (
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/scope"
	"serac/sql/internal/query/internal/translate/syntax"
)

func (x *Binder) logic(s *scope.Scope, e *pg_query.BoolExpr) scalar.Expr {
	word := strings.TrimSuffix(e.Boolop.String(), "_EXPR")
	args := scalar.Map(e.Args, func(arg *pg_query.Node) scalar.Expr {
		return x.b.Require(x.Value(s, arg), datum.Bool, word)
	})
	switch word {
	case "AND":
		return scalar.And(args...)
	case "OR":
		return scalar.Or(args...)
	}
	return scalar.Not(args[0])
}

func (x *Binder) nullTest(s *scope.Scope, test *pg_query.NullTest) scalar.Expr {
	template := "$1 IS NULL"
	if test.Nulltesttype == pg_query.NullTestType_IS_NOT_NULL {
		template = "$1 IS NOT NULL"
	}
	_, fields, _ := x.fields(s, test.Arg)
	return scalar.And(scalar.Map(fields, func(field scalar.Expr) scalar.Expr {
		return x.b.SQL(datum.Bool, template, field.Quantity())
	})...)
}

// operation is an operator, or a construct that the grammar treats as one, such as IN, BETWEEN or NULLIF.
func (x *Binder) operation(s *scope.Scope, e *pg_query.A_Expr) scalar.Expr {
	name := syntax.BuiltinName("operator", e.Name)
	switch {
	case e.Lexpr == nil:
		operand := x.Value(s, e.Rexpr)
		x.cursor.Location = e.Location
		return builtin.Operator(x.b, name, operand)
	case e.Kind == pg_query.A_Expr_Kind_AEXPR_IN:
		left := x.operands(s, e.Lexpr)
		list := scalar.Map(e.Rexpr.GetList().Items, func(item *pg_query.Node) []scalar.Expr {
			return x.operands(s, item)
		})
		x.cursor.Location = e.Location
		return negatedIf(name == "<>", in(x.b, left, list))
	case strings.Contains(name, "BETWEEN"):
		value := x.Value(s, e.Lexpr)
		ends := x.values(s, e.Rexpr.GetList().Items)
		x.cursor.Location = e.Location
		return negatedIf(strings.HasPrefix(name, "NOT"),
			between(x.b, value, ends, strings.HasSuffix(name, "SYMMETRIC")))
	}
	left := x.operands(s, e.Lexpr)
	right := x.operands(s, e.Rexpr)
	x.cursor.Location = e.Location
	switch e.Kind {
	case pg_query.A_Expr_Kind_AEXPR_DISTINCT:
		return scalar.Not(notDistinct(x.b, left, right, hiddenNotDistinct))
	case pg_query.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		return notDistinct(x.b, left, right, hiddenNotDistinct)
	case pg_query.A_Expr_Kind_AEXPR_NULLIF:
		return nullIf(x.b, single(left), single(right))
	case pg_query.A_Expr_Kind_AEXPR_OP_ANY, pg_query.A_Expr_Kind_AEXPR_OP_ALL:
		return quantifiedArray(x.b, name, single(left), single(right), e.Kind == pg_query.A_Expr_Kind_AEXPR_OP_ALL)
	}
	return applyOperator(x.b, name, left, right)
}

func negatedIf(negated bool, condition scalar.Expr) scalar.Expr {
	if negated {
		return scalar.Not(condition)
	}
	return condition
}

func single(values []scalar.Expr) scalar.Expr {
	if len(values) != 1 {
		scalar.Refuse("a row as a value here")
	}
	return values[0]
}
