package builtin

import (
	"cmp"
	"math"
	"strings"
	"time"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/duck"
	"serac/sql/internal/query/internal/scalar"
)

const timestamps = "timestamp timestamptz"

// zoneOf returns the zone on whose calendar a type's values count.
func (c call) zoneOf(t datum.Type) *time.Location {
	if t.Is(datum.Timestamptz) {
		return c.Zone
	}
	return time.UTC
}

// finite refuses infinite intervals among the arguments.
func finite(f duck.Function) duck.Function {
	return func(args []any) (any, error) {
		for _, arg := range args {
			if err := as[datum.Interval](arg).CheckFinite(); err != nil {
				return nil, err
			}
		}
		return f(args)
	}
}

// keepingInfinity has a function return one of its arguments, if that is infinite.
func (c call) keepingInfinity(argument int, f duck.Function) scalar.Expr {
	return c.computed(func(args []any) (any, error) {
		if datum.InfiniteSign(c.args[argument].Type, args[argument]) != 0 {
			return args[argument], nil
		}
		return f(args)
	})
}

func keepingInfinity(argument int, f duck.Function) implementation {
	return func(c call) scalar.Expr { return c.keepingInfinity(argument, f) }
}

// subtracting has f subtract two timestamps, unless one of them is infinite.
func subtracting(f duck.Function) duck.Function {
	return func(args []any) (any, error) {
		later, earlier := datum.InfiniteSign(datum.Timestamp, args[0]), datum.InfiniteSign(datum.Timestamp, args[1])
		sign, err := datum.SumOfSigns(datum.Duration, later, -earlier)
		if sign != 0 || err != nil {
			return datum.InfiniteInterval(sign), err
		}
		return f(args)
	}
}

func daysBetween(c call) scalar.Expr {
	const template = "CAST($1 - $2 AS INTEGER)"
	subtract := try2(func(later, earlier int64) (int64, error) {
		if datum.InfiniteSign(datum.Date, later) != 0 || datum.InfiniteSign(datum.Date, earlier) != 0 {
			return 0, pgerror.New(pgerror.DatetimeFieldOverflow, "cannot subtract infinite dates")
		}
		return later - earlier, nil
	})
	if c.args[0].Type.Finite && c.args[1].Type.Finite {
		return c.either(template, subtract)
	}
	return c.guarded("isfinite($1) AND isfinite($2)", template, subtract)
}

// moved adds an interval to a date or timestamp.
func moved(c call) scalar.Expr {
	c = c.with(c.Coerce(c.args[0], c.result), c.args[1])
	zone := c.zoneOf(c.result)
	return c.computed(try2(func(instant int64, v datum.Interval) (any, error) { return v.AddTo(instant, zone) }))
}

// negating turns a subtraction into an addition.
func negating(c call) scalar.Expr {
	return Operator(c.Builder, "+", c.args[0], Operator(c.Builder, "-", c.args[1]))
}

func scaled(operation func(part, factor float64) float64) implementation {
	return func(c call) scalar.Expr {
		return c.computed(try2(func(v datum.Interval, factor float64) (any, error) {
			switch {
			case c.name == "/" && factor == 0:
				return nil, datum.ErrDivisionByZero()
			case v.InfiniteSign() != 0:
				return infiniteInterval(operation(math.Inf(int(v.InfiniteSign())), factor))
			case c.name == "*" && isInfinite(factor):
				sign := strings.Compare(datum.Key(datum.Duration, v), datum.Key(datum.Duration, datum.Interval{}))
				return infiniteInterval(float64(sign) * factor)
			}
			return v.Scale(func(part float64) float64 { return operation(part, factor) })
		}))
	}
}

// infiniteInterval takes an infinite number, or NaN.
func infiniteInterval(length float64) (any, error) {
	if math.IsNaN(length) {
		return nil, datum.MomentOutOfRange(datum.Duration)
	}
	return datum.InfiniteInterval(int64(cmp.Compare(length, 0))), nil
}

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

func justifyHours(v datum.Interval) (datum.Interval, error) {
	days, micros := balance(int64(v.Days)+v.Micros/datum.Day, v.Micros%datum.Day, datum.Day)
	return datum.NewInterval(int64(v.Months), days, micros)
}

func justifyDays(v datum.Interval) (datum.Interval, error) {
	months, days := balance(int64(v.Months)+int64(v.Days/datum.DaysPerMonth), int64(v.Days%datum.DaysPerMonth), datum.DaysPerMonth)
	return datum.NewInterval(months, days, v.Micros)
}

func justify(v datum.Interval) (datum.Interval, error) {
	days, micros := balance(int64(v.Months)*datum.DaysPerMonth+int64(v.Days)+v.Micros/datum.Day, v.Micros%datum.Day, datum.Day)
	return datum.NewInterval(days/datum.DaysPerMonth, days%datum.DaysPerMonth, micros)
}

func difference(later, earlier int64) (any, error) {
	micros, fits := subtractExact(later, earlier)
	if !fits {
		return nil, datum.MomentOutOfRange(datum.Duration)
	}
	return justifyHours(datum.Interval{Micros: micros})
}

// age subtracts field by field, and borrows days from the earlier month.
func age(c call) scalar.Expr {
	zone := c.zoneOf(c.args[0].Type)
	return c.computed(subtracting(try2(func(a, b int64) (datum.Interval, error) {
		later, earlier := civilOf(datum.ToLocal(zone, max(a, b))), civilOf(datum.ToLocal(zone, min(a, b)))
		months := int64(later.Year()-earlier.Year())*12 + int64(later.Month()-earlier.Month())
		days, micros := int64(later.Day()-earlier.Day()), later.micros-earlier.micros
		if micros < 0 {
			days, micros = days-1, micros+datum.Day
		}
		if days < 0 {
			months, days = months-1, days+int64(datum.DaysIn(earlier.Year(), earlier.Month()))
		}
		sign := int64(cmp.Compare(a, b))
		return datum.NewInterval(sign*months, sign*days, sign*micros)
	})))
}

func makeDate(year, month, day int64) (any, error) {
	valid := year != 0
	if year < 0 {
		year++
	}
	if !valid || month < 1 || month > 12 || day < 1 || day > int64(datum.DaysIn(int(year), time.Month(month))) {
		return nil, pgerror.New(pgerror.DatetimeFieldOverflow, "date field value out of range: %d-%02d-%02d", year, month, day)
	}
	return datum.CheckMoment(datum.Date, datum.DayNumber(int(year), time.Month(month), int(day)))
}

func makeTime(hour, minute int64, second float64) (any, error) {
	if hour < 0 || minute < 0 || minute > 59 || !(second >= 0 && second <= 60) {
		return nil, pgerror.New(pgerror.DatetimeFieldOverflow, "time field value out of range: %d:%02d:%02g", hour, minute, second)
	}
	return datum.CheckMoment(datum.Time, hour*datum.Hour+minute*datum.Minute+int64(math.RoundToEven(second*datum.Second)))
}

func makeTimestamp(c call) scalar.Expr {
	local := Operator(c.Builder, "+", Call(c.Builder, "make_date", c.args[:3], nil), Call(c.Builder, "make_time", c.args[3:6], nil))
	if len(c.args) > 6 {
		scalar.Refuse("%s with a time zone", c.name)
	}
	return c.Coerce(local, c.result)
}

func makeInterval(args []any) (any, error) {
	part := func(i int) int64 { return as[int64](args[i]) }
	clock, fraction := part(4)*datum.Hour+part(5)*datum.Minute, math.RoundToEven(as[float64](args[6])*datum.Second)
	micros, fits := datum.AddExact(clock, int64(fraction))
	if !fits || !(math.Abs(fraction) < math.MaxInt64) {
		return nil, datum.MomentOutOfRange(datum.Duration)
	}
	return datum.NewInterval(part(0)*12+part(1), part(2)*7+part(3), micros)
}

func fromEpoch(seconds float64) (any, error) {
	// Postgres rounds after it has moved to its own epoch.
	const year2000 = 946684800
	micros := math.RoundToEven((seconds - year2000) * datum.Second)
	switch {
	case isInfinite(seconds):
		return datum.Infinity(datum.Timestamptz, int64(cmp.Compare(seconds, 0))), nil
	case !(math.Abs(micros) < math.MaxInt64-year2000*datum.Second):
		return nil, datum.MomentOutOfRange(datum.Timestamp)
	}
	return datum.CheckMoment(datum.Timestamptz, int64(micros)+year2000*datum.Second)
}

func dateBin(stride datum.Interval, instant, origin int64) (any, error) {
	width, fits := multiplyExact(int64(stride.Days), datum.Day)
	distance, near := subtractExact(instant, origin)
	switch width += stride.Micros; {
	case datum.InfiniteSign(datum.Timestamp, origin) != 0 || stride.InfiniteSign() != 0:
		return nil, pgerror.New(pgerror.DatetimeFieldOverflow, "the origin and the stride must be finite")
	case stride.Months != 0:
		return nil, pgerror.New(pgerror.FeatureNotSupported, "timestamps cannot be binned into intervals containing months or years")
	case width <= 0 || !fits || !near:
		return nil, pgerror.New(pgerror.DatetimeFieldOverflow, "stride must be greater than zero, and in range")
	}
	return datum.CheckMoment(datum.Timestamp, origin+datum.FloorDiv(distance, width)*width)
}

// inZone is AT TIME ZONE.
func inZone(convert func(*time.Location, int64) int64) implementation {
	return func(c call) scalar.Expr {
		known, err := datum.LoadZoneArgument(as[string](c.args[0].Value))
		if err == nil {
			c.signature += as[string](c.args[0].Value)
		}
		return c.keepingInfinity(1, try2(func(name string, moment int64) (_ any, err error) {
			zone := known
			if zone == nil {
				if zone, err = datum.LoadZoneArgument(name); err != nil {
					return nil, err
				}
			}
			return datum.CheckMoment(c.result, convert(zone, moment))
		}))
	}
}

// overlaps takes two periods, each with its ends in either order. One NULL end stands for a later time.
func overlaps(c call) scalar.Expr {
	return c.computedWithNulls(func(args []any) (any, error) {
		a, b := [2]any(args[:2]), [2]any(args[2:])
		for _, period := range []*[2]any{&a, &b} {
			if period[0] == nil || period[1] != nil && as[int64](period[1]) < as[int64](period[0]) {
				period[0], period[1] = period[1], period[0]
			}
		}
		if as[int64](b[0]) < as[int64](a[0]) {
			a, b = b, a
		}
		switch {
		case a[0] == nil || b[0] == nil || a[1] == nil:
			return nil, nil
		case a[0] != b[0] && as[int64](b[0]) < as[int64](a[1]):
			return true, nil
		case b[1] == nil:
			return nil, nil
		}
		return a[0] == b[0], nil
	})
}

func timeFunctions(c catalog) {
	addDays := keepingInfinity(0, try2(func(date, days int64) (any, error) { return datum.CheckMoment(datum.Date, date+days) }))
	c.add("+(date,int4) date", addDays)
	c.add("+(int4,date) date", swapped(addDays))
	c.add("-(date,int4) date", keepingInfinity(0, try2(func(date, days int64) (any, error) { return datum.CheckMoment(datum.Date, date-days) })))
	c.add("-(date,date) int4", daysBetween)
	c.add("+(date,interval) timestamp; "+forTypes(timestamps, "+(X,interval) X"), moved)
	c.add("+(interval,date) timestamp; "+forTypes(timestamps, "+(interval,X) X"), swapped(moved))
	atTime := func(c call) scalar.Expr { return moved(c.with(c.args[0], c.Coerce(c.args[1], datum.Duration))) }
	c.add("+(date,time) timestamp", atTime)
	c.add("+(time,date) timestamp", swapped(atTime))
	aroundClock := computed(finite(pure2(func(micros int64, v datum.Interval) int64 {
		return (micros + v.Micros%datum.Day + datum.Day) % datum.Day
	})))
	c.add("+(time,interval) time", aroundClock)
	c.add("+(interval,time) time", swapped(aroundClock))
	c.add("-(date,interval) timestamp; "+forTypes("time interval "+timestamps, "-(X,interval) X"), negating)
	c.add(forTypes(timestamps, "-(X,X) interval"), computed(subtracting(try2(difference))))
	c.add("-(time,time) interval", computed(pure2(func(a, b int64) datum.Interval { return datum.Interval{Micros: a - b} })))
	c.add("+(interval,interval) interval", computed(try2(datum.Interval.Add)))
	c.add("-(interval) interval", computed(try1(datum.Interval.Negate)))
	multiplied := scaled(func(part, factor float64) float64 { return part * factor })
	c.add("*(interval,float8) interval", multiplied)
	c.add("*(float8,interval) interval", swapped(multiplied))
	c.add("/(interval,float8) interval", scaled(func(part, divisor float64) float64 { return part / divisor }))
	c.add("justify_hours(interval) interval", keepingInfinity(0, try1(justifyHours)))
	c.add("justify_days(interval) interval", keepingInfinity(0, try1(justifyDays)))
	c.add("justify_interval(interval) interval", keepingInfinity(0, try1(justify)))
	c.add(forTypes(timestamps, "age(X,X) interval"), age)
	c.add(forTypes(timestamps, "age(X) interval"), func(c call) scalar.Expr {
		today := c.Coerce(scalar.Literal(datum.Timestamptz, c.Now), datum.Date)
		return age(c.with(c.Coerce(today, c.args[0].Type), c.args[0]))
	})
	c.add("make_date(int4,int4,int4) date", computed(try3(makeDate)))
	c.add("make_time(int4,int4,float8) time", computed(try3(makeTime)))
	c.add(forTypes(timestamps, "make_X(int4,int4,int4,int4,int4,float8) X")+"; make_timestamptz(int4,int4,int4,int4,int4,float8,text) timestamptz", makeTimestamp)
	c.add("make_interval(int4,int4,int4,int4,int4,int4,float8) interval", computed(makeInterval))
	c.add("to_timestamp(float8) timestamptz", computed(try1(fromEpoch)))
	c.add(forTypes(timestamps, "date_bin(interval,X,X) X"), keepingInfinity(1, try3(dateBin)))
	c.add("timezone(text,timestamptz) timestamp", inZone(datum.ToLocal))
	c.add("timezone(text,timestamp) timestamptz", inZone(datum.FromLocal))
	c.add(forTypes(timestamps+" time", "timezone(interval,X) X")+"; timezone(text,time) time", unsupported)
	c.add(forTypes("date "+timestamps, "isfinite(X) bool"), native("isfinite($1)"))
	c.add("isfinite(interval) bool", computed(pure1(func(v datum.Interval) bool { return v.InfiniteSign() == 0 })))
	c.add("statement_timestamp() timestamptz", func(c call) scalar.Expr { return scalar.Literal(c.result, time.Now().UnixMicro()) })
	c.add("clock_timestamp() timestamptz", func(c call) scalar.Expr {
		return c.with(volatile).computed(func([]any) (any, error) { return time.Now().UnixMicro(), nil })
	})
	c.add(forTypes("time "+timestamps, "overlaps(X,X,X,X) bool"), overlaps)
	c.add("now transaction_timestamp() timestamptz", func(c call) scalar.Expr { return scalar.Literal(c.result, c.Now) })
}
