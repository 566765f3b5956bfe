package datum

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"serac/internal/pgerror"
)

// AppendText appends the text form of a value that is not NULL.
func AppendText(to []byte, t Type, value any, zone *time.Location) []byte {
	switch value := value.(type) {
	case bool:
		if value {
			return append(to, 't')
		}
		return append(to, 'f')
	case int64:
		if t.Category() == Moment {
			return appendMoment(to, t, value, zone, false)
		}
		return strconv.AppendInt(to, value, 10)
	case float64:
		return appendFloat(to, value, t.Is(Float4))
	case string:
		if t.Is(Bytea) {
			return hex.AppendEncode(append(to, `\x`...), []byte(value))
		}
		if zone != nil && zone != time.UTC && slices.Contains(zonedRanges, t.OID) {
			return append(to, rangesInZone(value, zone)...)
		}
		return append(to, value...)
	case Interval:
		return value.appendText(to)
	case []any:
		if t.Bounds == Vector {
			return append(to, bytes.ReplaceAll(bytes.Trim(appendArray(nil, t.Element(), value, ",", zone), "{}"),
				[]byte(","), []byte(" "))...)
		}
		if t.Bounds == FromZero && len(value) > 0 {
			to = fmt.Appendf(to, "[0:%d]=", len(value)-1)
		}
		return appendArray(to, t.Element(), value, ",", zone)
	}
	return to
}

// zonedRanges are the opaque types whose stored text has timestamps in UTC.
var zonedRanges = []uint32{
	pgtype.TstzrangeOID, pgtype.TstzrangeArrayOID, pgtype.TstzmultirangeOID, pgtype.TstzmultirangeArrayOID,
}

var utcTimestamp = regexp.MustCompile(`\d{4,}-\d\d-\d\d [\d:.]+\+00( BC)?`)

func rangesInZone(text string, zone *time.Location) string {
	return utcTimestamp.ReplaceAllStringFunc(text, func(stored string) string {
		moment, err := parseMoment(Timestamptz, stored, Clock{Zone: time.UTC})
		if err != nil {
			return stored // it is out of Serac's range, and still the same moment
		}
		return Format(Timestamptz, moment, zone)
	})
}

// Format returns the text form of a value that is not NULL.
func Format(t Type, value any, zone *time.Location) string {
	return string(AppendText(nil, t, value, zone))
}

func appendFloat(to []byte, value float64, single bool) []byte {
	bits := 64
	plainDigits := 15
	if single {
		bits = 32
		plainDigits = 6
	}
	switch {
	case math.IsInf(value, 1):
		return append(to, infinityText...)
	case math.IsInf(value, -1):
		return append(to, "-"+infinityText...)
	case math.IsNaN(value):
		return append(to, nanText...)
	}
	scientific := strconv.AppendFloat(to, value, 'e', -1, bits)
	exponent, _ := strconv.Atoi(string(scientific[bytes.LastIndexByte(scientific, 'e')+1:]))
	if exponent < -4 || exponent >= plainDigits {
		return scientific
	}
	return strconv.AppendFloat(to, value, 'f', -1, bits)
}

// appendPadded appends a number that is not negative, with zeros in front up to the width.
func appendPadded(to []byte, number int64, width int) []byte {
	for limit := int64(10); width > 1; width, limit = width-1, limit*10 {
		if number < limit {
			to = append(to, '0')
		}
	}
	return strconv.AppendInt(to, number, 10)
}

func appendClock(to []byte, micros uint64) []byte {
	to = append(appendPadded(to, int64(micros/Hour), 2), ':')
	to = append(appendPadded(to, int64(micros/Minute%60), 2), ':')
	to = appendPadded(to, int64(micros/Second%60), 2)
	if micros%Second == 0 {
		return to
	}
	return bytes.TrimRight(appendPadded(append(to, '.'), int64(micros%Second), 6), "0")
}

// appendMoment writes DateStyle=ISO, or the stricter form that JSON has.
func appendMoment(to []byte, t Type, value int64, zone *time.Location, strict bool) []byte {
	if sign := InfiniteSign(t, value); sign != 0 {
		return appendInfinity(to, sign)
	}
	var offset int64
	days := value
	switch t.OID {
	case Time.OID:
		return appendClock(to, uint64(value))
	case Timestamptz.OID:
		offset = OffsetAt(zone, value)
		value += offset * Second
		fallthrough
	case Timestamp.OID:
		days = FloorDiv(value, Day)
	}
	year, month, day := Civil(days).Date()
	to = append(appendPadded(to, int64(max(year, 1-year)), 4), '-')
	to = appendPadded(append(appendPadded(to, int64(month), 2), '-'), int64(day), 2)
	if t.OID != Date.OID {
		separator := byte(' ')
		if strict {
			separator = 'T'
		}
		to = appendClock(append(to, separator), uint64(value-days*Day))
	}
	if t.OID == Timestamptz.OID {
		to = AppendOffset(to, offset, strict)
	}
	if year < 1 {
		return append(to, " BC"...)
	}
	return to
}

// AppendOffset writes seconds east of UTC as +05:30, or as +05 unless minutes are demanded.
func AppendOffset(to []byte, offset int64, withMinutes bool) []byte {
	sign := byte('+')
	if offset < 0 {
		sign = '-'
		offset = -offset
	}
	to = appendPadded(append(to, sign), offset/3600, 2)
	if withMinutes || offset%3600 != 0 {
		to = appendPadded(append(to, ':'), offset/60%60, 2)
	}
	if offset%60 != 0 {
		to = appendPadded(append(to, ':'), offset%60, 2)
	}
	return to
}

// Size estimates the bytes that a value takes.
func Size(value any) int {
	size := 16
	switch value := value.(type) {
	case string:
		size += len(value)
	case []any:
		for _, element := range value {
			size += Size(element)
		}
	}
	return size
}

// maxValueBytes bounds a value that a function makes out of much smaller ones.
const maxValueBytes = 64 << 20

// CheckLength refuses to make a value of that many bytes.
func CheckLength(bytes int64) error {
	if bytes > maxValueBytes {
		return pgerror.New(pgerror.ProgramLimitExceeded, "a computed value may take at most %d MB", maxValueBytes>>20)
	}
	return nil
}
