package builtin

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/builtin/datetime"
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
		later := datum.InfiniteSign(datum.Timestamp, args[0])
		earlier := datum.InfiniteSign(datum.Timestamp, args[1])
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

// infiniteInterval returns the infinite interval with the sign of length, which must be infinite or NaN. NaN is an
// error.
func infiniteInterval(length float64) (any, error) {
	if math.IsNaN(length) {
		return nil, datum.MomentOutOfRange(datum.Duration)
	}
	return datum.InfiniteInterval(int64(cmp.Compare(length, 0))), nil
}

func age(c call) scalar.Expr {
	zone := c.zoneOf(c.args[0].Type)
	return c.computed(subtracting(try2(func(a, b int64) (datum.Interval, error) { return datetime.Age(a, b, zone) })))
}

func makeTimestamp(c call) scalar.Expr {
	local := Operator(c.Builder, "+", Call(c.Builder, "make_date", c.args[:3], nil),
		Call(c.Builder, "make_time", c.args[3:6], nil))
	if len(c.args) > 6 {
		scalar.Refuse("%s with a time zone", c.name)
	}
	return c.Coerce(local, c.result)
}

func makeInterval(args []any) (any, error) {
	part := func(i int) int64 { return as[int64](args[i]) }
	clock := part(4)*datum.Hour + part(5)*datum.Minute
	fraction := math.RoundToEven(as[float64](args[6]) * datum.Second)
	micros, fits := datum.AddExact(clock, int64(fraction))
	if !fits || !(math.Abs(fraction) < math.MaxInt64) {
		return nil, datum.MomentOutOfRange(datum.Duration)
	}
	return datum.NewInterval(part(0)*12+part(1), part(2)*7+part(3), micros)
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

// overlaps is OVERLAPS. It takes two periods, each with its ends in either order. One NULL end stands for a later time.
func overlaps(c call) scalar.Expr {
	return c.computedWithNulls(func(args []any) (any, error) {
		a := [2]any(args[:2])
		b := [2]any(args[2:])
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
	addDays := keepingInfinity(0,
		try2(func(date, days int64) (any, error) { return datum.CheckMoment(datum.Date, date+days) }))
	c.add("+(date,int4) date", addDays)
	c.add("+(int4,date) date", swapped(addDays))
	c.add("-(date,int4) date", keepingInfinity(0,
		try2(func(date, days int64) (any, error) { return datum.CheckMoment(datum.Date, date-days) })))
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
	c.add(forTypes(timestamps, "-(X,X) interval"), computed(subtracting(try2(datetime.Difference))))
	c.add("-(time,time) interval",
		computed(pure2(func(a, b int64) datum.Interval { return datum.Interval{Micros: a - b} })))
	c.add("+(interval,interval) interval", computed(try2(datum.Interval.Add)))
	c.add("-(interval) interval", computed(try1(datum.Interval.Negate)))
	multiplied := scaled(func(part, factor float64) float64 { return part * factor })
	c.add("*(interval,float8) interval", multiplied)
	c.add("*(float8,interval) interval", swapped(multiplied))
	c.add("/(interval,float8) interval", scaled(func(part, divisor float64) float64 { return part / divisor }))
	c.add("justify_hours(interval) interval", keepingInfinity(0, try1(datetime.JustifyHours)))
	c.add("justify_days(interval) interval", keepingInfinity(0, try1(datetime.JustifyDays)))
	c.add("justify_interval(interval) interval", keepingInfinity(0, try1(datetime.Justify)))
	c.add(forTypes(timestamps, "age(X,X) interval"), age)
	c.add(forTypes(timestamps, "age(X) interval"), func(c call) scalar.Expr {
		today := c.Coerce(scalar.Literal(datum.Timestamptz, c.Now), datum.Date)
		return age(c.with(c.Coerce(today, c.args[0].Type), c.args[0]))
	})
	c.add("make_date(int4,int4,int4) date", computed(try3(datetime.MakeDate)))
	c.add("make_time(int4,int4,float8) time", computed(try3(datetime.MakeTime)))
	c.add(forTypes(timestamps, "make_X(int4,int4,int4,int4,int4,float8) X")+
		"; make_timestamptz(int4,int4,int4,int4,int4,float8,text) timestamptz", makeTimestamp)
	c.add("make_interval(int4,int4,int4,int4,int4,int4,float8) interval", computed(makeInterval))
	c.add("to_timestamp(float8) timestamptz", computed(try1(datetime.FromEpoch)))
	c.add(forTypes(timestamps, "date_bin(interval,X,X) X"), keepingInfinity(1, try3(datetime.Bin)))
	c.add("timezone(text,timestamptz) timestamp", inZone(datum.ToLocal))
	c.add("timezone(text,timestamp) timestamptz", inZone(datum.FromLocal))
	c.add(forTypes(timestamps+" time", "timezone(interval,X) X")+"; timezone(text,time) time", unsupported)
	c.add(forTypes("date "+timestamps, "isfinite(X) bool"), native("isfinite($1)"))
	c.add("isfinite(interval) bool", computed(pure1(func(v datum.Interval) bool { return v.InfiniteSign() == 0 })))
	c.add("statement_timestamp() timestamptz", func(c call) scalar.Expr {
		return scalar.Literal(c.result, time.Now().UnixMicro())
	})
	c.add("clock_timestamp() timestamptz", func(c call) scalar.Expr {
		return c.with(volatile).computed(func([]any) (any, error) { return time.Now().UnixMicro(), nil })
	})
	c.add(forTypes("time "+timestamps, "overlaps(X,X,X,X) bool"), overlaps)
	c.add("now transaction_timestamp() timestamptz", func(c call) scalar.Expr {
		return scalar.Literal(c.result, c.Now)
	})
}

// nativeFields have the same meaning in DuckDB, from the year 1 on.
var nativeFields = []string{"day", "month", "quarter", "year", "dow", "isodow", "doy", "week", "hour", "minute"}

func extract(c call) scalar.Expr {
	if c.result.Is(datum.Float8) && c.args[1].Type.Is(datum.Date) {
		c = c.with(c.args[0], c.Coerce(c.args[1], datum.Timestamp))
	}
	t := c.args[1].Type
	zone := c.zoneOf(t)
	unit := datum.Unit(as[string](c.args[0].Value))
	hasField := t.Is(datum.Timestamp, datum.Timestamptz) || t.Is(datum.Date) && datetime.IsDateField(unit)
	// The year of infinity is no integer. Its other native fields are NULL in both engines.
	if slices.Contains(nativeFields, unit) && !c.args[1].Constant && hasField && (unit != "year" || t.Finite) {
		local := c.args[1]
		if t.Is(datum.Timestamptz) {
			local = c.Coerce(local, datum.Timestamp)
		}
		template := "date_part('" + unit + "', $1)"
		if unit == "year" {
			template = "CASE WHEN year($1) > 0 THEN year($1) ELSE year($1) - 1 END"
		}
		return c.Coerce(scalar.Stored(c.with(local).native(template).SQL, datum.Int4), c.result)
	}
	return c.computed(try2(func(word string, value any) (any, error) {
		field, err := datetime.Extract(datum.Unit(word), t, value, zone)
		if field == nil || !c.result.Is(datum.Float8) {
			return field, err
		}
		return strconv.ParseFloat(as[string](field), 64)
	}))
}

func truncate(c call) scalar.Expr {
	zone := c.zoneOf(c.result)
	unit := datum.Unit(as[string](c.args[0].Value))
	if zone == time.UTC && !c.args[1].Constant &&
		slices.Contains([]string{"minute", "hour", "day", "week", "month", "quarter", "year"}, unit) {
		moment := c.Coerce(c.args[1], datum.Timestamp)
		local := c.SQL(datum.Timestamp, "CAST(date_trunc('"+unit+"', $1) AS TIMESTAMP)", moment)
		local.Type.Finite = moment.Type.Finite
		c.Lineage.NoteTruncation(local, moment, unit, zone)
		return c.Coerce(local, c.result)
	}
	result := c.computed(try2(func(word string, moment int64) (any, error) {
		return datetime.Truncate(datum.Unit(word), c.result, moment, zone)
	}))
	c.Lineage.NoteTruncation(result, c.args[1], unit, zone)
	return result
}

func fieldFunctions(c catalog) {
	c.add(forTypes("date time interval "+timestamps, "extract(text,X) numeric; date_part(text,X) float8"), extract)
	c.add(forTypes(timestamps, "date_trunc(text,X) X"), truncate)
	c.add("date_trunc(text,timestamptz,text) timestamptz",
		computed(try3(func(word string, moment int64, name string) (any, error) {
			zone, err := datum.LoadZoneArgument(name)
			if err != nil {
				return nil, err
			}
			return datetime.Truncate(datum.Unit(word), datum.Timestamptz, moment, zone)
		})))
	c.add("date_trunc(text,interval) interval", keepingInfinity(1, try2(datetime.TruncateInterval)))
}
