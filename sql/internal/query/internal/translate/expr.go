package translate

import (
	"math"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// booleanTests avoid DuckDB's own, which it reads as IS DISTINCT FROM; see hiddenNotDistinct.
var booleanTests = map[string]string{
	"IS TRUE": "coalesce($1, false)", "IS NOT TRUE": "NOT coalesce($1, false)",
	"IS FALSE": "NOT coalesce($1, true)", "IS NOT FALSE": "coalesce($1, true)",
	"IS UNKNOWN": "$1 IS NULL", "IS NOT UNKNOWN": "$1 IS NOT NULL",
}

// value translates an expression.
func (t *translator) value(s *scope, node *pg_query.Node) scalar.Expr {
	mark := len(s.uses)
	if t.depth++; t.depth > maxDepth {
		scalar.Failf(pgerror.StatementTooComplex, "an expression is nested more than %d deep", maxDepth)
	}
	e := t.valueOf(s, node)
	t.depth--
	t.spend(e.SQL)
	if grouped, isKey := s.grouping.key(e); isKey {
		s.uses = s.uses[:mark]
		return grouped
	}
	return e
}

func (t *translator) valuesOf(s *scope, nodes []*pg_query.Node) []scalar.Expr {
	return scalar.Map(nodes, func(node *pg_query.Node) scalar.Expr { return t.value(s, node) })
}

func (t *translator) valueOf(s *scope, node *pg_query.Node) scalar.Expr {
	switch n := node.GetNode().(type) {
	case *pg_query.Node_AConst:
		return t.constant(n.AConst)
	case *pg_query.Node_ColumnRef:
		return t.columnRef(s, n.ColumnRef)
	case *pg_query.Node_ParamRef:
		t.location = n.ParamRef.Location
		return t.parameter(n.ParamRef)
	case *pg_query.Node_TypeCast:
		return t.typeCast(s, n.TypeCast)
	case *pg_query.Node_AExpr:
		return t.operation(s, n.AExpr)
	case *pg_query.Node_BoolExpr:
		return t.logic(s, n.BoolExpr)
	case *pg_query.Node_NullTest:
		return t.nullTest(s, n.NullTest)
	case *pg_query.Node_BooleanTest:
		words := strings.ReplaceAll(n.BooleanTest.Booltesttype.String(), "_", " ")
		return t.SQL(datum.Bool, booleanTests[words], t.Require(t.value(s, n.BooleanTest.Arg), datum.Bool, words))
	case *pg_query.Node_FuncCall:
		return t.call(s, n.FuncCall)
	case *pg_query.Node_GroupingFunc:
		return t.groupingCall(s, n.GroupingFunc)
	case *pg_query.Node_SqlvalueFunction:
		return t.keywordFunction(n.SqlvalueFunction)
	case *pg_query.Node_SubLink:
		return t.subLink(s, n.SubLink, false)
	case *pg_query.Node_CaseExpr:
		return t.caseExpr(s, n.CaseExpr)
	case *pg_query.Node_CoalesceExpr:
		return t.coalesceExpr(s, n.CoalesceExpr)
	case *pg_query.Node_MinMaxExpr:
		return t.minMax(s, n.MinMaxExpr)
	case *pg_query.Node_AArrayExpr:
		return t.array(s, n.AArrayExpr)
	case *pg_query.Node_AIndirection:
		return t.indirection(s, n.AIndirection)
	case *pg_query.Node_CollateClause:
		return t.collate(s, n.CollateClause)
	case *pg_query.Node_RowExpr:
		t.location = n.RowExpr.Location
		scalar.Refuse("a row as a value here")
	}
	scalar.Refuse("this kind of expression")
	return scalar.Expr{}
}

func (t *translator) constant(c *pg_query.A_Const) scalar.Expr {
	t.location = c.Location
	switch value := c.Val.(type) {
	case nil:
		return scalar.Literal(datum.Unknown, nil)
	case *pg_query.A_Const_Sval:
		return scalar.Literal(datum.Unknown, value.Sval.Sval)
	case *pg_query.A_Const_Boolval:
		return scalar.Literal(datum.Bool, value.Boolval.Boolval)
	case *pg_query.A_Const_Ival:
		return scalar.Integer(int(value.Ival.Ival))
	case *pg_query.A_Const_Fval:
		for _, integer := range []datum.Type{datum.Int4, datum.Int8} {
			if number, err := datum.Parse(integer, value.Fval.Fval, t.Clock); err == nil {
				return scalar.Literal(integer, number)
			}
		}
		return scalar.Literal(datum.Numeric, scalar.Must(datum.Parse(datum.Numeric, value.Fval.Fval, t.Clock)))
	}
	scalar.Refuse("a bit string")
	return scalar.Expr{}
}

func (t *translator) logic(s *scope, e *pg_query.BoolExpr) scalar.Expr {
	word := strings.TrimSuffix(e.Boolop.String(), "_EXPR")
	args := scalar.Map(e.Args, func(arg *pg_query.Node) scalar.Expr { return t.Require(t.value(s, arg), datum.Bool, word) })
	switch word {
	case "AND":
		return scalar.And(args...)
	case "OR":
		return scalar.Or(args...)
	}
	return scalar.Not(args[0])
}

func (t *translator) nullTest(s *scope, test *pg_query.NullTest) scalar.Expr {
	template := "$1 IS NULL"
	if test.Nulltesttype == pg_query.NullTestType_IS_NOT_NULL {
		template = "$1 IS NOT NULL"
	}
	_, fields, _ := t.fields(s, test.Arg)
	return scalar.And(scalar.Map(fields, func(field scalar.Expr) scalar.Expr { return t.SQL(datum.Bool, template, field.Quantity()) })...)
}

func (t *translator) array(s *scope, array *pg_query.A_ArrayExpr) scalar.Expr {
	if len(array.Elements) == 0 {
		t.failAt(array.Location, pgerror.IndeterminateDatatype, "cannot determine type of empty array")
	}
	common, elements := t.Unify("ARRAY", t.valuesOf(s, array.Elements))
	return builtin.Array(t.Builder, common, elements)
}

func (t *translator) indirection(s *scope, e *pg_query.A_Indirection) scalar.Expr {
	value := t.value(s, e.Arg)
	for _, step := range e.Indirection {
		indices := step.GetAIndices()
		index := func(node *pg_query.Node, absent int) scalar.Expr {
			if node == nil {
				return scalar.Integer(absent)
			}
			return t.Require(t.value(s, node), datum.Int4, "an array subscript")
		}
		switch {
		case step.GetString_() != nil:
			value = builtin.Field(t.Builder, value, nameOf(step))
		case indices == nil || value.Type.Opaque != "" && !value.Type.Array:
			scalar.Refuse("taking a part of a value of type %s", value.Type)
		case value.Type.Is(datum.JSONB) && !indices.IsSlice:
			path := builtin.Array(t.Builder, datum.Text, []scalar.Expr{t.Coerce(t.value(s, indices.Uidx), datum.Text)})
			value = builtin.Operator(t.Builder, "#>", value, path)
		case !value.Type.Array:
			scalar.Failf(pgerror.DatatypeMismatch, "cannot subscript type %s because it does not support subscripting", value.Type)
		case len(e.Indirection) > 1:
			scalar.Fail(datum.ErrDimensions())
		case indices.IsSlice:
			value = builtin.Slice(t.Builder, value, index(indices.Lidx, 0), index(indices.Uidx, math.MaxInt32))
		default:
			value = builtin.Subscript(t.Builder, value, index(indices.Uidx, 0))
		}
	}
	return value
}

func (t *translator) collate(s *scope, e *pg_query.CollateClause) scalar.Expr {
	value := t.value(s, e.Arg)
	t.location = e.Location
	return t.Collate(value, t.collation(schemaOf(e.Collname), lastName(e.Collname)))
}

func (t *translator) collation(schema, name string) *datum.Collation {
	if schema == "" || schema == "pg_catalog" {
		if name == "default" {
			return t.Source.DefaultCollation()
		}
		if definition, found := datum.PredefinedCollation(name); found {
			return datum.NewCollation(definition, datum.FromClause)
		}
	}
	found := t.Source.Collation(schema, name)
	if found == nil {
		scalar.Fail(pgerror.New(pgerror.UndefinedObject, `collation "%s" for encoding "UTF8" does not exist`, name).
			WithHint("A collation that the publisher defines is known only if a replica has a column with it."))
	}
	return found
}

func (t *translator) keywordFunction(f *pg_query.SQLValueFunction) scalar.Expr {
	t.location = f.Location
	now := scalar.Literal(datum.Timestamptz, t.Now)
	at := func(target datum.Type) scalar.Expr {
		target.Modifier = min(f.Typmod, maxTimePrecision)
		return t.Cast(now, target)
	}
	switch name := keywordName(f); name {
	case "current_date":
		return t.Cast(now, datum.Date)
	case "current_timestamp":
		return at(datum.Timestamptz)
	case "localtimestamp":
		return at(datum.Timestamp)
	case "localtime":
		return at(datum.Time)
	case "current_catalog":
		return builtin.Call(t.Builder, "current_database", nil, nil)
	case "current_schema", "session_user":
		return builtin.Call(t.Builder, name, nil, nil)
	case "current_time":
		scalar.Refuse("time with time zone")
	}
	return builtin.Call(t.Builder, "current_user", nil, nil)
}
