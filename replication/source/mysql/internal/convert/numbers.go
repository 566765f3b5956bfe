package convert

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"

	"serac/internal/row"
)

func integerReader(width int, unsigned bool, kind row.Kind) Reader {
	unusedBits := 64 - 8*width
	return func(to row.Row, from []byte) (row.Row, []byte, error) {
		if len(from) < width {
			return to, nil, ErrShort
		}
		value := int64(littleEndian(from[:width]))
		if !unsigned {
			value = value << unusedBits >> unusedBits // extends the sign
		}
		switch kind {
		case row.Int:
			to = appendInt32(to, int32(value))
		case row.Long:
			to = appendInt64(to, value)
		default:
			to = appendInt128(to, 0, uint64(value))
		}
		return to, from[width:], nil
	}
}

func readFloat(to row.Row, from []byte) (row.Row, []byte, error) {
	if len(from) < 4 {
		return to, nil, ErrShort
	}
	return appendInt32(to, int32(binary.LittleEndian.Uint32(from))), from[4:], nil
}

func readDouble(to row.Row, from []byte) (row.Row, []byte, error) {
	if len(from) < 8 {
		return to, nil, ErrShort
	}
	return appendInt64(to, int64(binary.LittleEndian.Uint64(from))), from[8:], nil
}

var errDecimal = errors.New("a decimal has an invalid digit")

// appendDecimal appends the cell for a decimal that is given as text. The text must have all the digits of its scale,
// and may have leading zeros.
func appendDecimal(to row.Row, text []byte, kind row.Kind) (row.Row, error) {
	if kind == row.String {
		to, mark := to.Open()
		to = appendTrimmedDecimal(to, text)
		to.Close(mark)
		return to, nil
	}
	digits, negative := cutMinus(text)
	var high, low, carry uint64
	for _, digit := range digits {
		if digit == '.' {
			continue
		}
		if digit < '0' || digit > '9' {
			return to, errDecimal
		}
		carry, low = bits.Mul64(low, 10)
		high = high*10 + carry
		low, carry = bits.Add64(low, uint64(digit-'0'), 0)
		high += carry
	}
	if negative {
		low, carry = bits.Sub64(0, low, 0)
		high = -high - carry
	}
	return appendInt128(to, high, low), nil
}

func cutMinus(text []byte) (digits []byte, negative bool) {
	if len(text) > 0 && text[0] == '-' {
		return text[1:], true
	}
	return text, false
}

// appendTrimmedDecimal drops needless zeros at the front, and the sign of a zero.
func appendTrimmedDecimal(to, text []byte) []byte {
	digits, negative := cutMinus(text)
	if negative && len(bytes.Trim(digits, "0.")) > 0 {
		to = append(to, '-')
	}
	digits = bytes.TrimLeft(digits, "0")
	if len(digits) == 0 || digits[0] == '.' {
		to = append(to, '0')
	}
	return append(to, digits...)
}

// A binary decimal, as the log and JSON have it, is a run of groups of nine digits, counted outwards from the point.
// Each group is a big-endian number in as few bytes as its digits need. The very first bit is flipped,
// and a negative number has all its bits inverted.
const (
	groupDigits    = 9
	decimalSignBit = 0x80
	// int64Digits always fit into an int64.
	int64Digits = 18
)

// These are indexed by a group's digits.
var (
	groupBytes = [groupDigits + 1]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}
	groupLimit = [groupDigits + 1]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}
)

func isDecimal(precision, scale int) bool { return precision > 0 && scale <= precision }

func decimalBytes(precision, scale int) int {
	whole := precision - scale
	fullGroups := whole/groupDigits + scale/groupDigits
	return fullGroups*groupBytes[groupDigits] + groupBytes[whole%groupDigits] + groupBytes[scale%groupDigits]
}

// nextGroup returns how many of the digits that are left come together.
func nextGroup(left, scale int) int {
	if left > scale {
		return (left-scale-1)%groupDigits + 1
	}
	return min(left, groupDigits)
}

// decimalSign returns whether a binary decimal is negative, and what to flip in each of its bytes for that.
func decimalSign(value []byte) (negative bool, mask byte) {
	if value[0]&decimalSignBit == 0 {
		return true, 0xff
	}
	return false, 0
}

// readGroup reads the group between two offsets of a binary decimal.
func readGroup(value []byte, start, end int, mask byte) int64 {
	var group int64
	for i, b := range value[start:end] {
		if start+i == 0 {
			b ^= decimalSignBit
		}
		group = group<<8 | int64(b^mask)
	}
	return group
}

func binaryDecimalReader(precision, scale int, kind row.Kind) Reader {
	if precision <= int64Digits && kind != row.String {
		return shortDecimalReader(precision, scale)
	}
	text := make([]byte, 0, len("-.")+precision)
	return framing{fixed: decimalBytes(precision, scale)}.reader(func(to row.Row, value []byte) (row.Row, error) {
		text, err := printDecimal(text, value, precision, scale)
		if err != nil {
			return to, err
		}
		return appendDecimal(to, text, kind)
	})
}

// shortDecimalReader returns a Reader for decimals whose digits fit an int64. Most do, and need no detour through text.
func shortDecimalReader(precision, scale int) Reader {
	type span struct {
		start, end int
		limit      int64
	}
	var spans []span
	size := 0
	for left := precision; left > 0; {
		digits := nextGroup(left, scale)
		spans = append(spans, span{start: size, end: size + groupBytes[digits], limit: groupLimit[digits]})
		size += groupBytes[digits]
		left -= digits
	}
	return func(to row.Row, from []byte) (row.Row, []byte, error) {
		if len(from) < size {
			return to, nil, ErrShort
		}
		negative, mask := decimalSign(from)
		var unscaled int64
		for _, s := range spans {
			group := readGroup(from, s.start, s.end, mask)
			if group >= s.limit {
				return to, nil, errDecimal
			}
			unscaled = unscaled*s.limit + group
		}
		if negative {
			unscaled = -unscaled
		}
		return appendInt128(to, uint64(unscaled>>63), uint64(unscaled)), from[size:], nil
	}
}

// printDecimal appends the text of a binary decimal, with all its digits. The value must have its decimalBytes.
func printDecimal(text, value []byte, precision, scale int) ([]byte, error) {
	negative, mask := decimalSign(value)
	if negative {
		text = append(text, '-')
	}
	start := 0
	for left := precision; left > 0; {
		if left == scale {
			text = append(text, '.')
		}
		digits := nextGroup(left, scale)
		end := start + groupBytes[digits]
		group := readGroup(value, start, end, mask)
		if group >= groupLimit[digits] {
			return nil, errDecimal
		}
		text = appendPadded(text, int(group), digits)
		start = end
		left -= digits
	}
	return text, nil
}

// appendPadded writes the last digits of a number, at most nine.
func appendPadded(to []byte, number, digits int) []byte {
	start := len(to)
	to = append(to, "000000000"[:digits]...)
	left := uint(number)
	for i := len(to) - 1; i >= start; i-- {
		to[i] = byte('0' + left%10)
		left /= 10
	}
	return to
}
