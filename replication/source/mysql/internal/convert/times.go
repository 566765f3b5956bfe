package convert

import (
	"time"

	"serac/internal/row"
)

const (
	secondsPerDay = 24 * 60 * 60
	// maxTimeScale is the most digits that the fraction of a second has.
	maxTimeScale = 6

	// These are the sizes in the log, without the fraction.
	dateBytes      = 3
	timeBytes      = 3
	timestampBytes = 4
	datetimeBytes  = 5
)

// temporal is a date, a time or both. MySQL admits zeros, and days that the month lacks.
type temporal struct {
	year, month, day     int
	hour, minute, second int
	micros               int
	negative             bool
}

// unpackTime reads MySQL's packed form. From the low end, it has 24 bits of microseconds, 6 of seconds,
// 6 of minutes, and the hours.
func unpackTime(packed int64) temporal {
	magnitude := int(max(packed, -packed))
	return temporal{
		hour:     magnitude >> 36,
		minute:   magnitude >> 30 & 63,
		second:   magnitude >> 24 & 63,
		micros:   magnitude & (1<<24 - 1),
		negative: packed < 0,
	}
}

// unpackDatetime reads the packed form that has, above a time of 41 bits, 5 bits for the day, and 13 * year + month.
func unpackDatetime(packed int64) temporal {
	t := unpackTime(packed & (1<<41 - 1))
	months := int(packed >> 46)
	t.year = months / 13
	t.month = months % 13
	t.day = int(packed >> 41 & 31)
	return t
}

func (t *temporal) appendDate(to []byte) []byte {
	to = append(appendPadded(to, t.year, 4), '-')
	to = append(appendPadded(to, t.month, 2), '-')
	return appendPadded(to, t.day, 2)
}

func (t *temporal) appendTime(to []byte, scale int) []byte {
	if t.negative {
		to = append(to, '-')
	}
	hourDigits := 2
	if t.hour >= 100 {
		hourDigits = 3
	}
	to = append(appendPadded(to, t.hour, hourDigits), ':')
	to = append(appendPadded(to, t.minute, 2), ':')
	to = appendPadded(to, t.second, 2)
	if scale <= 0 {
		return to
	}
	to = appendPadded(append(to, '.'), t.micros, maxTimeScale)
	unwanted := max(maxTimeScale-scale, 0)
	return to[:len(to)-unwanted]
}

func (t *temporal) appendDatetime(to []byte, scale int) []byte {
	to = append(t.appendDate(to), ' ')
	return t.appendTime(to, scale)
}

// unixSeconds reports false for a date that does not exist.
func (t *temporal) unixSeconds() (int64, bool) {
	at := time.Date(t.year, time.Month(t.month), t.day, t.hour, t.minute, t.second, 0, time.UTC)
	exists := t.month > 0 && t.day > 0 && (t.day <= 28 || at.Day() == t.day)
	return at.Unix(), exists
}

// appendTimeCell appends text, since a TIME may be negative or longer than a day.
func (t *temporal) appendTimeCell(to row.Row, scale int) row.Row {
	to, mark := to.Open()
	to = t.appendTime(to, scale)
	to.Close(mark)
	return to
}

func (t *temporal) appendDateCell(to row.Row) (row.Row, error) {
	seconds, exists := t.unixSeconds()
	if !exists {
		return to.AppendNull(), Unrepresentable(t.appendDate(nil))
	}
	return appendInt32(to, int32(seconds/secondsPerDay)), nil
}

func (t *temporal) appendDatetimeCell(to row.Row, scale int) (row.Row, error) {
	seconds, exists := t.unixSeconds()
	if !exists {
		return to.AppendNull(), Unrepresentable(t.appendDatetime(nil, scale))
	}
	return appendInt64(to, seconds*1e6+int64(t.micros)), nil
}

// In the log, a fraction has a byte for every two digits. microsPerUnit is indexed by those bytes.
var microsPerUnit = [4]int64{0, 10_000, 100, 1}

func fractionBytes(scale int) int { return (scale + 1) / 2 }

// packLogged turns a DATETIME or a TIME of the log into the packed form.
// The log has one big-endian number, fraction included, with half its range added.
func packLogged(value []byte, wholeBytes int) int64 {
	fractionLength := len(value) - wholeBytes
	fractionBits := 8 * fractionLength
	signed := int64(bigEndian(value) - 1<<(8*len(value)-1))
	magnitude := max(signed, -signed)
	whole := magnitude >> fractionBits
	fraction := magnitude & (1<<fractionBits - 1)
	packed := whole<<24 + fraction*microsPerUnit[fractionLength]
	if signed < 0 {
		return -packed
	}
	return packed
}

// yearAppender reads the years since 1900, or 0 for the year 0.
func yearAppender(dropsCentury bool) appender {
	return func(to row.Row, value []byte) (row.Row, error) {
		year := int32(value[0])
		if year != 0 {
			year += 1900
		}
		if dropsCentury {
			year %= 100
		}
		return appendInt32(to, year), nil
	}
}

// appendLoggedDate reads, from the low end, 5 bits for the day, 4 for the month, and the year.
func appendLoggedDate(to row.Row, value []byte) (row.Row, error) {
	packed := int(littleEndian(value))
	t := temporal{year: packed >> 9, month: packed >> 5 & 15, day: packed & 31}
	return t.appendDateCell(to)
}

func loggedTimeAppender(scale int) appender {
	return func(to row.Row, value []byte) (row.Row, error) {
		t := unpackTime(packLogged(value, timeBytes))
		return t.appendTimeCell(to, scale), nil
	}
}

func loggedDatetimeAppender(scale int) appender {
	return func(to row.Row, value []byte) (row.Row, error) {
		t := unpackDatetime(packLogged(value, datetimeBytes))
		return t.appendDatetimeCell(to, scale)
	}
}

// loggedTimestampAppender reads the time since 1970, in which 0 stands for the zero date.
func loggedTimestampAppender(scale int) appender {
	return func(to row.Row, value []byte) (row.Row, error) {
		seconds := value[:timestampBytes]
		fraction := value[timestampBytes:]
		micros := int64(bigEndian(seconds))*1e6 + int64(bigEndian(fraction))*microsPerUnit[len(fraction)]
		if micros == 0 {
			return new(temporal).appendDatetimeCell(to, scale)
		}
		return appendInt64(to, micros), nil
	}
}
