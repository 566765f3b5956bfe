package scalar

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
)

// conversion casts a value that is not NULL.
type conversion func(value any) (any, error)

// from adapts a function on one kind of value.
func from[T any](f func(T) (any, error)) conversion {
	return func(value any) (any, error) {
		typed, _ := value.(T)
		return f(typed)
	}
}

func unchanged(value any) (any, error) { return value, nil }

func (c conversion) then(next conversion) conversion {
	return func(value any) (any, error) {
		value, err := c(value)
		if value == nil || err != nil {
			return nil, err
		}
		return next(value)
	}
}

func (c conversion) forEach() conversion {
	return from(func(elements []any) (_ any, err error) {
		converted := make([]any, len(elements))
		for i, element := range elements {
			if element == nil {
				continue
			}
			if converted[i], err = c(element); err != nil {
				return nil, err
			}
		}
		return converted, nil
	})
}

// converter finds the casts of single values. Its fields are those of a Builder.
type converter struct {
	datum.Clock
	literalClock *datum.Clock
	catalog      func(name string) *CatalogFunction
}

// conversion returns Postgres's cast between two types, the target's modifier included, or nil if it has none.
func (c converter) conversion(source, target datum.Type) conversion {
	if source.Array && target.Array {
		if each := c.conversion(source.Element(), target.Element()); each != nil {
			return each.forEach()
		}
		return nil
	}
	convert := c.baseConversion(source, target)
	switch {
	case convert == nil || target.Modifier < 0:
		return convert
	case target.Array:
		return convert.then(modification(target.Element()).forEach())
	}
	return convert.then(modification(target))
}

func (c converter) baseConversion(source, target datum.Type) conversion {
	clock := c.Clock
	if source.Is(datum.Unknown) && c.literalClock != nil {
		clock = *c.literalClock
	}
	parse := from(func(text string) (any, error) { return datum.Parse(target, text, clock) })
	switch {
	case source.Is(target):
		return unchanged
	case source.Is(datum.QChar) && target.Is(datum.Int4), source.Is(datum.Int4) && target.Is(datum.QChar):
		Refuse("a cast from %s to %s", source, target)
	case target.Category() == datum.String:
		return c.toText(source).then(parse)
	case source.IsAlias() || target.IsAlias():
		return c.aliasConversion(source, target)
	case source.Is(datum.Unknown) && target.Element().IsAlias():
		return parse.then(c.aliasConversion(source, target.Element()).forEach())
	case source.Is(datum.Unknown) || source.Category() == datum.String,
		source.Is(datum.JSON, datum.JSONB) && target.Is(datum.JSON, datum.JSONB):
		return parse
	case source.Enum != nil || target.Enum != nil:
		return nil
	case source.Opaque != "" || target.Opaque != "" || source.Is(datum.Bytea) && target.IsInteger() ||
		source.IsInteger() && target.Is(datum.Bytea):
		Refuse("a cast from %s to %s", source, target)
	case source.Category() == datum.Number && target.Category() == datum.Number:
		return numberConversion(source, target)
	case source.Is(datum.JSONB) && (target.Category() == datum.Number || target.Is(datum.Bool)):
		return jsonConversion(target)
	case source.Is(datum.Int4) && target.Is(datum.Bool):
		return from(func(number int64) (any, error) { return number != 0, nil })
	case source.Is(datum.Bool) && target.Is(datum.Int4):
		return from(func(truth bool) (any, error) { return map[bool]int64{true: 1}[truth], nil })
	}
	return c.timeConversion(source, target)
}

func (c converter) toText(source datum.Type) conversion {
	switch {
	case source.Is(datum.Bool):
		return from(func(truth bool) (any, error) { return strconv.FormatBool(truth), nil })
	case source.Is(datum.Char):
		return from(func(text string) (any, error) { return strings.TrimRight(text, " "), nil })
	case source.OID == pgtype.InetOID && !source.Array:
		// Unlike the output, the cast always has the length of the mask.
		return from(func(text string) (any, error) {
			switch {
			case strings.Contains(text, "/"):
				return text, nil
			case strings.Contains(text, ":"):
				return text + "/128", nil
			}
			return text + "/32", nil
		})
	}
	return func(value any) (any, error) { return datum.Format(source, value, c.Zone), nil }
}

func numberConversion(source, target datum.Type) conversion {
	switch {
	case source.IsInteger() || source.Is(datum.OID) && target.Is(datum.Int8):
		return fromInteger(source, target)
	case source.Is(datum.OID) && target.Is(datum.Int4):
		return from(func(number int64) (any, error) { return int64(int32(number)), nil })
	case source.Is(datum.OID) || target.Is(datum.OID):
		return nil
	case source.Is(datum.Numeric) && target.IsInteger():
		return from(func(text string) (any, error) {
			switch number := datum.MustDecimal(text).Round(0, datum.Nearest); {
			case !number.IsFinite():
				return nil, pgerror.New(pgerror.FeatureNotSupported, "cannot convert %s to %s", text, target)
			case !number.Unscaled().IsInt64():
				return nil, datum.OutOfRange(target)
			default:
				return datum.CheckInteger(target, number.Unscaled().Int64())
			}
		})
	case source.Is(datum.Numeric):
		return from(func(text string) (any, error) { return datum.Parse(target, text, datum.Clock{}) })
	}
	return fromFloat(source, target)
}

func fromInteger(source, target datum.Type) conversion {
	return from(func(number int64) (any, error) {
		switch {
		case target.Is(datum.Numeric):
			return strconv.FormatInt(number, 10), nil
		case target.Is(datum.Float4):
			return float64(float32(number)), nil
		case target.Is(datum.Float8):
			return float64(number), nil
		case target.Is(datum.OID) && !source.Is(datum.Int8):
			return int64(uint32(number)), nil
		}
		return datum.CheckInteger(target, number)
	})
}

func fromFloat(source, target datum.Type) conversion {
	// A numeric gets the digits that every float of the type has.
	digits := 15
	if source.Is(datum.Float4) {
		digits = 6
	}
	return from(func(number float64) (any, error) {
		switch {
		case target.Is(datum.Numeric):
			decimal, err := datum.ParseDecimal(strconv.FormatFloat(number, 'g', digits, 64))
			return decimal.String(), err
		case target.Is(datum.Float8):
			return number, nil
		case target.Is(datum.Float4):
			return CheckFloat(float64(float32(number)), math.IsInf(number, 0), number == 0)
		}
		if number = math.RoundToEven(number); number >= math.MinInt64 && number < math.MaxInt64 {
			return datum.CheckInteger(target, int64(number))
		}
		return nil, datum.OutOfRange(target)
	})
}

// CheckFloat reports a result that has become infinite or zero without cause.
func CheckFloat(result float64, mayBeInfinite, mayBeZero bool) (any, error) {
	switch {
	case math.IsInf(result, 0) && !mayBeInfinite:
		return nil, pgerror.New(pgerror.NumericValueOutOfRange, "value out of range: overflow")
	case result == 0 && !mayBeZero:
		return nil, pgerror.New(pgerror.NumericValueOutOfRange, "value out of range: underflow")
	}
	return result, nil
}

func jsonConversion(target datum.Type) conversion {
	convert := conversion(unchanged)
	if !target.Is(datum.Numeric, datum.Bool) {
		if convert = numberConversion(datum.Numeric, target); convert == nil {
			return nil
		}
	}
	return from(func(text string) (any, error) {
		switch kind := datum.JSONOf(text).Kind(); {
		case kind == "null":
			return nil, nil
		case kind == "boolean" && target.Is(datum.Bool):
			return text == "true", nil
		case kind == "number" && !target.Is(datum.Bool):
			return convert(text)
		default:
			return nil, pgerror.New(pgerror.InvalidParameterValue, "cannot cast jsonb %s to type %s", kind, target)
		}
	})
}

func (c converter) timeConversion(source, target datum.Type) conversion {
	switch {
	case source.Is(datum.Time) && target.Is(datum.Duration):
		return from(func(micros int64) (any, error) { return datum.Interval{Micros: micros}, nil })
	case source.Is(datum.Duration) && target.Is(datum.Time):
		return from(func(v datum.Interval) (any, error) {
			if v.InfiniteSign() != 0 {
				return nil, pgerror.New(pgerror.DatetimeFieldOverflow, "cannot convert infinite interval to time")
			}
			return v.Micros - datum.FloorDiv(v.Micros, datum.Day)*datum.Day, nil
		})
	case source.Category() != datum.Moment || target.Category() != datum.Moment || source.Is(datum.Time) ||
		source.Is(datum.Date) && target.Is(datum.Time):
		return nil
	}
	return from(func(local int64) (_ any, err error) {
		switch sign := datum.InfiniteSign(source, local); {
		case sign != 0 && target.Is(datum.Time):
			return nil, nil
		case sign != 0:
			return datum.Infinity(target, sign), nil
		}
		if source.Is(datum.Timestamptz) {
			local = datum.ToLocal(c.Zone, local)
		} else if source.Is(datum.Date) {
			if local, err = datum.Midnight(local); err != nil {
				return nil, err
			}
		}
		days := datum.FloorDiv(local, datum.Day)
		switch target.OID {
		case datum.Date.OID:
			return days, nil
		case datum.Time.OID:
			return local - days*datum.Day, nil
		case datum.Timestamptz.OID:
			local = datum.FromLocal(c.Zone, local)
		}
		return datum.CheckMoment(target, local)
	})
}

// modification applies a type's modifier, as an explicit cast does.
func modification(t datum.Type) conversion {
	switch t.OID {
	case datum.Numeric.OID:
		return from(func(text string) (any, error) { return datum.MustDecimal(text).Fit(t.Modifier) })
	case datum.Duration.OID:
		return from(func(v datum.Interval) (any, error) { return v.Fit(t.Modifier), nil })
	case datum.Varchar.OID, datum.Char.OID:
		return from(func(text string) (any, error) { return fitText(t, text), nil })
	}
	return from(func(moment int64) (any, error) { return datum.RoundMoment(t, moment), nil })
}

// lengthOf returns the n of char(n) or varchar(n).
func lengthOf(t datum.Type) int { return int(t.Modifier) - 4 }

func fitText(t datum.Type, text string) string {
	switch length := utf8.RuneCountInString(text); {
	case length > lengthOf(t):
		return string([]rune(text)[:lengthOf(t)])
	case t.Is(datum.Char):
		return text + strings.Repeat(" ", lengthOf(t)-length)
	}
	return text
}
