package convert

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"

	"serac/internal/row"
)

const errDecimalNaN = Unrepresentable("NaN in a decimal")

var powersOfTen = [...]uint64{1, 10, 100, 1000, 10000}

func numeric(modifier int32) Codec {
	// The modifier packs the precision and an 11-bit signed scale, after four bytes for a header.
	stored := row.NumericType(int(modifier-4)>>16, int((modifier-4)&0x7FF^1024)-1024)
	if modifier < 0 || stored.Kind != row.Decimal {
		return Codec{Type: row.Type{Kind: row.String}, Text: verbatim, Binary: binaryNumericAsText}
	}
	return Codec{Type: stored, Text: textDecimal(stored.Scale), Binary: binaryDecimal(stored.Scale)}
}

// magnitude is an unsigned 128-bit number. The column's precision keeps it from overflowing.
type magnitude struct{ high, low uint64 }

// push appends a group of up to four decimal digits.
func (m magnitude) push(digits int, group uint64) magnitude {
	carried, low := bits.Mul64(m.low, powersOfTen[digits])
	low, carry := bits.Add64(low, group, 0)
	return magnitude{m.high*powersOfTen[digits] + carried + carry, low}
}

// appendTo adds trailing zeros and the sign, and appends the result as an int128.
func (m magnitude) appendTo(to row.Row, zeros int, negative bool) row.Row {
	for ; zeros > 0; zeros -= 4 {
		m = m.push(min(zeros, 4), 0)
	}
	if negative {
		low, borrow := bits.Sub64(0, m.low, 0)
		m = magnitude{-m.high - borrow, low}
	}
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(to, m.high), m.low)
}

func textDecimal(scale int) Func {
	return func(to row.Row, value []byte) (row.Row, error) {
		if string(value) == "NaN" {
			return nil, errDecimalNaN
		}
		value, negative := bytes.CutPrefix(value, []byte("-"))
		var unscaled magnitude
		zeros := scale
		for i, c := range value {
			switch {
			case c == '.':
				zeros -= len(value) - i - 1
			case c < '0' || c > '9':
				return nil, errMalformed
			default:
				unscaled = unscaled.push(1, uint64(c-'0'))
			}
		}
		if zeros < 0 {
			return nil, errMalformed
		}
		return unscaled.appendTo(to, zeros, negative), nil
	}
}

const (
	signPositive         = 0x0000
	signNegative         = 0x4000
	signNaN              = 0xC000
	signInfinity         = 0xD000
	signNegativeInfinity = 0xF000
)

// wireNumeric is numeric's binary form: groups of four digits, the first of which counts 10000^weight.
type wireNumeric struct {
	weight, sign, displayScale int
	groups                     []byte
}

func readNumeric(value []byte) (wireNumeric, error) {
	if len(value) < 8 || len(value) != 8+2*int(binary.BigEndian.Uint16(value)) {
		return wireNumeric{}, errMalformed
	}
	return wireNumeric{
		weight: int(int16(binary.BigEndian.Uint16(value[2:]))), sign: int(binary.BigEndian.Uint16(value[4:])),
		displayScale: int(binary.BigEndian.Uint16(value[6:])), groups: value[8:],
	}, nil
}

func (n wireNumeric) group(i int) uint64 {
	if i < 0 || 2*i >= len(n.groups) {
		return 0
	}
	return uint64(binary.BigEndian.Uint16(n.groups[2*i:]))
}

func binaryDecimal(scale int) Func {
	return func(to row.Row, value []byte) (row.Row, error) {
		n, err := readNumeric(value)
		switch {
		case n.sign == signNaN:
			return nil, errDecimalNaN
		case err != nil || n.sign != signPositive && n.sign != signNegative || n.displayScale > scale:
			return nil, errMalformed
		}
		var unscaled magnitude
		// left counts the digits of the unscaled value that are still to come.
		left := 4*(n.weight+1) + scale
		for i := 0; 2*i < len(n.groups) && left > 0; i++ {
			digits := min(left, 4)
			unscaled = unscaled.push(digits, n.group(i)/powersOfTen[4-digits])
			left -= digits
		}
		return unscaled.appendTo(to, left, n.sign == signNegative), nil
	}
}

func binaryNumericAsText(to row.Row, value []byte) (row.Row, error) {
	n, err := readNumeric(value)
	if err != nil {
		return nil, err
	}
	switch n.sign {
	case signNaN:
		return append(to, "NaN"...), nil
	case signInfinity:
		return append(to, "Infinity"...), nil
	case signNegativeInfinity:
		return append(to, "-Infinity"...), nil
	case signNegative:
		to = append(to, '-')
	}
	if n.weight < 0 {
		to = append(to, '0')
	} else {
		to = strconv.AppendUint(to, n.group(0), 10)
	}
	for i := 1; i <= n.weight; i++ {
		to = appendGroup(to, n.group(i))
	}
	if n.displayScale == 0 {
		return to, nil
	}
	to = append(to, '.')
	end := len(to) + n.displayScale
	for i := n.weight + 1; len(to) < end; i++ {
		to = appendGroup(to, n.group(i))
	}
	return to[:end], nil
}

func appendGroup(to row.Row, group uint64) row.Row {
	return append(to, byte('0'+group/1000), byte('0'+group/100%10), byte('0'+group/10%10), byte('0'+group%10))
}
