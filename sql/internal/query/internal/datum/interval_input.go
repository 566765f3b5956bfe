package datum

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"serac/internal/pgerror"
)

// units has the canonical name of every spelling of a unit of time.
var units = func() map[string]string {
	names := map[string]string{}
	for _, spellings := range []string{
		"microsecond microseconds us usec usecs usecond useconds",
		"millisecond milliseconds ms msec msecs msecond mseconds",
		"second seconds s sec secs", "minute minutes m min mins", "hour hours h hr hrs", "day days d", "week weeks w",
		"month months mon mons", "quarter qtr", "year years y yr yrs", "decade decades dec decs",
		"century centuries c cent", "millennium millennia millenniums mil mils",
	} {
		words := strings.Fields(spellings)
		for _, word := range words {
			names[word] = words[0]
		}
	}
	return names
}()

// UnitLengths has the length of each unit, by its canonical name.
var UnitLengths = map[string]Interval{
	"microsecond": {Micros: 1}, "millisecond": {Micros: 1000}, "second": {Micros: Second}, "minute": {Micros: Minute},
	"hour": {Micros: Hour}, "day": {Days: 1}, "week": {Days: 7}, "month": {Months: 1}, "quarter": {Months: 3},
	"year": {Months: 12}, "decade": {Months: 120}, "century": {Months: 1200}, "millennium": {Months: 12000},
}

// Unit returns the canonical name of a unit, or else the word in lower case.
func Unit(word string) string {
	word = strings.ToLower(word)
	if name, found := units[word]; found {
		return name
	}
	return word
}

var (
	intervalClock    = regexp.MustCompile(`^([-+]?) *(\d+):(\d\d?)(?::(\d\d?)(\.\d*)?)?(?:\s+|$)`)
	intervalYears    = regexp.MustCompile(`^([-+]?)(\d+)-(\d\d?)(?:\s+|$)`)
	intervalQuantity = regexp.MustCompile(`^([-+]?) *(\d+\.?\d*|\.\d+)\s*([a-z]*)[\s,]*`)
	isoInterval      = regexp.MustCompile(
		strings.ReplaceAll(`^P(?:#Y)?(?:#M)?(?:#W)?(?:#D)?(?:T(?:#H)?(?:#M)?(?:#S)?)?$`, "#", `(-?\d+\.?\d*)`))
)

// intervalSum adds up the parts of an interval's text.
type intervalSum struct {
	total Interval
	seen  map[Interval]bool
	// repeated and overflowed are kept for the end.
	repeated, overflowed bool
}

func (s *intervalSum) add(sign, quantity string, unit Interval) {
	s.repeated, s.seen[unit] = s.repeated || s.seen[unit], true
	digits, decimals, _ := strings.Cut(quantity, ".")
	whole, err := strconv.ParseInt(sign+"0"+digits, 10, 64)
	fraction, _ := strconv.ParseFloat(sign+"0."+decimals, 64)
	length := int64(unit.Months) + int64(unit.Days) + unit.Micros
	if err != nil || whole*length/length != whole {
		s.overflowed = true
		return
	}
	months := whole * int64(unit.Months)
	days := whole * int64(unit.Days)
	fraction *= float64(length)
	switch {
	case unit.Months > 1:
		months, fraction = months+int64(math.RoundToEven(fraction)), 0
	case unit.Months == 1:
		fraction *= DaysPerMonth
		fallthrough
	case unit.Days > 0:
		days, fraction = days+int64(fraction), (fraction-math.Trunc(fraction))*Day
	}
	// A half goes towards zero.
	micros := int64(math.Copysign(math.Ceil(math.Abs(fraction)-0.5), fraction))
	micros, fits := AddExact(whole*unit.Micros, micros)
	part, err := NewInterval(months, days, micros)
	if err != nil || !fits {
		s.overflowed = true
		return
	}
	s.total, err = s.total.Add(part)
	s.overflowed = s.overflowed || err != nil
}

// addWords reads the forms "1 day 2 hours", "1-2" and "03:04:05", and returns what it cannot read.
func (s *intervalSum) addWords(rest string, modifier int32) string {
	for rest != "" {
		if parts := intervalClock.FindStringSubmatch(rest); parts != nil {
			if parts[4] == "" && modifier&^0xFFFF == minuteField|secondField {
				parts[2], parts[3], parts[4] = "0", parts[2], parts[3]
			}
			s.overflowed = s.overflowed || number(parts[3]) > 59 || number(parts[4]) > 60
			s.add(parts[1], parts[2], Interval{Micros: Hour})
			s.add(parts[1], parts[3], Interval{Micros: Minute})
			s.add(parts[1], parts[4]+parts[5], Interval{Micros: Second})
			rest = rest[len(parts[0]):]
		} else if parts := intervalYears.FindStringSubmatch(rest); parts != nil {
			s.overflowed = s.overflowed || number(parts[3]) > 11
			s.add(parts[1], parts[2], Interval{Months: 12})
			s.add(parts[1], parts[3], Interval{Months: 1})
			rest = rest[len(parts[0]):]
		} else if parts := intervalQuantity.FindStringSubmatch(rest); parts != nil {
			unit, found := UnitLengths[Unit(parts[3])]
			after := rest[len(parts[0]):]
			switch {
			case found && Unit(parts[3]) != "quarter":
			case parts[3] == "" && after == "":
				unit = lastField(modifier)
			case parts[3] == "" && intervalClock.MatchString(after):
				unit = Interval{Days: 1}
			default:
				return rest
			}
			s.add(parts[1], parts[2], unit)
			rest = after
		} else {
			break
		}
	}
	return rest
}

func parseInterval(text string, modifier int32) (any, error) {
	sum := intervalSum{seen: map[Interval]bool{}}
	words := strings.ToLower(strings.Trim(text, spaces))
	switch words {
	case "infinity", "+infinity":
		return positiveInfinity, nil
	case "-infinity":
		return negativeInfinity, nil
	}
	words, ago := strings.CutSuffix(strings.TrimLeft(words, "@ "), " ago")
	if parts := isoInterval.FindStringSubmatch(text); parts != nil {
		for i, unit := range []string{"year", "month", "week", "day", "hour", "minute", "second"} {
			if quantity := strings.TrimPrefix(parts[i+1], "-"); quantity != "" {
				sum.add(strings.TrimSuffix(parts[i+1], quantity), quantity, UnitLengths[unit])
			}
		}
	} else if rest := sum.addWords(words, modifier); strings.ContainsAny(rest, ":-") {
		return nil, pgerror.Unsupported(`the form of "%s" for type interval`, text).
			WithHint("Write it as in 1 day 02:03:04.")
	} else if rest != "" {
		return nil, invalidText(Duration, text)
	}
	switch {
	case len(sum.seen) == 0 || sum.repeated:
		return nil, invalidText(Duration, text)
	case sum.overflowed:
		return nil, pgerror.New(pgerror.IntervalFieldOverflow, `interval field value out of range: "%s"`, text)
	case ago:
		return sum.total.Negate()
	}
	return sum.total, nil
}
