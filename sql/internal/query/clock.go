package query

import (
	"time"

	"serac/sql/internal/query/internal/datum"
)

// CheckTimeZone reports whether queries can run under a value of the TimeZone setting.
func CheckTimeZone(name string) error {
	_, err := datum.LoadZone(name)
	return err
}

// ClockSettings decide what a literal such as 'today' stands for.
var ClockSettings = []string{"timezone", "transaction_timestamp"}

func newClock(scope Scope) (clock datum.Clock, err error) {
	clock = datum.Clock{Zone: time.UTC, Now: time.Now().UnixMicro()}
	if text, found := scope.Setting("transaction_timestamp"); found {
		start, err := time.Parse(time.RFC3339Nano, text)
		if err != nil {
			return clock, err
		}
		clock.Now = start.UnixMicro()
	}
	if name, found := scope.Setting("timezone"); found {
		clock.Zone, err = datum.LoadZone(name)
	}
	return clock, err
}

// ParseTimestamp reads a timestamptz as a statement in the scope would.
func ParseTimestamp(scope Scope, text string) (time.Time, error) {
	clock, err := newClock(scope)
	if err != nil {
		return time.Time{}, err
	}
	value, err := datum.Parse(datum.Timestamptz, text, clock)
	microseconds, _ := value.(int64)
	return time.UnixMicro(microseconds), err
}

// NormalizeMoment reads a timestamptz under a value of the TimeZone setting, and prints it with its offset.
func NormalizeMoment(text, zoneName string) (string, error) {
	zone, err := datum.LoadZone(zoneName)
	if err != nil {
		return "", err
	}
	value, err := datum.Parse(datum.Timestamptz, text, datum.Clock{Zone: zone, Now: time.Now().UnixMicro()})
	if err != nil {
		return "", err
	}
	return datum.Format(datum.Timestamptz, value, zone), nil
}

// ParseMoment reads what NormalizeMoment has printed.
func ParseMoment(text string) (time.Time, error) {
	value, err := datum.Parse(datum.Timestamptz, text, datum.Clock{Zone: time.UTC})
	micros, _ := value.(int64)
	return time.UnixMicro(micros), err
}

// ParseSpan reads an interval of up to 100 years, and takes its months and years at their longest.
func ParseSpan(text string) (_ time.Duration, ok bool) {
	value, err := datum.Parse(datum.Duration, text, datum.Clock{Zone: time.UTC})
	v, _ := value.(datum.Interval)
	const day, mostDays = 24 * time.Hour, 100 * 366
	days := int64(v.Months/12)*366 + int64(v.Months%12)*31 + int64(v.Days) + v.Micros/day.Microseconds()
	span := time.Duration(days)*day + time.Duration(v.Micros%day.Microseconds())*time.Microsecond
	return span, err == nil && days >= 0 && days <= mostDays
}
