package convert

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"

	"serac/internal/row"
)

// printer appends the text that Type.exactText gives for a cell's value. It gives different values different texts,
// even those that the column cannot hold.
type printer func(to, value []byte) []byte

// printer returns nil for a type that is stored as text or bytes.
func (t Type) printer() printer {
	switch stored := t.Stored(); stored.Kind {
	case row.Int, row.Long:
		return func(to, value []byte) []byte { return strconv.AppendInt(to, signed(value), 10) }
	case row.Decimal:
		return func(to, value []byte) []byte { return appendUnscaled(to, value, stored.Scale) }
	case row.Float, row.Double:
		return func(to, value []byte) []byte { return appendScaled(to, floating(value)) }
	case row.Date:
		return func(to, value []byte) []byte {
			return time.Unix(signed(value)*secondsPerDay, 0).UTC().AppendFormat(to, time.DateOnly)
		}
	case row.Timestamp, row.Timestamptz:
		return func(to, value []byte) []byte { return appendMicros(to, signed(value), t.Scale) }
	default:
		return nil
	}
}

// signed reads a number of 4 or 8 bytes.
func signed(value []byte) int64 {
	if len(value) == 4 {
		return int64(int32(binary.BigEndian.Uint32(value)))
	}
	return int64(binary.BigEndian.Uint64(value))
}

func floating(value []byte) float64 {
	if len(value) == 4 {
		return float64(math.Float32frombits(binary.BigEndian.Uint32(value)))
	}
	return math.Float64frombits(binary.BigEndian.Uint64(value))
}

// The server's own text of a DOUBLE is cut off at some length. So that of exactText is a whole number and a power of
// two, as in 3p-1. Any power will do that leaves the number whole and within 63 bits. It changes at values that nobody
// stores, where two logarithms may round differently.
const (
	powerOffset = -53.7
	leastPower  = -1074
)

func scaledSQL(quoted string) string {
	power := fmt.Sprintf("CAST(GREATEST(FLOOR(LOG2(ABS(%s))%ve0),%d) AS SIGNED)", quoted, powerOffset, leastPower)
	const scaled = "IF(%s=0e0,IF(ATAN2(%[1]s,-1)<0,'-0p0','0p0'),CONCAT(CAST(%[1]s/POW(2,%s) AS SIGNED),'p',%[2]s))"
	return fmt.Sprintf(scaled, quoted, power)
}

func appendScaled(to []byte, number float64) []byte {
	// The server has no NaN and no infinity.
	if number == 0 || math.IsNaN(number) || math.IsInf(number, 0) {
		return append(strconv.AppendFloat(to, number, 'f', 0, 64), "p0"...)
	}
	power := max(int(math.Floor(math.Log2(math.Abs(number))+powerOffset)), leastPower)
	to = strconv.AppendInt(to, int64(math.Ldexp(number, -power)), 10)
	return strconv.AppendInt(append(to, 'p'), int64(power), 10)
}

func parseScaled(text []byte) (number float64, valid bool) {
	var whole int64
	var power int
	_, err := fmt.Sscanf(string(text), "%dp%d", &whole, &power)
	number = math.Ldexp(float64(whole), power)
	return number, err == nil && !math.IsInf(number, 0)
}

// appendUnscaled prints an int128 with so many digits after the point.
func appendUnscaled(to, value []byte, scale int) []byte {
	var buffer [40]byte
	var text []byte
	high := signed(value[:8])
	low := signed(value[8:])
	if high == low>>63 {
		text = strconv.AppendInt(buffer[:0], low, 10)
	} else {
		wide := new(big.Int).Lsh(big.NewInt(high), 64)
		text = wide.Add(wide, new(big.Int).SetUint64(uint64(low))).Append(nil, 10)
	}
	digits, negative := cutMinus(text)
	if negative {
		to = append(to, '-')
	}
	whole := max(len(digits)-scale, 0)
	if whole == 0 {
		to = append(to, '0')
	}
	to = append(to, digits[:whole]...)
	if scale > 0 {
		to = append(to, '.')
	}
	for range scale - len(digits) {
		to = append(to, '0')
	}
	return append(to, digits[whole:]...)
}

// appendMicros prints more digits than the scale where the time has them.
func appendMicros(to []byte, micros int64, scale int) []byte {
	at := time.UnixMicro(micros).UTC()
	if int64(at.Nanosecond())%groupLimit[groupDigits-scale] != 0 {
		scale = maxTimeScale
	}
	clock := temporal{micros: at.Nanosecond() / 1000}
	clock.hour, clock.minute, clock.second = at.Clock()
	return clock.appendTime(append(at.AppendFormat(to, time.DateOnly), ' '), scale)
}
