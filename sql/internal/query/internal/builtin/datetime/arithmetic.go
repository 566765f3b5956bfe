package datetime

import (
	"cmp"
	"math"
	"time"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
)

// balance moves one larger unit over, if the two parts differ in sign.
func balance(large, small, ratio int64) (_, _ int64) {
	switch {
	case large > 0 && small < 0:
		return large - 1, small + ratio
	case large < 0 && small > 0:
		return large + 1, small - ratio
	}
	return large, small
}

// JustifyHours is justify_hours.
func JustifyHours(v datum.Interval) (datum.Interval, error) {
	days, micros := balance(int64(v.Days)+v.Micros/datum.Day, v.Micros%datum.Day, datum.Day)
	return datum.NewInterval(int64(v.Months), days, micros)
}

// JustifyDays is justify_days.
func JustifyDays(v datum.Interval) (datum.Interval, error) {
	months, days := balance(int64(v.Months)+int64(v.Days/datum.DaysPerMonth), int64(v.Days%datum.DaysPerMonth),
		datum.DaysPerMonth)
	return datum.NewInterval(months, days, v.Micros)
}

// Justify is justify_interval.
func Justify(v datum.Interval) (datum.Interval, error) {
	days, micros := balance(int64(v.Months)*datum.DaysPerMonth+int64(v.Days)+v.Micros/datum.Day,
		v.Micros%datum.Day, datum.Day)
	return datum.NewInterval(days/datum.DaysPerMonth, days%datum.DaysPerMonth, micros)
}

// Difference subtracts two finite timestamps.
func Difference(later, earlier int64) (any, error) {
	micros, fits := datum.SubtractExact(later, earlier)
	if !fits {
		return nil, datum.MomentOutOfRange(datum.Duration)
	}
	return JustifyHours(datum.Interval{Micros: micros})
}

// MakeDate is make_date.
func MakeDate(year, month, day int64) (any, error) {
	valid := year != 0
	if year < 0 {
		year++
	}
	if !valid || month < 1 || month > 12 || day < 1 || day > int64(datum.DaysIn(int(year), time.Month(month))) {
		return nil, pgerror.New(pgerror.DatetimeFieldOverflow, "date field value out of range: %d-%02d-%02d",
			year, month, day)
	}
	return datum.CheckMoment(datum.Date, datum.DayNumber(int(year), time.Month(month), int(day)))
}

// MakeTime is make_time.
func MakeTime(hour, minute int64, second float64) (any, error) {
	if hour < 0 || minute < 0 || minute > 59 || !(second >= 0 && second <= 60) {
		return nil, pgerror.New(pgerror.DatetimeFieldOverflow, "time field value out of range: %d:%02d:%02g",
			hour, minute, second)
	}
	return datum.CheckMoment(datum.Time,
		hour*datum.Hour+minute*datum.Minute+int64(math.RoundToEven(second*datum.Second)))
}

// FromEpoch is to_timestamp of a number.
func FromEpoch(seconds float64) (any, error) {
	// Postgres rounds after it has moved to its own epoch.
	const year2000 = 946684800
	micros := math.RoundToEven((seconds - year2000) * datum.Second)
	switch {
	case math.IsInf(seconds, 0):
		return datum.Infinity(datum.Timestamptz, int64(cmp.Compare(seconds, 0))), nil
	case !(math.Abs(micros) < math.MaxInt64-year2000*datum.Second):
		return nil, datum.MomentOutOfRange(datum.Timestamp)
	}
	return datum.CheckMoment(datum.Timestamptz, int64(micros)+year2000*datum.Second)
}

// Bin is date_bin.
func Bin(stride datum.Interval, instant, origin int64) (any, error) {
	width, fits := datum.MultiplyExact(int64(stride.Days), datum.Day)
	distance, near := datum.SubtractExact(instant, origin)
	switch width += stride.Micros; {
	case datum.InfiniteSign(datum.Timestamp, origin) != 0 || stride.InfiniteSign() != 0:
		return nil, pgerror.New(pgerror.DatetimeFieldOverflow, "the origin and the stride must be finite")
	case stride.Months != 0:
		return nil, pgerror.New(pgerror.FeatureNotSupported,
			"timestamps cannot be binned into intervals containing months or years")
	case width <= 0 || !fits || !near:
		return nil, pgerror.New(pgerror.DatetimeFieldOverflow, "stride must be greater than zero, and in range")
	}
	return datum.CheckMoment(datum.Timestamp, origin+datum.FloorDiv(distance, width)*width)
}

// Age subtracts field by field, and borrows days from the earlier month.
func Age(a, b int64, zone *time.Location) (datum.Interval, error) {
	later := civilOf(datum.ToLocal(zone, max(a, b)))
	earlier := civilOf(datum.ToLocal(zone, min(a, b)))
	months := int64(later.Year()-earlier.Year())*12 + int64(later.Month()-earlier.Month())
	days := int64(later.Day() - earlier.Day())
	micros := later.micros - earlier.micros
	if micros < 0 {
		days--
		micros += datum.Day
	}
	if days < 0 {
		months--
		days += int64(datum.DaysIn(earlier.Year(), earlier.Month()))
	}
	sign := int64(cmp.Compare(a, b))
	return datum.NewInterval(sign*months, sign*days, sign*micros)
}
