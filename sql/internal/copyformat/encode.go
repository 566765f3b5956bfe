package copyformat

import (
	"bytes"
	"encoding/binary"
	"math"
)

// Start returns what comes before the first row, if anything does.
func (f *Format) Start() []byte {
	if f.Binary {
		const noFlagsOrExtension = "\x00\x00\x00\x00\x00\x00\x00\x00"
		return []byte(binarySignature + noFlagsOrExtension)
	}
	if !f.header {
		return nil
	}
	names := make([][]byte, len(f.columns))
	for i, name := range f.columns {
		names[i] = []byte(name)
	}
	unforced := *f
	unforced.forceQuote = make([]bool, len(names))
	return unforced.AppendRow(nil, names)
}

// End returns what comes after the last row, if anything does.
func (f *Format) End() []byte {
	if f.Binary {
		return []byte{0xff, 0xff}
	}
	return nil
}

// AppendRow encodes values in wire format, with nil for NULL.
func (f *Format) AppendRow(to []byte, values [][]byte) []byte {
	if f.Binary {
		return appendBinaryRow(to, values)
	}
	for i, value := range values {
		if i > 0 {
			to = append(to, f.delimiter)
		}
		// The decoder would take this for the file's byte order mark, and drop it.
		marked := i == 0 && bytes.HasPrefix(value, []byte(byteOrderMark))
		switch {
		case value == nil:
			to = append(to, f.null...)
		case f.csv:
			to = f.appendCSV(to, value, f.forceQuote[i] || marked)
		case marked:
			to = f.appendText(append(to, `\357\273\277`...), value[len(byteOrderMark):])
		default:
			to = f.appendText(to, value)
		}
	}
	return append(to, '\n')
}

func appendBinaryRow(to []byte, values [][]byte) []byte {
	to = binary.BigEndian.AppendUint16(to, uint16(len(values)))
	for _, value := range values {
		length := uint32(len(value))
		if value == nil {
			length = math.MaxUint32
		}
		to = append(binary.BigEndian.AppendUint32(to, length), value...)
	}
	return to
}

// escapeLetters has what follows the backslash for each character that text always escapes.
var escapeLetters = [256]byte{'\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't', '\v': 'v', '\\': '\\'}

func (f *Format) appendText(to, value []byte) []byte {
	for _, c := range value {
		switch {
		case escapeLetters[c] != 0:
			to = append(to, '\\', escapeLetters[c])
		case c == f.delimiter:
			to = append(to, '\\', c)
		default:
			to = append(to, c)
		}
	}
	return to
}

func (f *Format) appendCSV(to, value []byte, forced bool) []byte {
	if !forced && string(value) != f.null &&
		!bytes.ContainsAny(value, string([]byte{f.delimiter, f.quote, '\n', '\r'})) &&
		(len(f.columns) > 1 || string(value) != endMarker) {
		return append(to, value...)
	}
	to = append(to, f.quote)
	for _, c := range value {
		if c == f.quote || c == f.escape {
			to = append(to, f.escape)
		}
		to = append(to, c)
	}
	return append(to, f.quote)
}
