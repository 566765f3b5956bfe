package translate

import (
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// Postgres's limits on modifiers.
const (
	maxTimePrecision = 6
	maxNumericDigits = 1000
	maxLength        = 10 << 20
	modifierHeader   = 4
)

func (t *translator) typeCast(s *scope, cast *pg_query.TypeCast) scalar.Expr {
	if cast.TypeName.PctType {
		return t.assignment(s, cast)
	}
	target := t.typeName(cast.TypeName)
	if array := cast.Arg.GetAArrayExpr(); array != nil && target.Array {
		elements := scalar.Map(t.valuesOf(s, array.Elements), func(e scalar.Expr) scalar.Expr {
			if e.Type.Array {
				scalar.Fail(datum.ErrDimensions())
			}
			return t.Cast(e, target.Element())
		})
		return builtin.Array(t.Builder, target.Element(), elements).WithCollation(scalar.CommonCollation(elements))
	}
	value := t.value(s, cast.Arg)
	if !value.Type.Is(datum.Unknown) {
		t.location = cast.Location
	}
	return t.Cast(value, target)
}

func (t *translator) typeName(name *pg_query.TypeName) datum.Type {
	t.location = name.Location
	if target, found := t.sourceType(name); found {
		return target
	}
	spelled := builtinName("type", name.Names)
	target, found := datum.ByName(spelled)
	if !found || target.Is(datum.Unknown) || name.Setof {
		if _, exists := pgtype.NewMap().TypeForName(spelled); exists || slices.Contains([]string{"money", "timetz", "regprocedure", "regoper", "regconfig", "int2vector", "oidvector", "pg_lsn", "tsquery"}, spelled) {
			scalar.Refuse("a cast to type %s", spelled)
		}
		scalar.Fail(pgerror.New(pgerror.UndefinedObject, `type "%s" does not exist`, spelled).
			WithHint("A type that the publisher defines is known only if a table in the query has a column of it, or any replica if it is an enum or citext."))
	}
	if len(name.Typmods) > 0 {
		target.Modifier = modifier(target, scalar.Map(name.Typmods, func(node *pg_query.Node) int32 {
			if node.GetAConst().GetIval() == nil {
				scalar.Failf(pgerror.SyntaxError, "type modifiers must be integer constants")
			}
			return node.GetAConst().GetIval().Ival
		}))
	}
	target.Array = len(name.ArrayBounds) > 0
	return target
}

// schemaOf returns "" for a name that has none.
func schemaOf(name []*pg_query.Node) string {
	if len(name) < 2 {
		return ""
	}
	return nameOf(name[len(name)-2])
}

// sourceType finds a type that the source defines, such as an enum.
func (t *translator) sourceType(name *pg_query.TypeName) (datum.Type, bool) {
	schema, last := schemaOf(name.Names), lastName(name.Names)
	if _, isBuiltIn := datum.ByName(last); isBuiltIn && schema == "" || schema == "pg_catalog" {
		return datum.Type{}, false
	}
	found, exists := t.Source.Type(schema, last)
	found.Array = len(name.ArrayBounds) > 0
	return found, exists
}

// modifier packs the numbers after a type's name.
func modifier(t datum.Type, numbers []int32) int32 {
	first, second := numbers[0], append(numbers, 0)[1]
	check := func(count int, valid bool) {
		if len(numbers) > count || !valid {
			scalar.Failf(pgerror.InvalidParameterValue, "invalid modifier for type %s", t)
		}
	}
	switch {
	case t.Is(datum.Numeric):
		check(2, first >= 1 && first <= maxNumericDigits && max(second, -second) <= maxNumericDigits)
		return (first<<16 | second&0x7FF) + modifierHeader
	case t.Is(datum.Varchar, datum.Char):
		check(1, first >= 1 && first <= maxLength)
		return first + modifierHeader
	case t.Is(datum.Time, datum.Timestamp, datum.Timestamptz):
		check(1, first >= 0)
		return min(first, maxTimePrecision)
	case t.Is(datum.Duration):
		// The grammar gives the fields as bits, and then perhaps the precision.
		if check(2, first > 0 && first <= 0x7FFF && second >= 0); len(numbers) == 1 {
			return first<<16 | 0xFFFF
		}
		return first<<16 | min(second, maxTimePrecision)
	}
	scalar.Failf(pgerror.SyntaxError, `type modifier is not allowed for type "%s"`, t)
	return -1
}
