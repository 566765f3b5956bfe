// Package datetime computes Postgres's functions on dates, times and intervals, on the values of package datum.
// A unit is a canonical name, as datum.Unit gives it.
package datetime

import (
	"math/big"
	"slices"
	"time"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
)

// civil is a day, and the time since its midnight.
type civil struct {
	time.Time
	days, micros int64
}

func civilOf(local int64) civil {
	days := datum.FloorDiv(local, datum.Day)
	return civil{datum.Civil(days), days, local - days*datum.Day}
}

// withoutYearZero turns the year 0 into 1 BC.
func withoutYearZero(year int64) int64 {
	if year <= 0 {
		return year - 1
	}
	return year
}

// dateFields, and the other tables of fields, return a field's digits.
var dateFields = map[string]func(civil) int64{
	"day":        func(d civil) int64 { return int64(d.Day()) },
	"month":      func(d civil) int64 { return int64(d.Month()) },
	"quarter":    func(d civil) int64 { return int64(d.Month()+2) / 3 },
	"year":       func(d civil) int64 { return withoutYearZero(int64(d.Year())) },
	"decade":     func(d civil) int64 { return datum.FloorDiv(int64(d.Year()), 10) },
	"century":    func(d civil) int64 { return withoutYearZero(datum.FloorDiv(int64(d.Year())+99, 100)) },
	"millennium": func(d civil) int64 { return withoutYearZero(datum.FloorDiv(int64(d.Year())+999, 1000)) },
	"dow":        func(d civil) int64 { return int64(d.Weekday()) },
	"isodow":     func(d civil) int64 { return int64(d.Weekday()+6)%7 + 1 },
	"doy":        func(d civil) int64 { return int64(d.YearDay()) },
	"week": func(d civil) int64 {
		_, week := d.ISOWeek()
		return int64(week)
	},
	"isoyear": func(d civil) int64 {
		year, _ := d.ISOWeek()
		return withoutYearZero(int64(year))
	},
}

func clockField(unit string, micros int64) (datum.Decimal, bool) {
	switch unit {
	case "hour":
		return datum.DecimalOf(micros/datum.Hour, 0), true
	case "minute":
		return datum.DecimalOf(micros/datum.Minute%60, 0), true
	}
	scale, found := map[string]int{"second": 6, "millisecond": 3, "microsecond": 0}[unit]
	return datum.DecimalOf(micros%datum.Minute, scale), found
}

func intervalField(unit string, v datum.Interval) (datum.Decimal, bool) {
	months := int64(v.Months)
	days := int64(v.Days)
	switch unit {
	case "epoch":
		const secondsPerDay, secondsPerYear = 86400, 365.25 * 86400
		seconds := big.NewInt(months/12*secondsPerYear + (months%12*datum.DaysPerMonth+days)*secondsPerDay)
		return datum.NewDecimal(seconds, 0).Add(datum.DecimalOf(v.Micros, 6)), true
	case "day":
		return datum.DecimalOf(days, 0), true
	case "week":
		return datum.DecimalOf(days/7, 0), true
	case "month":
		return datum.DecimalOf(months%12, 0), true
	case "quarter":
		return datum.DecimalOf(months%12/3+1+2*min(max(months, -1), 0), 0), true
	case "year", "decade", "century", "millennium":
		return datum.DecimalOf(months/int64(datum.UnitLengths[unit].Months), 0), true
	}
	return clockField(unit, v.Micros)
}

func momentField(unit string, t datum.Type, moment int64, zone *time.Location) (datum.Decimal, bool) {
	day := civil{Time: datum.Civil(moment)}
	if !t.Is(datum.Date) {
		day = civilOf(datum.ToLocal(zone, moment))
	}
	offsets := map[string]func(int64) int64{
		"timezone":        func(s int64) int64 { return s },
		"timezone_hour":   func(s int64) int64 { return s / 3600 },
		"timezone_minute": func(s int64) int64 { return s / 60 % 60 },
	}
	switch {
	case unit == "epoch" && t.Is(datum.Date):
		return datum.DecimalOf(moment*(datum.Day/datum.Second), 0), true
	case unit == "epoch":
		return datum.DecimalOf(moment, 6), true
	case t.Is(datum.Time):
		return clockField(unit, moment)
	case dateFields[unit] != nil:
		return datum.DecimalOf(dateFields[unit](day), 0), true
	case t.Is(datum.Date):
		return datum.Decimal{}, false
	case offsets[unit] != nil && t.Is(datum.Timestamptz):
		return datum.DecimalOf(offsets[unit](datum.OffsetAt(zone, moment)), 0), true
	}
	return clockField(unit, day.micros)
}

func badUnit(unit string, t datum.Type, alsoKnown ...string) error {
	if _, isLength := datum.UnitLengths[unit]; isLength || slices.Contains(alsoKnown, unit) {
		return pgerror.New(pgerror.FeatureNotSupported, `unit "%s" not supported for type %s`, unit, t)
	}
	return pgerror.New(pgerror.InvalidParameterValue, `unit "%s" not recognized for type %s`, unit, t)
}

// growsWithTime reports whether a field of an infinite value is infinite. The others go round, and are NULL.
func growsWithTime(unit string, t datum.Type) bool {
	return slices.Contains([]string{"epoch", "year", "isoyear", "decade", "century", "millennium"}, unit) ||
		t.Is(datum.Duration) && (unit == "hour" || unit == "day")
}

// Truncate is date_trunc of a timestamp.
func Truncate(unit string, t datum.Type, moment int64, zone *time.Location) (any, error) {
	length, found := datum.UnitLengths[unit]
	if !found {
		return nil, badUnit(unit, t, "timezone", "timezone_hour", "timezone_minute")
	}
	if datum.InfiniteSign(t, moment) != 0 {
		return moment, nil
	}
	day := civilOf(datum.ToLocal(zone, moment))
	switch years := int64(length.Months / 12); {
	case length.Micros > 0:
		// The offset stays as it is, even in an hour that occurs twice.
		return moment - day.micros%length.Micros, nil
	case unit == "week":
		day.days -= dateFields["isodow"](day) - 1
	case years >= 100:
		day.days = datum.DayNumber(int(datum.FloorDiv(int64(day.Year())-1, years)*years+1), time.January, 1)
	case years > 0:
		day.days = datum.DayNumber(int(datum.FloorDiv(int64(day.Year()), years)*years), time.January, 1)
	case length.Months > 0:
		day.days = datum.DayNumber(day.Year(), day.Month()-(day.Month()-1)%time.Month(length.Months), 1)
	}
	return datum.CheckMoment(t, datum.FromLocal(zone, day.days*datum.Day))
}

// TruncateInterval is date_trunc of a finite interval.
func TruncateInterval(word string, v datum.Interval) (any, error) {
	unit := datum.Unit(word)
	if length, found := datum.UnitLengths[unit]; found && unit != "week" {
		return v.Truncate(length), nil
	}
	return nil, badUnit(unit, datum.Duration)
}

// IsDateField reports whether a unit is a field of the calendar.
func IsDateField(unit string) bool { return dateFields[unit] != nil }

// Extract returns a field of a date, time, timestamp or interval as a numeric, or NULL.
func Extract(unit string, t datum.Type, value any, zone *time.Location) (any, error) {
	var field datum.Decimal
	var found bool
	sign := datum.InfiniteSign(t, value)
	switch value := value.(type) {
	case datum.Interval:
		field, found = intervalField(unit, value)
	case int64:
		if sign != 0 {
			value = 0 // any finite value tells whether the type has the field
		}
		field, found = momentField(unit, t, value, zone)
	}
	switch {
	case !found:
		return nil, badUnit(unit, t, "dow", "isodow", "doy", "isoyear", "julian", "timezone", "timezone_hour",
			"timezone_minute")
	case sign == 0:
		return field.String(), nil
	case !growsWithTime(unit, t):
		return nil, nil
	case sign > 0:
		return "Infinity", nil
	}
	return "-Infinity", nil
}
