package datum

import (
	"math"
	"strconv"
	"time"

	"serac/internal/pgerror"
)

// DaysPerMonth is what a month counts for when intervals are compared or scaled.
const DaysPerMonth = 30

// Interval is a value of type interval. DuckDB holds its bytes as they are.
type Interval struct {
	Months, Days int32
	Micros       int64
}

// The infinite intervals.
var (
	positiveInfinity = Interval{math.MaxInt32, math.MaxInt32, math.MaxInt64}
	negativeInfinity = Interval{math.MinInt32, math.MinInt32, math.MinInt64}
)

// CheckFinite refuses an infinite interval.
func (v Interval) CheckFinite() error {
	if v.InfiniteSign() != 0 {
		return pgerror.Unsupported("this use of an infinite interval")
	}
	return nil
}

// NewInterval checks that the parts fit.
func NewInterval(months, days, micros int64) (Interval, error) {
	if months != int64(int32(months)) || days != int64(int32(days)) {
		return Interval{}, MomentOutOfRange(Duration)
	}
	return Interval{int32(months), int32(days), micros}, nil
}

// Add returns v + other.
func (v Interval) Add(other Interval) (Interval, error) {
	sign, err := SumOfSigns(Duration, v.InfiniteSign(), other.InfiniteSign())
	if sign != 0 || err != nil {
		return InfiniteInterval(sign), err
	}
	micros, fits := AddExact(v.Micros, other.Micros)
	if !fits {
		return Interval{}, MomentOutOfRange(Duration)
	}
	return NewInterval(int64(v.Months)+int64(other.Months), int64(v.Days)+int64(other.Days), micros)
}

// Negate returns -v.
func (v Interval) Negate() (Interval, error) {
	if sign := v.InfiniteSign(); sign != 0 {
		return InfiniteInterval(-sign), nil
	}
	if v.Micros == math.MinInt64 {
		return Interval{}, MomentOutOfRange(Duration)
	}
	return NewInterval(-int64(v.Months), -int64(v.Days), -v.Micros)
}

// Scale multiplies or divides each part. Fractions of months pass to the days, and of days to the time.
func (v Interval) Scale(apply func(float64) float64) (Interval, error) {
	const secondsPerDay = Day / Second
	toMicrosecond := func(x float64) float64 { return math.RoundToEven(x*Second) / Second }
	months, monthFraction := math.Modf(apply(float64(v.Months)))
	days, dayFraction := math.Modf(apply(float64(v.Days)))
	extraDays, extraFraction := math.Modf(toMicrosecond(monthFraction * DaysPerMonth))
	seconds := toMicrosecond((dayFraction + extraFraction) * secondsPerDay)
	carried := math.Trunc(seconds / secondsPerDay)
	micros := math.RoundToEven(apply(float64(v.Micros)) + float64((seconds-carried*secondsPerDay)*Second))
	days += extraDays + carried
	if !(math.Abs(months)+math.Abs(days) < math.MaxInt64 && math.Abs(micros) < math.MaxInt64) {
		return Interval{}, MomentOutOfRange(Duration)
	}
	return NewInterval(int64(months), int64(days), int64(micros))
}

// AddTo moves a timestamp. Months and days count on the zone's calendar.
func (v Interval) AddTo(instant int64, zone *time.Location) (any, error) {
	sign, err := SumOfSigns(Timestamp, InfiniteSign(Timestamp, instant), v.InfiniteSign())
	if sign != 0 || err != nil {
		return Infinity(Timestamp, sign), err
	}
	for _, step := range []Interval{{Months: v.Months}, {Days: v.Days}} {
		if step == (Interval{}) {
			continue
		}
		local := ToLocal(zone, instant)
		days := FloorDiv(local, Day)
		year, month, day := Civil(days).Date()
		month += time.Month(step.Months)
		midnight, err := Midnight(DayNumber(year, month, min(day, DaysIn(year, month))) + int64(step.Days))
		if err != nil {
			return nil, err
		}
		instant = FromLocal(zone, midnight+local-days*Day)
	}
	instant, fits := AddExact(instant, v.Micros)
	if !fits {
		return nil, MomentOutOfRange(Timestamp)
	}
	return CheckMoment(Timestamp, instant)
}

func (v Interval) appendText(to []byte) []byte {
	if sign := v.InfiniteSign(); sign != 0 {
		return appendInfinity(to, sign)
	}
	start := len(to)
	afterNegative := false
	begin := func(value int64) {
		if len(to) > start {
			to = append(to, ' ')
		}
		if afterNegative && value > 0 {
			to = append(to, '+')
		}
		afterNegative = value < 0
	}
	for i, value := range []int32{v.Months / 12, v.Months % 12, v.Days} {
		if value != 0 {
			begin(int64(value))
			to = append(strconv.AppendInt(to, int64(value), 10), []string{" year", " mon", " day"}[i]...)
			if value != 1 {
				to = append(to, 's')
			}
		}
	}
	if v.Micros == 0 && len(to) > start {
		return to
	}
	begin(v.Micros)
	if v.Micros < 0 {
		return appendClock(append(to, '-'), uint64(-v.Micros))
	}
	return appendClock(to, uint64(v.Micros))
}

// An interval's modifier has a bit for each of its fields above the precision.
const (
	monthField  = 1 << (16 + 1)
	yearField   = 1 << (16 + 2)
	dayField    = 1 << (16 + 3)
	hourField   = 1 << (16 + 10)
	minuteField = 1 << (16 + 11)
	secondField = 1 << (16 + 12)
)

// lastField returns the smallest unit that a modifier allows.
func lastField(modifier int32) Interval {
	switch {
	case modifier&secondField != 0:
		return Interval{Micros: Second}
	case modifier&minuteField != 0:
		return Interval{Micros: Minute}
	case modifier&hourField != 0:
		return Interval{Micros: Hour}
	case modifier&dayField != 0:
		return Interval{Days: 1}
	case modifier&monthField != 0 || modifier&yearField == 0:
		return Interval{Months: 1}
	}
	return Interval{Months: 12}
}

// Truncate clears all below a unit.
func (v Interval) Truncate(unit Interval) Interval {
	switch {
	case unit.Months > 0:
		return Interval{Months: v.Months - v.Months%unit.Months}
	case unit.Days > 0:
		return Interval{Months: v.Months, Days: v.Days}
	}
	v.Micros -= v.Micros % unit.Micros
	return v
}

// Fit applies a modifier, such as that of INTERVAL DAY TO MINUTE.
func (v Interval) Fit(modifier int32) Interval {
	switch {
	case v.CheckFinite() != nil:
	case modifier&secondField == 0:
		v = v.Truncate(lastField(modifier))
	default:
		v.Micros = roundMicros(v.Micros, modifier&0xFFFF)
	}
	return v
}

func roundMicros(micros int64, precision int32) int64 {
	unit := int64(math.Pow10(6 - int(min(precision, 6))))
	if micros < 0 {
		return (micros - unit/2) / unit * unit
	}
	return (micros + unit/2) / unit * unit
}

// RoundMoment applies the modifier of a time or timestamp. Halves go away from the year 2000, as in Postgres.
func RoundMoment(t Type, value int64) int64 {
	if InfiniteSign(t, value) != 0 {
		return value
	}
	return roundMicros(value-wireEpoch(t), t.Modifier) + wireEpoch(t)
}
