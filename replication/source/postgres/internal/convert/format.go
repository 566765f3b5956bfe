package convert

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"

	"serac/internal/row"
)

// Format undoes Codec.Text: it appends text that Postgres reads as the value of a cell. For strings and decimals, and
// lists of them, that is exactly what Postgres prints.
func (c *Codec) Format(to, value []byte) []byte {
	if !c.of.List {
		return formatScalar(to, c.Type, value)
	}
	to = append(to, '{')
	var text []byte
	for rest := row.Row(value); len(rest) > 0; {
		if len(rest) < len(value) {
			to = append(to, c.of.Delimiter[0])
		}
		var element row.Cell
		element, rest = rest.Next()
		if element.IsNull() {
			to = append(to, "NULL"...)
			continue
		}
		text = formatScalar(text[:0], c.Type.Element(), element.Value())
		to = AppendElement(to, text, c.of.Delimiter[0])
	}
	return append(to, '}')
}

// AppendElement appends text as an element of an array, and quotes it where Postgres would.
func AppendElement(to, text []byte, delimiter byte) []byte {
	isPlain := len(text) > 0 && !bytes.EqualFold(text, []byte("NULL")) &&
		!bytes.ContainsAny(text, "{}\"\\ \t\n\r\v\f") && bytes.IndexByte(text, delimiter) < 0
	if isPlain {
		return append(to, text...)
	}
	to = append(to, '"')
	for _, b := range text {
		if b == '"' || b == '\\' {
			to = append(to, '\\')
		}
		to = append(to, b)
	}
	return append(to, '"')
}

func formatScalar(to []byte, t row.Type, value []byte) []byte {
	switch t.Kind {
	case row.Boolean:
		return strconv.AppendBool(to, value[0] != 0)
	case row.Int, row.Long:
		return strconv.AppendInt(to, signed(value), 10)
	case row.Float:
		return strconv.AppendFloat(to, float64(math.Float32frombits(binary.BigEndian.Uint32(value))), 'g', -1, 32)
	case row.Double:
		return strconv.AppendFloat(to, math.Float64frombits(binary.BigEndian.Uint64(value)), 'g', -1, 64)
	case row.Decimal:
		return formatDecimal(to, value, t.Scale)
	case row.Date:
		return formatMoment(to, time.Unix(signed(value)*secondsPerDay, 0), "-01-02")
	case row.Time:
		return time.UnixMicro(signed(value)).UTC().AppendFormat(to, "15:04:05.999999")
	case row.Timestamp, row.Timestamptz:
		return formatMoment(to, time.UnixMicro(signed(value)), "-01-02 15:04:05.999999")
	case row.UUID:
		return hex.AppendEncode(to, value)
	case row.Binary:
		return hex.AppendEncode(append(to, `\x`...), value)
	default:
		return append(to, value...)
	}
}

// signed reads an int32 or an int64.
func signed(value []byte) int64 {
	if len(value) == 4 {
		return int64(int32(binary.BigEndian.Uint32(value)))
	}
	return int64(binary.BigEndian.Uint64(value))
}

// formatMoment names no time zone, since the connection's is UTC.
func formatMoment(to []byte, moment time.Time, afterYear string) []byte {
	moment = moment.UTC()
	year := moment.Year()
	if year > 0 {
		return moment.AppendFormat(fmt.Appendf(to, "%04d", year), afterYear)
	}
	return append(moment.AppendFormat(fmt.Appendf(to, "%04d", 1-year), afterYear), " BC"...)
}

func formatDecimal(to, value []byte, scale int) []byte {
	high := signed(value[:8])
	low := signed(value[8:])
	var buffer [40]byte
	var digits []byte
	if high == low>>63 {
		digits = strconv.AppendInt(buffer[:0], low, 10)
	} else {
		unscaled := new(big.Int).Lsh(big.NewInt(high), 64)
		digits = unscaled.Add(unscaled, new(big.Int).SetBytes(value[8:])).Append(nil, 10)
	}
	if high < 0 {
		to = append(to, '-')
		digits = digits[1:]
	}
	whole := max(len(digits)-scale, 0)
	if whole == 0 {
		to = append(to, '0')
	}
	to = append(to, digits[:whole]...)
	if scale == 0 {
		return to
	}
	to = append(to, '.')
	for range scale - len(digits) {
		to = append(to, '0')
	}
	return append(to, digits[whole:]...)
}

// AppendBinary undoes Codec.Binary for a value of a fixed width, but for a decimal, or for a bytea. An integer keeps
// the width of its cell.
func AppendBinary(to []byte, kind row.Kind, value []byte) []byte {
	switch kind {
	case row.Date:
		return binary.BigEndian.AppendUint32(to, uint32(signed(value)-epochDays))
	case row.Timestamp, row.Timestamptz:
		return binary.BigEndian.AppendUint64(to, uint64(signed(value)-epochMicros))
	default:
		return append(to, value...)
	}
}

// FromUTF8 undoes ToUTF8 for text. It fails if no text in the encoding is converted to this one.
func (c *Codec) FromUTF8(into *Encoding, text []byte) (_ []byte, ok bool) {
	if into == nil || into.IsPlain(text) {
		return text, true
	}
	encoded, ok := into.Encode(string(text))
	back, _ := into.appendUTF8(nil, []byte(encoded), c.of.Enum)
	return []byte(encoded), ok && bytes.Equal(back, text)
}
