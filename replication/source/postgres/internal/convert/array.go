package convert

import (
	"bytes"
	"encoding/binary"

	"serac/internal/row"
)

const (
	errDimensions = Unrepresentable("an array with several dimensions")
	errLowerBound = Unrepresentable("an array that does not start at index 1")
)

// textArray returns a Func that converts the text of a one-dimensional array. appendElement must append a whole cell.
func textArray(appendElement Func, delimiter byte) Func {
	var unquoted []byte
	return func(to row.Row, value []byte) (_ row.Row, err error) {
		switch {
		case bytes.HasPrefix(value, []byte("[")):
			return nil, errLowerBound
		case bytes.HasPrefix(value, []byte("{{")):
			return nil, errDimensions
		case len(value) < 2 || value[0] != '{' || value[len(value)-1] != '}':
			return nil, errMalformed
		}
		for rest := value[1 : len(value)-1]; len(rest) > 0; {
			var element []byte
			if rest[0] == '"' {
				unquoted, rest = unquote(unquoted[:0], rest)
				_, rest, _ = bytes.Cut(rest, []byte{delimiter})
				element = unquoted
			} else {
				element, rest, _ = bytes.Cut(rest, []byte{delimiter})
				if string(element) == "NULL" {
					to = to.AppendNull()
					continue
				}
			}
			to, err = appendElement(to, element)
			if err != nil {
				return nil, err
			}
		}
		return to, nil
	}
}

// unquote appends the quoted text at the start of from, and returns what is left from its closing quote on.
func unquote(to, from []byte) (_, rest []byte) {
	i := 1
	for ; i < len(from) && from[i] != '"'; i++ {
		if from[i] == '\\' && i+1 < len(from) {
			i++
		}
		to = append(to, from[i])
	}
	return to, from[i:]
}

// A binary array starts with its dimensions, a flag and the element type; then the length and lower bound of each
// dimension.
const arrayHeaderBytes, arrayDimensionBytes = 12, 8

func binaryArray(element Func) Func {
	return func(to row.Row, value []byte) (_ row.Row, err error) {
		switch {
		case len(value) == arrayHeaderBytes:
			return to, nil
		case len(value) < arrayHeaderBytes+arrayDimensionBytes:
			return nil, errMalformed
		case binary.BigEndian.Uint32(value) != 1:
			return nil, errDimensions
		case binary.BigEndian.Uint32(value[arrayHeaderBytes+4:]) != 1:
			return nil, errLowerBound
		}
		for rest := value[arrayHeaderBytes+arrayDimensionBytes:]; len(rest) > 0; {
			value, rest, err = SplitPrefixed(rest)
			if value == nil {
				to = to.AppendNull()
			} else {
				to, err = element.Cell(to, value)
			}
			if err != nil {
				return nil, err
			}
		}
		return to, nil
	}
}

// SplitPrefixed cuts off a value that follows its length, which is -1 for NULL. A NULL gives nil.
func SplitPrefixed(from []byte) (value, rest []byte, err error) {
	if len(from) < 4 {
		return nil, nil, errMalformed
	}
	length := int(int32(binary.BigEndian.Uint32(from)))
	rest = from[4:]
	switch {
	case length < 0:
		return nil, rest, nil
	case length > len(rest):
		return nil, nil, errMalformed
	default:
		return rest[:length], rest[length:], nil
	}
}
