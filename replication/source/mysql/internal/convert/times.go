package convert

import (
	"time"

	"serac/internal/row"
)

const secondsPerDay = 24 * 60 * 60

// moment is a date, a time or both. MySQL admits zeros and days that the month lacks.
type moment struct {
	year, month, day, hour, minute, second, micros int
	negative                                       bool
}

// unpackDatetime reads MySQL's packed form, with the microseconds in the low 24 bits.
func unpackDatetime(packed int64) moment {
	m := unpackTime(packed & (1<<41 - 1))
	months := int(packed >> 46)
	m.year, m.month, m.day = months/13, months%13, int(packed>>41&31)
	return m
}

func unpackTime(packed int64) moment {
	size := int(max(packed, -packed))
	return moment{hour: size >> 36, minute: size >> 30 & 63, second: size >> 24 & 63, micros: size & (1<<24 - 1), negative: packed < 0}
}

func (m moment) appendDate(to []byte) []byte {
	return appendPadded(append(appendPadded(append(appendPadded(to, m.year, 4), '-'), m.month, 2), '-'), m.day, 2)
}

func (m moment) appendTime(to []byte, scale int) []byte {
	if m.negative {
		to = append(to, '-')
	}
	if m.hour >= 100 {
		to = appendPadded(to, m.hour/100, 1)
	}
	to = appendPadded(append(appendPadded(append(appendPadded(to, m.hour, 2), ':'), m.minute, 2), ':'), m.second, 2)
	if scale > 0 {
		to = appendPadded(append(to, '.'), m.micros, 6)[:len(to)+1+scale]
	}
	return to
}

func (m moment) appendDatetime(to []byte, scale int) []byte {
	return m.appendTime(append(m.appendDate(to), ' '), scale)
}

// appendTo appends a cell for a column of one of the four types.
func (m moment) appendTo(to row.Row, t *Type) (row.Row, error) {
	if t.Name == "time" {
		to, mark := to.Open()
		to = m.appendTime(to, t.Scale)
		to.Close(mark)
		return to, nil
	}
	at := time.Date(m.year, time.Month(m.month), m.day, m.hour, m.minute, m.second, 0, time.UTC)
	switch exists := m.month > 0 && m.day > 0 && (m.day <= 28 || at.Day() == m.day); {
	case !exists && t.Name == "date":
		return to.AppendNull(), Unrepresentable(m.appendDate(nil))
	case !exists:
		return to.AppendNull(), Unrepresentable(m.appendDatetime(nil, t.Scale))
	case t.Name == "date":
		return appendInt32(to, int32(at.Unix()/secondsPerDay)), nil
	default:
		return appendInt64(to, at.UnixMicro()+int64(m.micros)), nil
	}
}

// A stored fraction has a byte for every two digits.
var microsPerUnit = [4]int64{0, 10_000, 100, 1}

func fractionBytes(scale int) int { return (scale + 1) / 2 }

// readStored reads a DATETIME or a TIME into the packed form. It is one number, fraction included, with half its range added.
func readStored(from []byte, wholeBytes, scale int) (packed int64, rest []byte) {
	fraction := fractionBytes(scale)
	value := int64(bigEndian(from[:wholeBytes+fraction]) - 1<<(8*(wholeBytes+fraction)-1))
	size := max(value, -value)
	if packed = size>>(8*fraction)<<24 + size&(1<<(8*fraction)-1)*microsPerUnit[fraction]; value < 0 {
		packed = -packed
	}
	return packed, from[wholeBytes+fraction:]
}
