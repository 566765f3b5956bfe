package convert

import (
	"bytes"
	"errors"
	"net/netip"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/internal/row"
)

// Field is a column as the log's table map describes it.
type Field struct {
	Code byte
	Meta uint16
	// Labels are those of an ENUM or a SET, in its character set.
	Labels [][]byte
}

// Resolved takes apart the metadata of the types that the log calls a string. It has their own code, and the top bits of a length.
func (f Field) Resolved() Field {
	if own := byte(f.Meta >> 8); f.Code == mysql.MYSQL_TYPE_STRING {
		f.Code, f.Meta = own|0x30, f.Meta&0xff|uint16(own&0x30^0x30)<<4
	}
	return f
}

var integerCodes = map[byte]int{mysql.MYSQL_TYPE_TINY: 1, mysql.MYSQL_TYPE_SHORT: 2, mysql.MYSQL_TYPE_INT24: 3, mysql.MYSQL_TYPE_LONG: 4, mysql.MYSQL_TYPE_LONGLONG: 8}

// size returns how many bytes a value has, or else how many its length has. Both are 0 for a type that is not known.
func (f Field) size() (fixed, prefix int) {
	switch meta := int(f.Meta); f.Code {
	case mysql.MYSQL_TYPE_FLOAT, mysql.MYSQL_TYPE_DOUBLE, mysql.MYSQL_TYPE_ENUM, mysql.MYSQL_TYPE_SET:
		return meta, 0
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		return decimalBytes(meta>>8, meta&0xff), 0
	case mysql.MYSQL_TYPE_BIT:
		return meta>>8 + min(meta&0xff, 1), 0
	case mysql.MYSQL_TYPE_YEAR:
		return 1, 0
	case mysql.MYSQL_TYPE_DATE:
		return 3, 0
	case mysql.MYSQL_TYPE_TIME2:
		return 3 + fractionBytes(meta), 0
	case mysql.MYSQL_TYPE_TIMESTAMP2:
		return 4 + fractionBytes(meta), 0
	case mysql.MYSQL_TYPE_DATETIME2:
		return 5 + fractionBytes(meta), 0
	case mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_STRING:
		return 0, 1 + min(meta>>8, 1)
	case mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_GEOMETRY, mysql.MYSQL_TYPE_JSON, mysql.MYSQL_TYPE_VECTOR:
		return 0, meta
	default:
		return integerCodes[f.Code], 0
	}
}

func (f Field) reader(read content) Reader {
	fixed, prefix := f.size()
	if fixed+prefix == 0 {
		return nil
	}
	return func(to row.Row, from []byte) (row.Row, []byte, error) {
		end := fixed + prefix + int(littleEndian(from[:prefix]))
		to, err := read(to, from[prefix:end])
		return to, from[end:], err
	}
}

// Skipper returns a reader that appends nothing, or nil if the type is not known.
func (f Field) Skipper() Reader {
	switch fixed, prefix := f.size(); {
	case fixed > 0:
		return func(to row.Row, from []byte) (row.Row, []byte, error) { return to, from[fixed:], nil }
	case prefix > 0:
		return func(to row.Row, from []byte) (row.Row, []byte, error) {
			return to, from[prefix+int(littleEndian(from[:prefix])):], nil
		}
	default:
		return nil
	}
}

var loggedCodes = map[string][]byte{
	"decimal": {mysql.MYSQL_TYPE_NEWDECIMAL}, "float": {mysql.MYSQL_TYPE_FLOAT}, "double": {mysql.MYSQL_TYPE_DOUBLE}, "bit": {mysql.MYSQL_TYPE_BIT},
	"year": {mysql.MYSQL_TYPE_YEAR}, "date": {mysql.MYSQL_TYPE_DATE}, "time": {mysql.MYSQL_TYPE_TIME2}, "datetime": {mysql.MYSQL_TYPE_DATETIME2},
	"timestamp": {mysql.MYSQL_TYPE_TIMESTAMP2}, "enum": {mysql.MYSQL_TYPE_ENUM}, "set": {mysql.MYSQL_TYPE_SET}, "json": {mysql.MYSQL_TYPE_JSON},
	"text":  {mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_BLOB},
	"bytes": {mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_GEOMETRY, mysql.MYSQL_TYPE_VECTOR},
	"char":  {mysql.MYSQL_TYPE_STRING}, "binary": {mysql.MYSQL_TYPE_STRING}, "uuid": {mysql.MYSQL_TYPE_STRING}, "inet4": {mysql.MYSQL_TYPE_STRING}, "inet6": {mysql.MYSQL_TYPE_STRING},
}

// Logged returns the reader for a field of a row event, or nil if the field is not of the type. Its cells have a
// kind that the type widens to.
func (t Type) Logged(f Field, kind row.Kind, charset *Charset) Reader {
	if t.IsInteger() && integerCodes[f.Code] == integerBytes[t.Name] {
		return integerReader(integerBytes[t.Name], t.Unsigned, kind)
	}
	if !bytes.Contains(loggedCodes[t.family()], []byte{f.Code}) || t.Name == "decimal" && int(f.Meta) != t.Precision<<8|t.Scale {
		return nil
	}
	switch t.family() {
	case "float":
		return readFloat
	case "double":
		return readDouble
	case "date", "time", "datetime", "timestamp":
		return t.loggedMoment(int(f.Meta))
	case "decimal":
		if t.Precision <= wordDigits && kind != row.String {
			return shortDecimalReader(t.Precision, t.Scale)
		}
		text := make([]byte, 0, t.Precision+2)
		return f.reader(func(to row.Row, value []byte) (row.Row, error) {
			return appendDecimal(to, unpackDecimal(text, value, t.Precision, t.Scale), kind), nil
		})
	case "year":
		return f.reader(func(to row.Row, value []byte) (row.Row, error) {
			year := int32(value[0]) + 1900*int32(min(value[0], 1))
			if t.isShortYear() {
				year %= 100
			}
			return appendInt32(to, year), nil
		})
	case "enum", "set":
		return f.reader(labelsContent(f, charset))
	case "json":
		return f.reader(appendJSON)
	case "binary", "uuid", "inet4", "inet6":
		// The log leaves out the zeros at the end.
		padded, read := make([]byte, f.Meta), t.content(charset)
		return f.reader(func(to row.Row, value []byte) (row.Row, error) {
			clear(padded[copy(padded, value):])
			return read(to, padded)
		})
	default:
		return f.reader(t.content(charset))
	}
}

// content is for the values that have the same bytes in both forms.
func (t Type) content(charset *Charset) content {
	switch {
	case t.Name == "inet4" || t.Name == "inet6":
		return func(to row.Row, value []byte) (row.Row, error) {
			address, _ := netip.AddrFromSlice(value)
			return to.Append(address.AppendTo(nil)), nil
		}
	case t.Stored().Kind == row.String:
		return charset.appendCell
	default:
		return appendBytes
	}
}

func (t Type) loggedMoment(scale int) Reader {
	return func(to row.Row, from []byte) (_ row.Row, rest []byte, err error) {
		var m moment
		var packed int64
		switch t.Name {
		case "date":
			days := int(littleEndian(from[:3]))
			m, rest = moment{year: days >> 9, month: days >> 5 & 15, day: days & 31}, from[3:]
		case "time":
			packed, rest = readStored(from, 3, scale)
			m = unpackTime(packed)
		case "datetime":
			packed, rest = readStored(from, 5, scale)
			m = unpackDatetime(packed)
		default:
			end := 4 + fractionBytes(scale)
			rest = from[end:]
			if micros := int64(bigEndian(from[:4]))*1e6 + int64(bigEndian(from[4:end]))*microsPerUnit[end-4]; micros != 0 {
				return appendInt64(to, micros), rest, nil
			}
		}
		to, err = m.appendTo(to, &t)
		return to, rest, err
	}
}

var errLabel = errors.New("a value is none of the column's labels")

func labelsContent(f Field, charset *Charset) content {
	var text []byte
	comma := charset.comma()
	return func(to row.Row, value []byte) (row.Row, error) {
		switch number := littleEndian(value); {
		case f.Code == mysql.MYSQL_TYPE_SET && number>>len(f.Labels) == 0:
			text = text[:0]
			for i, label := range f.Labels {
				if number>>i&1 == 0 {
					continue
				}
				if len(text) > 0 {
					text = append(text, comma...)
				}
				text = append(text, label...)
			}
			return charset.appendCell(to, text)
		case f.Code == mysql.MYSQL_TYPE_SET || number > uint64(len(f.Labels)):
			return to, errLabel
		case number == 0:
			return to.Append(nil), nil
		default:
			return charset.appendCell(to, f.Labels[number-1])
		}
	}
}
