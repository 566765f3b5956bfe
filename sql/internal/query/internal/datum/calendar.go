package datum

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata"

	"serac/internal/pgerror"
)

// Lengths of time, in microseconds.
const (
	Second = 1_000_000
	Minute = 60 * Second
	Hour   = 60 * Minute
	Day    = 24 * Hour
)

// The ranges of dates and timestamps, in days since 1970. Postgres's timestamps go on for 30 more years.
const (
	firstDay         = -2440588
	lastDate         = 2145042905
	lastTimestampDay = 106751989
)

// Civil returns the start of a day, counted from 1970.
func Civil(days int64) time.Time { return time.Unix(days*(Day/Second), 0).UTC() }

// DayNumber counts the days from 1970. The year 0 is 1 BC; months and days out of range carry over.
func DayNumber(year int, month time.Month, day int) int64 {
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / (Day / Second)
}

// DaysIn returns the length of a month.
func DaysIn(year int, month time.Month) int {
	return int(DayNumber(year, month+1, 1) - DayNumber(year, month, 1))
}

// MomentOutOfRange is the error for a date, time or interval that its type cannot hold.
func MomentOutOfRange(t Type) error {
	return pgerror.New(pgerror.DatetimeFieldOverflow, "%s out of range", known[t.OID].catalogName)
}

// CheckMoment reports a date, time or timestamp that is out of range.
func CheckMoment(t Type, value int64) (any, error) {
	low := int64(firstDay * Day)
	high := int64(lastTimestampDay * Day)
	switch t.OID {
	case Date.OID:
		low = firstDay
		high = lastDate
	case Time.OID:
		low = 0
		high = Day
	}
	if value < low || value > high {
		return nil, MomentOutOfRange(t)
	}
	return value, nil
}

// Midnight returns the timestamp at which a day starts.
func Midnight(days int64) (int64, error) {
	if days < firstDay || days > lastTimestampDay {
		return 0, MomentOutOfRange(Timestamp)
	}
	return days * Day, nil
}

// OffsetAt returns the zone's seconds east of UTC at an instant.
func OffsetAt(zone *time.Location, instant int64) int64 {
	if zone == time.UTC {
		return 0
	}
	_, offset := time.UnixMicro(instant).In(zone).Zone()
	return int64(offset)
}

// ToLocal returns what the zone's clocks show at an instant.
func ToLocal(zone *time.Location, instant int64) int64 {
	return instant + OffsetAt(zone, instant)*Second
}

// FromLocal returns the instant at which the zone's clocks show a time. As in Postgres, a time that occurs
// twice is the later one, and one that is skipped has the offset from before the change.
func FromLocal(zone *time.Location, local int64) int64 {
	after := OffsetAt(zone, local+Day)
	if instant := local - after*Second; OffsetAt(zone, instant) == after {
		return instant
	}
	return local - OffsetAt(zone, local-Day)*Second
}

var (
	// zones holds only names from the zone database, which bounds it.
	zones     sync.Map
	posixZone = regexp.MustCompile(`^(?:<([-+\w:]+)>|([A-Za-z]{3,}))?([-+]?)(\d{1,2})(?::([0-5]\d))?(?::([0-5]\d))?$`)
	zoneName  = regexp.MustCompile(`^[A-Za-z][-+\w]*(/[-+\w]+)*$`)
)

// LoadZone finds a zone by its name in the zone database, or reads a POSIX offset, which counts west of UTC.
func LoadZone(name string) (*time.Location, error) {
	switch strings.ToLower(name) {
	case "utc", "etc/utc", "z", "zulu":
		return time.UTC, nil
	}
	if cached, found := zones.Load(strings.ToLower(name)); found {
		zone, _ := cached.(*time.Location)
		return zone, nil
	}
	if parts := posixZone.FindStringSubmatch(name); parts != nil {
		return time.FixedZone(parts[1]+strings.ToUpper(parts[2]),
			-int(offsetSeconds(parts[3], parts[4], parts[5], parts[6]))), nil
	}
	// The host's own zone goes by "Local" and "localtime".
	if zoneName.MatchString(name) && !strings.HasPrefix(strings.ToLower(name), "local") {
		for _, spelling := range []string{name, titleCase(name), strings.ToUpper(name)} {
			// The name may point into a chunk of rows.
			spelling = strings.Clone(spelling)
			if zone, err := time.LoadLocation(spelling); err == nil {
				zones.Store(strings.ToLower(spelling), zone)
				return zone, nil
			}
		}
	}
	if isAbbreviation(name) {
		return nil, pgerror.Unsupported(`the time zone abbreviation "%s"`, name).
			WithHint("Use a full name, such as Europe/Paris.")
	}
	return nil, pgerror.New(pgerror.InvalidParameterValue, `time zone "%s" not recognized`, name)
}

// LoadZoneArgument is LoadZone for a zone inside a value or a call. There Postgres reads CET and the like as
// abbreviations, without summer time.
func LoadZoneArgument(name string) (*time.Location, error) {
	if hours, found := abbreviations[strings.ToUpper(name)]; found {
		return time.FixedZone(strings.ToUpper(name), hours*3600), nil
	}
	return LoadZone(name)
}

var abbreviations = map[string]int{
	"WET": 0, "BST": 1, "CET": 1, "MET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9,
	"EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8,
}

func isAbbreviation(name string) bool {
	return len(name) <= 5 && strings.HasSuffix(strings.ToUpper(name), "T")
}

func titleCase(name string) string {
	letters := []byte(strings.ToLower(name))
	for i, c := range letters {
		if 'a' <= c && c <= 'z' && (i == 0 || strings.IndexByte("/_-", letters[i-1]) >= 0) {
			letters[i] -= 'a' - 'A'
		}
	}
	return string(letters)
}

// number reads digits that a pattern has matched; none are 0, and too many are the largest number.
func number(digits string) int64 {
	value, _ := strconv.ParseInt(digits, 10, 32)
	return value
}

func offsetSeconds(sign, hours, minutes, seconds string) int64 {
	offset := number(hours)*3600 + number(minutes)*60 + number(seconds)
	if sign == "-" {
		return -offset
	}
	return offset
}
