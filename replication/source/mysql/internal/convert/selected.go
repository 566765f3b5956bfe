package convert

import (
	"encoding/binary"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/internal/row"
)

// Expression returns what to select for a column, so that it comes in the form that the log has.
func (t Type) Expression(quoted string) string {
	switch t.Name {
	case "uuid", "inet6":
		return "CAST(" + quoted + " AS BINARY(16))"
	case "inet4":
		return "CAST(" + quoted + " AS BINARY(4))"
	default:
		return quoted
	}
}

// Selected returns the reader for a value in a prepared statement's result, under character_set_results = NULL.
func (t Type) Selected(charset *Charset) Reader {
	kind, read := t.Stored().Kind, t.content(charset)
	switch t.family() {
	case "integer":
		// A MEDIUMINT comes in four bytes.
		width := integerBytes[t.Name]
		if t.Name == "mediumint" {
			width++
		}
		return integerReader(width, t.Unsigned, kind)
	case "year":
		return integerReader(2, true, kind)
	case "float":
		return readFloat
	case "double":
		return readDouble
	case "decimal":
		read = func(to row.Row, text []byte) (row.Row, error) { return appendDecimal(to, text, kind), nil }
	case "time":
		read = func(to row.Row, value []byte) (row.Row, error) {
			var v [12]byte
			copy(v[:], value)
			hour := 24*int(binary.LittleEndian.Uint32(v[1:])) + int(v[5])
			return moment{negative: v[0] != 0, hour: hour, minute: int(v[6]), second: int(v[7]), micros: int(binary.LittleEndian.Uint32(v[8:]))}.appendTo(to, &t)
		}
	case "date", "datetime", "timestamp":
		read = func(to row.Row, value []byte) (row.Row, error) {
			var v [11]byte
			copy(v[:], value)
			year, micros := int(binary.LittleEndian.Uint16(v[:])), int(binary.LittleEndian.Uint32(v[7:]))
			return moment{year, int(v[2]), int(v[3]), int(v[4]), int(v[5]), int(v[6]), micros, false}.appendTo(to, &t)
		}
	}
	return func(to row.Row, from []byte) (row.Row, []byte, error) {
		length, _, start := mysql.LengthEncodedInt(from)
		end := start + int(length)
		to, err := read(to, from[start:end])
		return to, from[end:], err
	}
}
