package convert

import (
	"encoding/binary"

	"serac/internal/row"
	"serac/replication/source/mysql/internal/wire"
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
	kind := t.Stored().Kind
	switch t.family() {
	case "integer":
		if t.Name == "mediumint" {
			return integerReader(4, t.Unsigned, kind)
		}
		return integerReader(integerBytes[t.Name], t.Unsigned, kind)
	case "year":
		return integerReader(2, true, kind)
	case "float":
		return readFloat
	case "double":
		return readDouble
	case "decimal":
		return lengthEncodedReader(func(to row.Row, text []byte) (row.Row, error) {
			return appendDecimal(to, text, kind)
		})
	case "time":
		return lengthEncodedReader(selectedTimeAppender(t.Scale))
	case "date":
		return lengthEncodedReader(appendSelectedDate)
	case "datetime", "timestamp":
		return lengthEncodedReader(selectedDatetimeAppender(t.Scale))
	default:
		return lengthEncodedReader(t.stringAppender(charset))
	}
}

func lengthEncodedReader(appendCell appender) Reader {
	return func(to row.Row, from []byte) (row.Row, []byte, error) {
		in := wire.NewCursor(from)
		value := in.PackedBytes()
		if in.Failed() {
			return to, nil, ErrShort
		}
		to, err := appendCell(to, value)
		return to, in.Rest(), err
	}
}

// selectedTimeAppender reads a sign, days, hours, minutes, seconds and microseconds.
// The server leaves out the last part or all parts if they are zero.
func selectedTimeAppender(scale int) appender {
	return func(to row.Row, value []byte) (row.Row, error) {
		var parts [12]byte
		if len(value) != 0 && len(value) != 8 && len(value) != len(parts) {
			return to, errLength
		}
		copy(parts[:], value)
		days := int(binary.LittleEndian.Uint32(parts[1:]))
		t := temporal{
			negative: parts[0] != 0,
			hour:     24*days + int(parts[5]),
			minute:   int(parts[6]),
			second:   int(parts[7]),
			micros:   int(binary.LittleEndian.Uint32(parts[8:])),
		}
		return t.appendTimeCell(to, scale), nil
	}
}

func appendSelectedDate(to row.Row, value []byte) (row.Row, error) {
	var t temporal
	if err := t.readSelected(value); err != nil {
		return to, err
	}
	return t.appendDateCell(to)
}

func selectedDatetimeAppender(scale int) appender {
	return func(to row.Row, value []byte) (row.Row, error) {
		var t temporal
		if err := t.readSelected(value); err != nil {
			return to, err
		}
		return t.appendDatetimeCell(to, scale)
	}
}

// readSelected reads a date, a time of day and microseconds. The server leaves out those at the end that are zero.
func (t *temporal) readSelected(value []byte) error {
	switch len(value) {
	case 11:
		t.micros = int(binary.LittleEndian.Uint32(value[7:]))
		fallthrough
	case 7:
		t.hour = int(value[4])
		t.minute = int(value[5])
		t.second = int(value[6])
		fallthrough
	case 4:
		t.year = int(binary.LittleEndian.Uint16(value))
		t.month = int(value[2])
		t.day = int(value[3])
	case 0:
	default:
		return errLength
	}
	return nil
}
