package convert

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"serac/internal/row"
)

func integerReader(width int, unsigned bool, kind row.Kind) Reader {
	shift := 64 - 8*width
	return func(to row.Row, from []byte) (row.Row, []byte, error) {
		value := int64(littleEndian(from[:width]))
		if !unsigned {
			value = value << shift >> shift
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

func appendInt128(to row.Row, high, low uint64) row.Row {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(append(to, 16, 0, 0, 0), high), low)
}

// appendDecimal takes a number with all the digits of its scale, and any leading zeros.
func appendDecimal(to row.Row, text []byte, kind row.Kind) row.Row {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	if kind == row.String {
		to, mark := to.Open()
		to = appendPlainDecimal(to, digits, negative)
		to.Close(mark)
		return to
	}
	var high, low, carry uint64
	for _, digit := range digits {
		if digit != '.' {
			carry, low = bits.Mul64(low, 10)
			high = high*10 + carry
			low, carry = bits.Add64(low, uint64(digit-'0'), 0)
			high += carry
		}
	}
	if negative {
		low, carry = bits.Sub64(0, low, 0)
		high = -high - carry
	}
	return appendInt128(to, high, low)
}

func appendPlainDecimal(to, digits []byte, negative bool) []byte {
	if negative && len(bytes.Trim(digits, "0.")) > 0 {
		to = append(to, '-')
	}
	if digits = bytes.TrimLeft(digits, "0"); len(digits) == 0 || digits[0] == '.' {
		to = append(to, '0')
	}
	return append(to, digits...)
}

// A stored decimal has groups of nine digits, outwards from the point, each in as few bytes as will hold it.
const groupDigits = 9

var groupBytes = [groupDigits + 1]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}

func decimalBytes(precision, scale int) int {
	whole := precision - scale
	return 4*(whole/groupDigits+scale/groupDigits) + groupBytes[whole%groupDigits] + groupBytes[scale%groupDigits]
}

// wordDigits fit into 64 bits.
const wordDigits = 18

// shortDecimalReader reads what unpackDecimal does, without going through text.
func shortDecimalReader(precision, scale int) Reader {
	type group struct {
		bytes int
		limit int64
	}
	var groups []group
	for left := precision; left > 0; {
		digits := nextGroup(left, scale)
		groups, left = append(groups, group{groupBytes[digits], int64(math.Pow10(digits))}), left-digits
	}
	return func(to row.Row, from []byte) (row.Row, []byte, error) {
		var value int64
		invert, sign := from[0]>>7-1, byte(0x80)
		for _, g := range groups {
			var part int64
			for _, b := range from[:g.bytes] {
				part, sign = part<<8|int64(b^invert^sign), 0
			}
			value, from = value*g.limit+part, from[g.bytes:]
		}
		if invert != 0 {
			value = -value
		}
		return appendInt128(to, uint64(value>>63), uint64(value)), from, nil
	}
}

// nextGroup returns how many of the digits that are left come together.
func nextGroup(left, scale int) int {
	if left > scale {
		return (left-scale-1)%groupDigits + 1
	}
	return min(left, groupDigits)
}

// unpackDecimal appends the text of a stored decimal. Its first bit is set unless it is negative, which inverts all others too.
func unpackDecimal(text, from []byte, precision, scale int) []byte {
	invert, sign := byte(0), byte(0x80)
	if from[0]&sign == 0 {
		invert, text = 0xff, append(text, '-')
	}
	for left := precision; left > 0; {
		digits := nextGroup(left, scale)
		if left == scale {
			text = append(text, '.')
		}
		var group int
		for _, b := range from[:groupBytes[digits]] {
			group, sign = group<<8|int(b^invert^sign), 0
		}
		text, from, left = appendPadded(text, group, digits), from[groupBytes[digits]:], left-digits
	}
	return text
}

// appendPadded writes the last digits of a number.
func appendPadded(to []byte, number, digits int) []byte {
	to = append(to, "000000000"[:digits]...)
	for i := len(to) - 1; i >= len(to)-digits; i-- {
		to[i], number = byte('0'+number%10), number/10
	}
	return to
}
