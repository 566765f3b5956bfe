package scalar

import (
	"slices"
	"time"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/duck"
)

// exactDoubleDigits is the precision up to which DuckDB turns a decimal into the nearest double.
const exactDoubleDigits = 15

// widenings lists types that each become any later one without being asked.
var widenings = [][]datum.Type{
	{datum.Int2, datum.Int4, datum.Int8, datum.Numeric, datum.Float4, datum.Float8},
	{datum.Int2, datum.Int4, datum.Int8, datum.OID},
	{datum.Date, datum.Timestamp, datum.Timestamptz},
	{datum.Time, datum.Duration},
}

// IsImplicit reports whether Postgres casts from source to target without being asked.
func IsImplicit(source, target datum.Type) bool {
	switch {
	case source.Is(target, datum.Unknown):
		return true
	case source.Array && target.Array:
		return IsImplicit(source.Element(), target.Element())
	case source.IsCitext():
		return target.Is(datum.Text, datum.Varchar)
	case source.Category() == datum.String && target.Category() == datum.String:
		return !source.Is(datum.Name, datum.QChar) && !target.Is(datum.QChar) || target.Is(datum.Text)
	case source.IsAlias():
		return target.Is(datum.OID)
	case target.IsAlias():
		return IsImplicit(source, datum.OID) || target.Is(datum.Regclass) && source.Is(datum.Text, datum.Varchar)
	}
	return slices.ContainsFunc(widenings, func(chain []datum.Type) bool {
		i := slices.IndexFunc(chain, func(t datum.Type) bool { return t.Is(source) })
		return i >= 0 && target.Is(chain[i:]...)
	})
}

// Coerce casts e to a type without its modifier. If e has that type already, it keeps its digits and modifier.
func (b *Builder) Coerce(e Expr, target datum.Type) Expr {
	if e.Type.Is(target) {
		return e
	}
	return b.Cast(e, target.Base())
}

// Known gives the type text to a literal or parameter that has no type.
func (b *Builder) Known(e Expr) Expr {
	if e.Type.Is(datum.Unknown) {
		return b.Coerce(e, datum.Text)
	}
	return e
}

// Require coerces the argument of a clause, such as WHERE, that takes one type.
func (b *Builder) Require(e Expr, target datum.Type, clause string) Expr {
	if !IsImplicit(e.Type, target) && (e.Type.Category() != datum.Number || target.Category() != datum.Number) {
		Failf(pgerror.DatatypeMismatch, "argument of %s must be type %s, not type %s", clause, target, e.Type)
	}
	return b.Coerce(e, target)
}

// Cast is an explicit cast.
func (b *Builder) Cast(e Expr, target datum.Type) Expr {
	if target.IsCollatable() && (target.Opaque == "" || target.Element().IsCitext()) {
		target.Collation = e.Type.Collation
	}
	if e.Resolve != nil {
		e = e.Resolve(target.Base()).WithCollation(target.Collation)
	}
	target.Bounds = datum.FromOne
	if e.Type.Origin() == 0 && target.Array {
		e.Type.Bounds = datum.FromZero
		target.Bounds = datum.FromZero
	}
	if e.Type.Is(target) && (target.Modifier < 0 || target.Modifier == e.Type.Modifier) {
		e.Type.Modifier = target.Modifier
		return e
	}
	convert := converter{b.Clock, b.LiteralClock, b.Catalog}.conversion(e.Type, target)
	if convert == nil {
		Failf(pgerror.CannotCoerce, "cannot cast type %s to %s", e.Type, target)
	}
	f := Strict(func(args []any) (any, error) { return convert(args[0]) })
	if e.Type.Is(datum.Unknown) {
		return Literal(target, Must(f([]any{e.Value})))
	}
	if folded, ok := Fold(target, f, e); ok {
		return folded
	}
	if target.Category() == datum.Number {
		e = e.Quantity()
	}
	result, isNative := b.nativeCast(e, target)
	if !isNative {
		result = b.call("cast", target, f, []Expr{e})
	}
	result.Type.Finite = e.Type.Finite && result.Type.Category() == datum.Moment
	b.Lineage.noteCast(result, e, b.Zone)
	return result
}

// Stored casts some SQL to the DuckDB type that holds values of t.
func Stored(sql string, t datum.Type) Expr {
	return Expr{SQL: "CAST(" + sql + " AS " + duck.TypeName(t) + ")", Type: t}
}

var integerDigits = map[uint32]int{datum.Int2.OID: 5, datum.Int4.OID: 10, datum.Int8.OID: 19}

// nativeCast has the casts that DuckDB does as Postgres would.
func (b *Builder) nativeCast(e Expr, target datum.Type) (Expr, bool) {
	source := e.Type
	switch {
	case target.Is(datum.Numeric):
		return nativeNumeric(e, target)
	case target.Modifier >= 0:
	case source.Is(datum.Char) && target.Is(datum.Text, datum.Varchar):
		if e.IsCheap() { // rtrim is slow, and codes mostly fill their width
			return b.SQL(target, "CASE WHEN suffix($1, ' ') THEN rtrim($1, ' ') ELSE $1 END", e), true
		}
		return b.SQL(target, "rtrim($1, ' ')", e), true
	case source.Category() == datum.String && target.Is(datum.Text, datum.Varchar, datum.Char),
		source.IsCitext() && target.Is(datum.Text, datum.Varchar),
		source.Is(datum.Text, datum.Varchar) && target.IsCitext():
		return Expr{SQL: e.SQL, Type: target}, true
	case source.IsInteger() && (target.IsInteger() || target.Is(datum.Float4, datum.Float8, datum.Text, datum.Varchar)),
		source.IsFixed() && (target.IsInteger() || target.Is(datum.Float8) && source.Digits <= exactDoubleDigits),
		source.Is(datum.Float4) && target.Is(datum.Float8),
		source.Is(datum.Date, datum.Timestamp) && target.Is(datum.Date, datum.Timestamp):
		return Stored(e.SQL, target), true
	case b.Zone != time.UTC:
	case source.Is(datum.Timestamptz) && target.Is(datum.Date, datum.Timestamp):
		// DuckDB's own casts go through ICU, which is slow.
		return b.momentCast("CAST(make_timestamp(epoch_us($1)) AS "+duck.TypeName(target)+")", e, target), true
	case source.Is(datum.Date, datum.Timestamp) && target.Is(datum.Timestamptz):
		return b.momentCast("make_timestamptz(epoch_us(CAST($1 AS TIMESTAMP)))", e, target), true
	}
	return Expr{}, false
}

// momentCast fills a template that only serves finite values.
func (b *Builder) momentCast(template string, e Expr, target datum.Type) Expr {
	if !e.Type.Finite {
		template = "CASE WHEN isfinite($1) THEN " + template + " ELSE CAST($1 AS " + duck.TypeName(target) + ") END"
	}
	return b.SQL(target, template, e)
}

// nativeNumeric leaves to Go the casts that might overflow the modifier.
func nativeNumeric(e Expr, target datum.Type) (Expr, bool) {
	source := e.Type
	if source.IsInteger() {
		source = datum.Fixed(integerDigits[source.OID], 0)
	}
	if !source.IsFixed() {
		return Expr{}, false
	}
	if target.Modifier < 0 {
		return Stored(e.SQL, source), true
	}
	precision, scale := datum.NumericModifier(target.Modifier)
	whole := source.Digits - source.Scale
	if scale < source.Scale {
		whole++
	}
	result := datum.Fixed(whole+scale, scale)
	result.Modifier = target.Modifier
	if scale < 0 || whole > precision-scale || !result.IsFixed() {
		return Expr{}, false
	}
	return Stored(e.SQL, result), true
}

// Loosen makes room for all values of the type: it holds a numeric as text, and lets a date be infinite.
func (b *Builder) Loosen(e Expr) Expr {
	e.Type.Finite = false
	loose := e.Type
	loose.Digits = 0
	loose.Scale = 0
	switch {
	case !e.Type.IsFixed():
		return e
	case e.Constant:
		return StoredLiteral(loose, e.Value)
	case e.Type.Digits > e.Type.Scale:
		return Stored(e.SQL, loose)
	}
	// DuckDB would leave out the zero before the point.
	return b.Relabel(e, loose)
}

// Relabel passes a value through Go, which sees every decimal as text.
func (b *Builder) Relabel(e Expr, t datum.Type) Expr {
	return b.Go("relabel", t, func(args []any) (any, error) { return args[0], nil }, e)
}

// Rescale gives a fixed numeric more digits after the point. The result must fit.
func Rescale(e Expr, scale int) Expr {
	t := datum.Fixed(e.Type.Digits-e.Type.Scale+scale, scale)
	if text, isText := e.Value.(string); isText {
		return StoredLiteral(t, datum.MustDecimal(text).Round(scale, datum.Nearest).String())
	}
	if scale == e.Type.Scale {
		return e
	}
	return Stored(e.SQL, t)
}
