package translate

import (
	"slices"
	"strconv"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// maxListedElements is the longest constant array that = ANY turns into IN.
const maxListedElements = 10000

// fields returns the parts of a row, or else the one value that the node is.
func (t *translator) fields(s *scope, node *pg_query.Node) (names []string, values []scalar.Expr, isRow bool) {
	if row := node.GetRowExpr(); row != nil {
		for i := range row.Args {
			names = append(names, "f"+strconv.Itoa(i+1))
		}
		return names, t.valuesOf(s, row.Args), true
	}
	r, level := s.wholeRow(node.GetColumnRef())
	if r == nil || r.isValue {
		return nil, []scalar.Expr{t.value(s, node)}, false
	}
	for _, c := range r.columns {
		names, values = append(names, c.name), append(values, t.refer(s, level, c))
	}
	return names, values, true
}

// operands returns the fields of ROW(…), or else one value.
func (t *translator) operands(s *scope, node *pg_query.Node) []scalar.Expr {
	if row := node.GetRowExpr(); len(row.GetArgs()) > 0 {
		return t.valuesOf(s, row.Args)
	}
	return []scalar.Expr{t.value(s, node)}
}

func (t *translator) operation(s *scope, e *pg_query.A_Expr) scalar.Expr {
	name := builtinName("operator", e.Name)
	switch {
	case e.Lexpr == nil:
		operand := t.value(s, e.Rexpr)
		t.location = e.Location
		return builtin.Operator(t.Builder, name, operand)
	case e.Kind == pg_query.A_Expr_Kind_AEXPR_IN:
		return t.in(s, e, name == "<>")
	case strings.Contains(name, "BETWEEN"):
		return t.between(s, e, name)
	}
	left, right := t.operands(s, e.Lexpr), t.operands(s, e.Rexpr)
	t.location = e.Location
	switch e.Kind {
	case pg_query.A_Expr_Kind_AEXPR_DISTINCT:
		return scalar.Not(t.notDistinct(left, right, hiddenNotDistinct))
	case pg_query.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		return t.notDistinct(left, right, hiddenNotDistinct)
	case pg_query.A_Expr_Kind_AEXPR_NULLIF:
		return t.nullIf(single(left), single(right))
	case pg_query.A_Expr_Kind_AEXPR_OP_ANY, pg_query.A_Expr_Kind_AEXPR_OP_ALL:
		return t.quantified(name, single(left), single(right), e.Kind == pg_query.A_Expr_Kind_AEXPR_OP_ALL)
	}
	return t.apply(name, left, right)
}

func single(values []scalar.Expr) scalar.Expr {
	if len(values) != 1 {
		scalar.Refuse("a row as a value here")
	}
	return values[0]
}

func checkLengths(left, right []scalar.Expr) {
	if len(left) != len(right) {
		scalar.Failf(pgerror.SyntaxError, "unequal number of entries in row expressions")
	}
}

// apply takes two values, or two rows and a comparison.
func (t *translator) apply(name string, left, right []scalar.Expr) scalar.Expr {
	if !scalar.IsComparison(name) || len(left) == 1 && len(right) == 1 {
		return builtin.Operator(t.Builder, name, single(left), single(right))
	}
	checkLengths(left, right)
	if name == "<>" {
		return scalar.Not(t.apply("=", left, right))
	}
	equal := make([]scalar.Expr, len(left))
	for i := range left {
		equal[i] = t.Compare("=", left[i], right[i])
	}
	if name == "=" {
		return scalar.And(equal...)
	}
	// The first pair that is not equal decides.
	sql := "(CASE"
	for i := range len(left) - 1 {
		if equal[i].IsVolatile() {
			scalar.Refuse("ordering rows of random values")
		}
		sql += " WHEN " + t.Repeat(equal[i].SQL) + " IS NOT TRUE THEN " + t.Compare(name, left[i], right[i]).SQL
	}
	return scalar.Expr{Type: datum.Bool, SQL: sql + " ELSE " + t.Compare(name, left[len(left)-1], right[len(left)-1]).SQL + " END)"}
}

// Under an OR, DuckDB tests IS DISTINCT FROM against a row group's bounds, and forgets its NULLs. It finds that test in
// any negation of the plain form, which is therefore kept for whole conditions, where it makes a key to join by.
const (
	plainNotDistinct  = "$1 IS NOT DISTINCT FROM $2"
	hiddenNotDistinct = "CAST(CAST(" + plainNotDistinct + " AS TINYINT) AS BOOLEAN)"
)

func (t *translator) notDistinct(left, right []scalar.Expr, template string) scalar.Expr {
	checkLengths(left, right)
	conditions := make([]scalar.Expr, len(left))
	for i := range left {
		l, r := left[i], right[i]
		if !l.IsNull() && !r.IsNull() {
			l, r = t.Keys("=", l, r)
			conditions[i] = t.SQL(datum.Bool, template, l, r)
		} else {
			conditions[i] = t.SQL(datum.Bool, "$1 IS NULL AND $2 IS NULL", l, r)
		}
	}
	return scalar.And(conditions...)
}

func (t *translator) in(s *scope, e *pg_query.A_Expr, negated bool) (found scalar.Expr) {
	left := t.operands(s, e.Lexpr)
	list := scalar.Map(e.Rexpr.GetList().Items, func(item *pg_query.Node) []scalar.Expr { return t.operands(s, item) })
	t.location = e.Location
	if len(left) > 1 {
		found = scalar.Or(scalar.Map(list, func(row []scalar.Expr) scalar.Expr {
			t.Repeat(commas(scalar.SQLOf(left)))
			return t.apply("=", left, row)
		})...)
	} else {
		found = t.inList(left[0], scalar.Map(list, single))
	}
	if negated {
		return scalar.Not(found)
	}
	return found
}

// inList first gives several constants a type in common with the value, as Postgres does.
func (t *translator) inList(value scalar.Expr, list []scalar.Expr) scalar.Expr {
	isFixed := func(e scalar.Expr) bool { return !strings.Contains(e.SQL, `"`) || e.Constant }
	constants := slices.DeleteFunc(slices.Clone(list), func(e scalar.Expr) bool { return !isFixed(e) })
	if len(constants) > 1 && value.Type.Opaque == "" {
		if common, _, code := scalar.CommonType(append([]scalar.Expr{value}, constants...)); code == "" {
			for i, item := range list {
				if isFixed(item) {
					list[i] = t.Coerce(item, common)
				}
			}
		}
	}
	return t.In(value, list)
}

func (t *translator) between(s *scope, e *pg_query.A_Expr, name string) scalar.Expr {
	value, ends := t.value(s, e.Lexpr), t.valuesOf(s, e.Rexpr.GetList().Items)
	t.location = e.Location
	symmetric := strings.HasSuffix(name, "SYMMETRIC")
	uses := 2
	if value.IsVolatile() {
		// Postgres evaluates it anew for each end.
		uses = 1
	}
	inside := t.Share(value, uses, ends, func(value scalar.Expr) scalar.Expr {
		within := func(low, high scalar.Expr) scalar.Expr {
			return scalar.And(t.Compare(">=", value, low), t.Compare("<=", value, high))
		}
		if !symmetric {
			return within(ends[0], ends[1])
		}
		reversed := within(ends[1], ends[0])
		t.Repeat(reversed.SQL)
		return scalar.Or(within(ends[0], ends[1]), reversed)
	})
	if strings.HasPrefix(name, "NOT") {
		return scalar.Not(inside)
	}
	return inside
}

// quantified is value op ANY (array), or ALL.
func (t *translator) quantified(name string, value, array scalar.Expr, all bool) scalar.Expr {
	if array.Type.Is(datum.Unknown) {
		element := t.Known(value).Type.Base()
		if element.Is(datum.Varchar) || !scalar.IsComparison(name) && element.Category() == datum.String {
			element = datum.Text
		}
		array = t.Coerce(array, element.List())
	}
	array = t.AsLabels(array, value.Type)
	if !array.Type.Array {
		if array.Type.Opaque != "" {
			scalar.Fail(datum.ErrDimensions())
		}
		scalar.Failf(pgerror.WrongObjectType, "op ANY/ALL (array) requires array on right side")
	}
	if value.Type.Is(datum.Unknown) {
		value = t.Coerce(value, array.Type.Element())
	}
	elements, _ := array.Value.([]any)
	if isIn := name == "=" && !all || name == "<>" && all; isIn && len(elements) > 0 && len(elements) <= maxListedElements {
		element := array.Type.Element().Base()
		found := t.In(value, scalar.Map(elements, func(item any) scalar.Expr { return scalar.Literal(element, item) }))
		if all {
			return scalar.Not(found)
		}
		return found
	}
	return t.Quantified(value, array, all, func(value, element scalar.Expr) scalar.Expr {
		test := builtin.Operator(t.Builder, name, value, element)
		if !test.Type.Is(datum.Bool) {
			scalar.Failf(pgerror.WrongObjectType, "op ANY/ALL (array) requires operator to yield boolean")
		}
		return test
	})
}
