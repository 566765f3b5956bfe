package expression

import (
	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/syntax"
)

func constant(c *pg_query.A_Const) scalar.Expr {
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
			if number, err := datum.Parse(integer, value.Fval.Fval, datum.Clock{}); err == nil {
				return scalar.Literal(integer, number)
			}
		}
		return scalar.Literal(datum.Numeric, scalar.Must(datum.Parse(datum.Numeric, value.Fval.Fval, datum.Clock{})))
	}
	scalar.Refuse("a bit string")
	return scalar.Expr{}
}

// keywordFunction is a function that is written without parentheses.
func keywordFunction(b *scalar.Builder, f *pg_query.SQLValueFunction) scalar.Expr {
	now := scalar.Literal(datum.Timestamptz, b.Now)
	at := func(target datum.Type) scalar.Expr {
		target.Modifier = min(f.Typmod, maxTimePrecision)
		return b.Cast(now, target)
	}
	switch name := syntax.KeywordName(f); name {
	case "current_date":
		return b.Cast(now, datum.Date)
	case "current_timestamp":
		return at(datum.Timestamptz)
	case "localtimestamp":
		return at(datum.Timestamp)
	case "localtime":
		return at(datum.Time)
	case "current_catalog":
		return builtin.Call(b, "current_database", nil, nil)
	case "current_schema", "session_user":
		return builtin.Call(b, name, nil, nil)
	case "current_time":
		scalar.Refuse("time with time zone")
	}
	return builtin.Call(b, "current_user", nil, nil)
}
