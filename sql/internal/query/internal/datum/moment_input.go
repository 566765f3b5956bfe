package datum

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"serac/internal/pgerror"
)

var (
	// The forms of a date name their parts, and leave the rest of the text.
	dateForms = []*regexp.Regexp{
		regexp.MustCompile(`^(?P<y>\d{3,})[-/](?P<m>\d\d?)[-/](?P<d>\d\d?)`),
		regexp.MustCompile(`^(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)`),
		regexp.MustCompile(`^(?P<m>\d\d?)/(?P<d>\d\d?)/(?P<y>\d{4})`),
		regexp.MustCompile(`^(?P<m>[A-Za-z]{3,}) +(?P<d>\d\d?),? +(?P<y>\d{4})`),
		regexp.MustCompile(`^(?P<d>\d\d?)[- ](?P<m>[A-Za-z]{3,})[- ](?P<y>\d{4})`),
	}
	clockForm  = regexp.MustCompile(`(?i)^(\d\d?):(\d\d?)(?::(\d\d?)(\.\d*)?)?(?: *([ap]m)\b)?`)
	offsetForm = regexp.MustCompile(`^([-+])(\d\d?)(?::?(\d\d))?(?::(\d\d))?$`)
	eraForm    = regexp.MustCompile(`(?i) +(bc|ad)\b`)
)

// momentText is a date or time being read.
type momentText struct {
	t           Type
	whole, rest string
}

func (m *momentText) overflow() error {
	return pgerror.New(pgerror.DatetimeFieldOverflow, `date/time field value out of range: "%s"`, m.whole)
}

// unreadable tells plain nonsense from the many forms that Postgres reads and Serac does not.
func (m *momentText) unreadable() error {
	if strings.Count(strings.Map(keepDigits, m.whole), "") <= 4 &&
		!strings.Contains(strings.ToLower(m.whole), "allballs") {
		return invalidText(m.t, m.whole)
	}
	return pgerror.Unsupported(`the form of "%s" for type %s`, m.whole, m.t).
		WithHint("Write it as in ISO 8601: 2026-01-31 23:59:59+01.")
}

func keepDigits(r rune) rune {
	if r < '0' || r > '9' {
		return -1
	}
	return r
}

func parseMoment(t Type, text string, clock Clock) (any, error) {
	m := &momentText{t: t, whole: text, rest: strings.Trim(text, spaces)}
	today := FloorDiv(ToLocal(clock.Zone, clock.Now), Day)
	word := strings.ToLower(m.rest)
	if shift, found := map[string]int64{"yesterday": -1, "today": 0, "tomorrow": 1}[word]; found && !t.Is(Time) {
		return assemble(t, today+shift, 0, clock.Zone)
	}
	switch {
	case word == "now" && t.Is(Timestamptz):
		return clock.Now, nil
	case word == "now":
		return assemble(t, today, ToLocal(clock.Zone, clock.Now)-today*Day, time.UTC)
	case word == "epoch" && !t.Is(Time):
		return int64(0), nil
	case strings.TrimPrefix(word, "+") == "infinity" && !t.Is(Time):
		return Infinity(t, 1), nil
	case word == "-infinity" && !t.Is(Time):
		return Infinity(t, -1), nil
	}
	days, hasDate, err := m.date()
	if err != nil {
		return nil, err
	}
	micros, hasClock, err := m.clock()
	switch {
	case err != nil:
		return nil, err
	case t.Is(Time) && !hasClock || !t.Is(Time) && !hasDate:
		if m.rest == "" {
			return nil, invalidText(t, text)
		}
		return nil, m.unreadable()
	}
	zone, err := m.zone(clock.Zone)
	if err != nil {
		return nil, err
	}
	return assemble(t, days, micros, zone)
}

func assemble(t Type, days, micros int64, zone *time.Location) (any, error) {
	switch t.OID {
	case Date.OID:
		return CheckMoment(t, days)
	case Time.OID:
		return micros, nil
	case Timestamp.OID:
		zone = time.UTC
	}
	midnight, err := Midnight(days)
	if err != nil {
		return nil, err
	}
	return CheckMoment(t, FromLocal(zone, midnight+micros))
}

func monthNumber(text string) int64 {
	for month := time.January; month <= time.December; month++ {
		if strings.EqualFold(text, month.String()) || strings.EqualFold(text, month.String()[:3]) {
			return int64(month)
		}
	}
	return number(text)
}

func (m *momentText) date() (days int64, found bool, err error) {
	for _, form := range dateForms {
		parts := form.FindStringSubmatch(m.rest)
		if parts == nil {
			continue
		}
		part := func(name string) string { return parts[form.SubexpIndex(name)] }
		year := int(number(part("y")))
		month := time.Month(monthNumber(part("m")))
		day := int(number(part("d")))
		m.rest = m.rest[len(parts[0]):]
		if month == 0 && part("m")[0] != '0' || m.rest != "" && keepDigits(rune(m.rest[0])) >= 0 {
			return 0, false, m.unreadable()
		}
		valid := year > 0
		if era := eraForm.FindStringSubmatch(m.rest); era != nil {
			m.rest = strings.Replace(m.rest, era[0], "", 1)
			if strings.EqualFold(era[1], "bc") {
				year = 1 - year
			}
		}
		if !valid || month < time.January || month > time.December || day < 1 || day > DaysIn(year, month) {
			return 0, false, m.overflow()
		}
		m.rest = strings.TrimLeft(strings.TrimPrefix(strings.TrimPrefix(m.rest, "T"), "t"), spaces)
		return DayNumber(year, month, day), true, nil
	}
	return 0, false, nil
}

func fractionMicros(fraction string) int64 {
	value, _ := strconv.ParseFloat("0"+cmp.Or(fraction, "."), 64)
	return int64(math.RoundToEven(value * Second))
}

func (m *momentText) clock() (micros int64, found bool, err error) {
	parts := clockForm.FindStringSubmatch(m.rest)
	if parts == nil {
		return 0, false, nil
	}
	m.rest = strings.TrimLeft(m.rest[len(parts[0]):], spaces)
	hour := number(parts[1])
	minute := number(parts[2])
	second := number(parts[3])
	if half := strings.ToLower(parts[5]); half != "" {
		if hour > 12 {
			return 0, false, m.overflow()
		}
		hour %= 12
		if half == "pm" {
			hour += 12
		}
	}
	micros = hour*Hour + minute*Minute + second*Second + fractionMicros(parts[4])
	if minute > 59 || second > 60 || micros > Day {
		return 0, false, m.overflow()
	}
	return micros, true, nil
}

func (m *momentText) zone(session *time.Location) (*time.Location, error) {
	if m.rest == "" {
		return session, nil
	}
	if parts := offsetForm.FindStringSubmatch(m.rest); parts != nil {
		if number(parts[2]) > 15 || number(parts[3]) > 59 || number(parts[4]) > 59 {
			return nil, pgerror.New(pgerror.InvalidTimeZoneDisplacement,
				`time zone displacement out of range: "%s"`, m.whole)
		}
		return time.FixedZone("", int(offsetSeconds(parts[1], parts[2], parts[3], parts[4]))), nil
	}
	if zone, err := LoadZoneArgument(m.rest); err == nil && zoneName.MatchString(m.rest) {
		return zone, nil
	}
	return nil, m.unreadable()
}
