package expression

import (
	"slices"
	"strings"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// The comparisons here take translated values. Where one takes a slice, that is a row's fields or a single value.

// maxListedElements is the longest constant array that = ANY turns into IN.
const maxListedElements = 10000

func checkLengths(left, right []scalar.Expr) {
	if len(left) != len(right) {
		scalar.Failf(pgerror.SyntaxError, "unequal number of entries in row expressions")
	}
}

// applyOperator applies an operator to two values, or a comparison to two rows.
func applyOperator(b *scalar.Builder, name string, left, right []scalar.Expr) scalar.Expr {
	if !scalar.IsComparison(name) || len(left) == 1 && len(right) == 1 {
		return builtin.Operator(b, name, single(left), single(right))
	}
	checkLengths(left, right)
	equal := make([]scalar.Expr, len(left))
	for i := range left {
		equal[i] = b.Compare("=", left[i], right[i])
	}
	if name == "=" || name == "<>" {
		return negatedIf(name == "<>", scalar.And(equal...))
	}
	// The first pair that is not equal decides.
	sql := "(CASE"
	last := len(left) - 1
	for i := range last {
		if equal[i].IsVolatile() {
			scalar.Refuse("ordering rows of random values")
		}
		sql += " WHEN " + b.Repeat(equal[i].SQL) + " IS NOT TRUE THEN " + b.Compare(name, left[i], right[i]).SQL
	}
	return scalar.Expr{Type: datum.Bool, SQL: sql + " ELSE " + b.Compare(name, left[last], right[last]).SQL + " END)"}
}

// Under an OR, DuckDB tests IS DISTINCT FROM against a row group's bounds, and forgets its NULLs. It finds that test in
// any negation of the plain form, which is therefore kept for whole conditions, where it makes a key to join by.
const (
	plainNotDistinct  = "$1 IS NOT DISTINCT FROM $2"
	hiddenNotDistinct = "CAST(CAST(" + plainNotDistinct + " AS TINYINT) AS BOOLEAN)"
)

func notDistinct(b *scalar.Builder, left, right []scalar.Expr, template string) scalar.Expr {
	checkLengths(left, right)
	conditions := make([]scalar.Expr, len(left))
	for i := range left {
		l := left[i]
		r := right[i]
		if !l.IsNull() && !r.IsNull() {
			l, r = b.Keys("=", l, r)
			conditions[i] = b.SQL(datum.Bool, template, l, r)
		} else {
			conditions[i] = b.SQL(datum.Bool, "$1 IS NULL AND $2 IS NULL", l, r)
		}
	}
	return scalar.And(conditions...)
}

func in(b *scalar.Builder, left []scalar.Expr, rows [][]scalar.Expr) scalar.Expr {
	if len(left) > 1 {
		return scalar.Or(scalar.Map(rows, func(row []scalar.Expr) scalar.Expr {
			b.Repeat(strings.Join(scalar.SQLOf(left), ", "))
			return applyOperator(b, "=", left, row)
		})...)
	}
	// Postgres first gives several constants a type in common with the value.
	value := left[0]
	list := scalar.Map(rows, single)
	hasColumn := func(e scalar.Expr) bool { return strings.Contains(e.SQL, `"`) && !e.Constant }
	constants := slices.DeleteFunc(slices.Clone(list), hasColumn)
	if len(constants) > 1 && value.Type.Opaque == "" {
		common, _, code := scalar.CommonType(slices.Concat(left, constants))
		for i, item := range list {
			if code == "" && !hasColumn(item) {
				list[i] = b.Coerce(item, common)
			}
		}
	}
	return b.In(value, list)
}

func between(b *scalar.Builder, value scalar.Expr, ends []scalar.Expr, symmetric bool) scalar.Expr {
	uses := 2
	if value.IsVolatile() {
		// Postgres evaluates it anew for each end.
		uses = 1
	}
	return b.Share(value, uses, ends, func(value scalar.Expr) scalar.Expr {
		within := func(low, high scalar.Expr) scalar.Expr {
			return scalar.And(b.Compare(">=", value, low), b.Compare("<=", value, high))
		}
		if !symmetric {
			return within(ends[0], ends[1])
		}
		reversed := within(ends[1], ends[0])
		b.Repeat(reversed.SQL)
		return scalar.Or(within(ends[0], ends[1]), reversed)
	})
}

// quantifiedArray is value op ANY (array), or ALL.
func quantifiedArray(b *scalar.Builder, name string, value, array scalar.Expr, all bool) scalar.Expr {
	if array.Type.Is(datum.Unknown) {
		element := b.Known(value).Type.Base()
		if element.Is(datum.Varchar) || !scalar.IsComparison(name) && element.Category() == datum.String {
			element = datum.Text
		}
		array = b.Coerce(array, element.List())
	}
	array = b.AsLabels(array, value.Type)
	if !array.Type.Array {
		if array.Type.Opaque != "" {
			scalar.Fail(datum.ErrDimensions())
		}
		scalar.Failf(pgerror.WrongObjectType, "op ANY/ALL (array) requires array on right side")
	}
	if value.Type.Is(datum.Unknown) {
		value = b.Coerce(value, array.Type.Element())
	}
	elements, _ := array.Value.([]any)
	isIn := name == "=" && !all || name == "<>" && all
	if isIn && len(elements) > 0 && len(elements) <= maxListedElements {
		list := scalar.Map(elements, func(item any) scalar.Expr {
			return scalar.Literal(array.Type.Element().Base(), item)
		})
		return negatedIf(all, b.In(value, list))
	}
	return scalar.Quantified(value, array, all, func(value, element scalar.Expr) scalar.Expr {
		test := builtin.Operator(b, name, value, element)
		if !test.Type.Is(datum.Bool) {
			scalar.Failf(pgerror.WrongObjectType, "op ANY/ALL (array) requires operator to yield boolean")
		}
		return test
	})
}
