package scalar

import (
	"strings"
	"unicode/utf8"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
)

// IsAssignable reports whether Postgres casts from source to target when it stores a value.
func IsAssignable(source, target datum.Type) bool {
	switch {
	case IsImplicit(source, target) || target.Category() == datum.String ||
		target.IsCitext() && source.Category() == datum.String:
		return true
	case source.Array && target.Array:
		return IsAssignable(source.Element(), target.Element())
	case source.Is(datum.OID) || target.Is(datum.OID):
		return target.Is(datum.Int4, datum.Int8)
	case source.Category() == datum.Number:
		return target.Category() == datum.Number
	case source.Is(datum.Timestamp, datum.Timestamptz):
		return target.Category() == datum.Moment
	}
	return source.Is(datum.Duration) && target.Is(datum.Time) ||
		source.Is(datum.JSON, datum.JSONB) && target.Is(datum.JSON, datum.JSONB)
}

// Assign converts a value for a column. The modifier is left to Fit, since a cast would cut a text short.
func (b *Builder) Assign(e Expr, column string, target datum.Type) Expr {
	if !IsAssignable(e.Type, target) {
		Fail(pgerror.New(pgerror.DatatypeMismatch, `column "%s" is of type %s but expression is of type %s`,
			column, target, e.Type).
			WithHint("You will need to rewrite or cast the expression."))
	}
	if target.Is(datum.Duration) {
		// Its fields say what a bare number counts.
		return b.Cast(e, target)
	}
	return b.Coerce(e, target)
}

// Fit applies a column's modifier to a value that is neither NULL nor an array.
func Fit(t datum.Type, value any) (any, error) {
	if t.Modifier < 0 || t.Opaque != "" {
		return value, nil
	}
	text, _ := value.(string)
	if t.Category() == datum.String && utf8.RuneCountInString(strings.TrimRight(text, " ")) > lengthOf(t) {
		return nil, pgerror.New(pgerror.StringDataRightTruncation, "value too long for type %s", t.Spelled())
	}
	return modification(t)(value)
}
