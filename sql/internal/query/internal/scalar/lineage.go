package scalar

import (
	"math"
	"slices"
	"time"

	"serac/sql/internal/query/internal/datum"
)

// Lineage records which expressions are computed from which. Through it, a condition on an expression limits the
// column beneath, so that files can be skipped. The zero value is ready for use.
type Lineage struct {
	// origins are found by an expression's SQL.
	origins map[string]origin
	// domains are found by a column's SQL and type.
	domains map[string]string
}

// origin is the expression that another is computed from, in such a way that a range of the one limits the other.
type origin struct {
	sql string
	// widen is nil if both have the same values.
	widen func(Range) Range
}

func (l *Lineage) noteOrigin(sql string, from Expr, widen func(Range) Range) {
	if l.origins == nil {
		l.origins = map[string]origin{}
	}
	if sql != from.SQL && !from.Constant {
		l.origins[sql] = origin{from.SQL, widen}
	}
}

// NoteAlias lets a range of a subquery's column limit the expression that the column shows.
func (l *Lineage) NoteAlias(alias string, shown Expr) { l.noteOrigin(alias, shown, nil) }

// RangesOn returns what a condition implies for some columns. Each range excludes a row in which they are all NULL.
func (l *Lineage) RangesOn(columns []string, condition Expr) []Range {
	return l.rangesOn(columns, condition.rangesIfTrue())
}

func (l *Lineage) rangesOn(columns []string, all []Range) (found []Range) {
	for _, r := range all {
		if r.Branches != nil {
			r.Branches = Map(r.Branches, func(branch []Range) []Range { return l.rangesOn(columns, branch) })
			if !slices.ContainsFunc(r.Branches, func(branch []Range) bool { return branch == nil }) {
				found = append(found, r)
			}
		} else if r = l.underlying(r); slices.Contains(columns, r.Column) {
			found = append(found, r)
		}
	}
	return found
}

// rangesIfTrue also has one for a boolean column that is a condition by itself.
func (e Expr) rangesIfTrue() []Range {
	if e.Ranges == nil {
		return []Range{rangeOf(e.SQL, "=", true)}
	}
	return e.Ranges
}

// underlying returns the range that one implies for the expression that it finally comes from.
func (l *Lineage) underlying(r Range) Range {
	for from, found := l.origins[r.Column]; found; from, found = l.origins[r.Column] {
		if from.widen != nil {
			r = from.widen(r)
		}
		r.Column = from.sql
	}
	return r
}

// noteCast knows the casts that widen an integer, and those among dates and timestamps.
func (l *Lineage) noteCast(result, from Expr, zone *time.Location) {
	source := from.Type
	target := result.Type
	isMoment := func(t datum.Type) bool { return t.Is(datum.Date, datum.Timestamp, datum.Timestamptz) }
	if source.IsInteger() && target.IsInteger() && IsImplicit(source, target) {
		l.noteOrigin(result.SQL, from, nil)
	}
	if !isMoment(source) || !isMoment(target) || target.Modifier >= 0 {
		return
	}
	// A value of the source is that of the target, plus so many times the zone's offset.
	var offsets int64
	if source.Is(datum.Timestamptz) {
		offsets--
	}
	if target.Is(datum.Timestamptz) {
		offsets++
	}
	l.noteOrigin(result.SQL, from, func(r Range) Range {
		return Range{
			Low: mapEnd(r.Low, target, source, func(micros int64) int64 {
				return micros + shiftsNear(micros, zone, offsets)[0]
			}),
			High: mapEnd(r.High, target, source, func(micros int64) int64 {
				return micros + unitOf(target) - 1 + shiftsNear(micros, zone, offsets)[1]
			}),
		}
	})
}

// longestDays are those of date_trunc's units.
var longestDays = map[string]int64{"day": 1, "week": 7, "month": 31, "quarter": 92, "year": 366}

// NoteTruncation records that a result is date_trunc of a timestamp, in a zone.
func (l *Lineage) NoteTruncation(result, from Expr, unit string, zone *time.Location) {
	length := map[string]int64{"minute": datum.Day / 24 / 60, "hour": datum.Day / 24}[unit] +
		longestDays[unit]*datum.Day
	if length == 0 {
		return
	}
	// A change of the zone's offset stretches a period, and by a day at most.
	var slack int64
	if zone != time.UTC {
		slack = datum.Day
	}
	l.noteOrigin(result.SQL, from, func(r Range) Range {
		return Range{
			Low:  mapEnd(r.Low, from.Type, from.Type, func(micros int64) int64 { return micros - slack }),
			High: mapEnd(r.High, from.Type, from.Type, func(micros int64) int64 { return micros + length - 1 + slack }),
		}
	})
}

func unitOf(t datum.Type) int64 {
	if t.Is(datum.Date) {
		return datum.Day
	}
	return 1
}

// mapEnd moves an end of a range, as microseconds. One that is far enough out to overflow becomes open.
func mapEnd(end any, from, to datum.Type, move func(micros int64) int64) any {
	value, isSet := end.(int64)
	if limit := math.MaxInt64 / 2 / unitOf(from); !isSet || value > limit || value < -limit {
		return nil
	}
	micros := move(value * unitOf(from))
	unit := unitOf(to)
	return (micros - (micros%unit+unit)%unit) / unit
}

// shiftsNear returns the least and the greatest multiple of a zone's offset in the days around a moment.
func shiftsNear(micros int64, zone *time.Location, factor int64) (shifts [2]int64) {
	shifts = [2]int64{math.MaxInt64, math.MinInt64}
	for day := int64(-8); day <= 8; day++ {
		_, seconds := time.UnixMicro(micros + day*datum.Day).In(zone).Zone()
		shift := factor * int64(seconds) * int64(time.Second/time.Microsecond)
		shifts = [2]int64{min(shifts[0], shift), max(shifts[1], shift)}
	}
	return shifts
}

// rangeOf returns what a comparison with a constant says of a column.
func rangeOf(column, operator string, value any) Range {
	r := Range{Column: column}
	if number, isWhole := value.(int64); isWhole && number > math.MinInt64 && number < math.MaxInt64 {
		value = number + map[string]int64{"<": -1, ">": 1}[operator]
	}
	if operator[0] != '<' {
		r.Low = value
	}
	if operator[0] != '>' {
		r.High = value
	}
	if operator == "=" {
		r.Values = []any{value}
	}
	return r
}

// NoteDomain records the domain of a table's column. Queries compute on the type beneath it.
func (l *Lineage) NoteDomain(column Expr, name string) {
	if l.domains == nil {
		l.domains = map[string]string{}
	}
	l.domains[column.SQL+column.Type.String()] = name
}

// DeclaredType names the type of a value, or its domain if it is a column that has one.
func (l *Lineage) DeclaredType(e Expr) string {
	if domain, found := l.domains[l.underlying(Range{Column: e.SQL}).Column+e.Type.String()]; found {
		return domain
	}
	return e.Type.String()
}
