package convert

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"

	"serac/internal/row"
)

func verbatim(to row.Row, value []byte) (row.Row, error) { return append(to, value...), nil }

func fixed(width int) Func {
	return func(to row.Row, value []byte) (row.Row, error) {
		if len(value) != width {
			return nil, errMalformed
		}
		return append(to, value...), nil
	}
}

func textBool(to row.Row, value []byte) (row.Row, error) {
	switch string(value) {
	case "t":
		return append(to, 1), nil
	case "f":
		return append(to, 0), nil
	default:
		return nil, errMalformed
	}
}

func textInt(to row.Row, value []byte) (row.Row, error) {
	number, err := strconv.ParseInt(string(value), 10, 32)
	if err != nil {
		return nil, malformed(err)
	}
	return binary.BigEndian.AppendUint32(to, uint32(number)), nil
}

func textLong(to row.Row, value []byte) (row.Row, error) {
	number, err := strconv.ParseInt(string(value), 10, 64)
	if err != nil {
		return nil, malformed(err)
	}
	return binary.BigEndian.AppendUint64(to, uint64(number)), nil
}

func binarySmallint(to row.Row, value []byte) (row.Row, error) {
	if len(value) != 2 {
		return nil, errMalformed
	}
	return binary.BigEndian.AppendUint32(to, uint32(int16(binary.BigEndian.Uint16(value)))), nil
}

func binaryOID(to row.Row, value []byte) (row.Row, error) {
	if len(value) != 4 {
		return nil, errMalformed
	}
	return append(append(to, 0, 0, 0, 0), value...), nil
}

// Text does not keep a NaN's bits, so every NaN gets the same ones.
const (
	floatNaN  = 0x7FC00000
	doubleNaN = 0x7FF8000000000000
)

func appendFloat(to row.Row, number float32) row.Row {
	if math.IsNaN(float64(number)) {
		return binary.BigEndian.AppendUint32(to, floatNaN)
	}
	return binary.BigEndian.AppendUint32(to, math.Float32bits(number))
}

func appendDouble(to row.Row, number float64) row.Row {
	if math.IsNaN(number) {
		return binary.BigEndian.AppendUint64(to, doubleNaN)
	}
	return binary.BigEndian.AppendUint64(to, math.Float64bits(number))
}

func textFloat(to row.Row, value []byte) (row.Row, error) {
	number, err := strconv.ParseFloat(string(value), 32)
	if err != nil {
		return nil, malformed(err)
	}
	return appendFloat(to, float32(number)), nil
}

func textDouble(to row.Row, value []byte) (row.Row, error) {
	number, err := strconv.ParseFloat(string(value), 64)
	if err != nil {
		return nil, malformed(err)
	}
	return appendDouble(to, number), nil
}

func binaryFloat(to row.Row, value []byte) (row.Row, error) {
	if len(value) != 4 {
		return nil, errMalformed
	}
	return appendFloat(to, math.Float32frombits(binary.BigEndian.Uint32(value))), nil
}

func binaryDouble(to row.Row, value []byte) (row.Row, error) {
	if len(value) != 8 {
		return nil, errMalformed
	}
	return appendDouble(to, math.Float64frombits(binary.BigEndian.Uint64(value))), nil
}

func textUUID(to row.Row, value []byte) (row.Row, error) {
	start := len(to)
	for group := range bytes.SplitSeq(value, []byte("-")) {
		var err error
		if to, err = hex.AppendDecode(to, group); err != nil {
			return nil, malformed(err)
		}
	}
	if len(to)-start != 16 {
		return nil, errMalformed
	}
	return to, nil
}

func textBytea(to row.Row, value []byte) (row.Row, error) {
	digits, isHex := bytes.CutPrefix(value, []byte(`\x`))
	if !isHex {
		return nil, errMalformed
	}
	to, err := hex.AppendDecode(to, digits)
	if err != nil {
		return nil, malformed(err)
	}
	return to, nil
}

func binaryJSONB(to row.Row, value []byte) (row.Row, error) {
	const version = 1
	if len(value) == 0 || value[0] != version {
		return nil, errMalformed
	}
	return append(to, value[1:]...), nil
}
