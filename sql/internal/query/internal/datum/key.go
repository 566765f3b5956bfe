package datum

import (
	"encoding/binary"
	"math"
	"math/big"
	"strings"
)

// AppendKey appends bytes that compare as the value does in Postgres, and that start no other value's key.
// The keys of jsonb and of opaque types but enums only tell equal from unequal. The type's collation must have
// passed Check.
func AppendKey(to []byte, t Type, value any) []byte {
	switch value := value.(type) {
	case bool:
		return AppendText(to, t, value, nil)
	case int64:
		return binary.BigEndian.AppendUint64(to, uint64(value)^1<<63)
	case float64:
		return binary.BigEndian.AppendUint64(to, floatKey(value))
	case Interval:
		return appendNumericKey(to, value.span().String())
	case []any:
		const end, present, null = 0, 1, 2
		for _, element := range value {
			if element == nil {
				to = append(to, null)
			} else {
				to = AppendKey(append(to, present), t.Element(), element)
			}
		}
		return append(to, end)
	case string:
		switch {
		case t.Is(Numeric):
			return appendNumericKey(to, value)
		case t.Is(JSONB):
			value = string(appendNormalJSON(nil, JSONValue(value), true))
		case t.Is(Char):
			value = strings.TrimRight(value, " ")
		}
		return appendTextKey(to, t, value)
	}
	return to
}

func appendTextKey(to []byte, t Type, text string) []byte {
	if t.Folding != nil {
		text = t.Folding.CaseMap().Lower(text)
	}
	switch {
	case t.Enum != nil:
		return t.Enum.appendKey(to, text)
	case t.Collation.IsNondeterministic():
		return t.Collation.opened().AppendKey(to, text)
	case t.Collation.UsesICU():
		// The bytes break ties.
		to = t.Collation.opened().AppendKey(to, text)
	}
	return appendBytesKey(to, text)
}

func appendBytesKey(to []byte, text string) []byte {
	return append(append(to, strings.ReplaceAll(text, "\x00", "\x00\x01")...), 0, 0)
}

// Key returns what AppendKey appends.
func Key(t Type, value any) string { return string(AppendKey(nil, t, value)) }

func floatKey(value float64) uint64 {
	switch {
	case math.IsNaN(value):
		return math.MaxUint64
	case value < 0:
		return ^math.Float64bits(value)
	}
	return math.Float64bits(value) | 1<<63
}

// appendNumericKey writes the sign, the number of whole digits, and the digits; all inverted if negative.
func appendNumericKey(to []byte, text string) []byte {
	const negativeInfinity, negative, positive, infinity, nan = 0, 1, 2, 3, 4
	switch text {
	case "-" + infinityText:
		return append(to, negativeInfinity)
	case infinityText:
		return append(to, infinity)
	case nanText:
		return append(to, nan)
	}
	text, isNegative := strings.CutPrefix(text, "-")
	whole, fraction, _ := strings.Cut(text, ".")
	start := len(to)
	to = append(to, positive, byte(len(whole)>>16), byte(len(whole)>>8), byte(len(whole)))
	to = append(append(append(to, whole...), strings.TrimRight(fraction, "0")...), 0)
	if isNegative {
		for i := start; i < len(to); i++ {
			to[i] = ^to[i]
		}
		to[start] = negative
	}
	return to
}

// span is the length by which intervals compare, in microseconds.
func (v Interval) span() *big.Int {
	span := big.NewInt(int64(v.Months)*DaysPerMonth + int64(v.Days))
	return span.Add(span.Mul(span, big.NewInt(Day)), big.NewInt(v.Micros))
}
