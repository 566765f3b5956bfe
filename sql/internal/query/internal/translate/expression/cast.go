package expression

import (
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/scope"
	"serac/sql/internal/query/internal/translate/syntax"
)

// Postgres's limits on modifiers.
const (
	maxTimePrecision = 6
	maxNumericDigits = 1000
	maxLength        = 10 << 20
	modifierHeader   = 4
)

// otherPostgresTypes are those that pgtype does not list either.
var otherPostgresTypes = []string{
	"money", "timetz", "regprocedure", "regoper", "regconfig", "int2vector", "oidvector", "pg_lsn", "tsquery",
}

func (x *Binder) typeCast(s *scope.Scope, cast *pg_query.TypeCast) scalar.Expr {
	// query.Assignment makes these casts, to the type of a column that is named with its schema and table.
	if cast.TypeName.PctType {
		name := syntax.Names(cast.TypeName.Names)
		target := x.queries.ColumnType(name[0], name[1], name[2])
		return x.b.Assign(x.Value(s, cast.Arg), name[2], target)
	}
	x.cursor.Location = cast.TypeName.Location
	target := namedType(x.b.Source, cast.TypeName)
	target.Array = len(cast.TypeName.ArrayBounds) > 0
	if array := cast.Arg.GetAArrayExpr(); array != nil && target.Array {
		elements := scalar.Map(x.values(s, array.Elements), func(e scalar.Expr) scalar.Expr {
			if e.Type.Array {
				scalar.Fail(datum.ErrDimensions())
			}
			return x.b.Cast(e, target.Element())
		})
		return builtin.Array(x.b, target.Element(), elements).WithCollation(scalar.CommonCollation(elements))
	}
	value := x.Value(s, cast.Arg)
	if !value.Type.Is(datum.Unknown) {
		x.cursor.Location = cast.Location
	}
	return x.b.Cast(value, target)
}

// namedType finds a built-in type with its modifier, or one that the source defines, such as an enum.
func namedType(source scalar.Source, name *pg_query.TypeName) datum.Type {
	schema := syntax.SchemaOf(name.Names)
	last := syntax.LastName(name.Names)
	target, isBuiltIn := datum.ByName(last)
	if schema != "pg_catalog" && (schema != "" || !isBuiltIn) {
		if own, found := source.Type(schema, last); found {
			return own
		}
	}
	spelled := syntax.BuiltinName("type", name.Names)
	if !isBuiltIn || target.Is(datum.Unknown) || name.Setof {
		if _, exists := pgtype.NewMap().TypeForName(spelled); exists || slices.Contains(otherPostgresTypes, spelled) {
			scalar.Refuse("a cast to type %s", spelled)
		}
		scalar.Fail(pgerror.New(pgerror.UndefinedObject, `type "%s" does not exist`, spelled).
			WithHint("A type that the publisher defines is known only if a table in the query has a column of it, " +
				"or any replica if it is an enum or citext."))
	}
	if len(name.Typmods) > 0 {
		target.Modifier = modifier(target, scalar.Map(name.Typmods, func(node *pg_query.Node) int32 {
			number := node.GetAConst().GetIval()
			if number == nil {
				scalar.Failf(pgerror.SyntaxError, "type modifiers must be integer constants")
			}
			return number.Ival
		}))
	}
	return target
}

// modifier packs the numbers after a type's name.
func modifier(t datum.Type, numbers []int32) int32 {
	first := numbers[0]
	second := append(numbers, 0)[1]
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
		check(2, first > 0 && first <= 0x7FFF && second >= 0)
		if len(numbers) == 1 {
			return first<<16 | 0xFFFF
		}
		return first<<16 | min(second, maxTimePrecision)
	}
	scalar.Failf(pgerror.SyntaxError, `type modifier is not allowed for type "%s"`, t)
	return -1
}

func namedCollation(source scalar.Source, parts []*pg_query.Node) *datum.Collation {
	schema := syntax.SchemaOf(parts)
	name := syntax.LastName(parts)
	if schema == "" || schema == "pg_catalog" {
		if name == "default" {
			return source.DefaultCollation()
		}
		if definition, found := datum.PredefinedCollation(name); found {
			return datum.NewCollation(definition, datum.FromClause)
		}
	}
	found := source.Collation(schema, name)
	if found == nil {
		scalar.Fail(pgerror.New(pgerror.UndefinedObject, `collation "%s" for encoding "UTF8" does not exist`, name).
			WithHint("A collation that the publisher defines is known only if a replica has a column with it."))
	}
	return found
}
