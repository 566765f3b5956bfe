package convert

import (
	"errors"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/internal/row"
)

// Field is a column as the log's table map describes it.
type Field struct {
	Code byte
	// Meta has the parameters of the type, such as a length or a scale.
	Meta uint16
	// Labels are those of an ENUM or a SET, in its character set.
	Labels [][]byte
}

// NewField decodes the type code and the metadata that a table map has for a column.
func NewField(code byte, meta uint16) Field {
	if code != mysql.MYSQL_TYPE_STRING {
		return Field{Code: code, Meta: meta}
	}
	// CHAR, ENUM and SET share this code, and have their own in the high byte of the metadata. Two bits that are set
	// in all three codes are borrowed there, inverted, for bits 8 and 9 of the length.
	const borrowedBits = 0x30
	high := meta >> 8
	low := meta & 0xff
	return Field{Code: byte(high | borrowedBits), Meta: (^high&borrowedBits)<<4 | low}
}

var integerCodeBytes = map[byte]int{
	mysql.MYSQL_TYPE_TINY:     1,
	mysql.MYSQL_TYPE_SHORT:    2,
	mysql.MYSQL_TYPE_INT24:    3,
	mysql.MYSQL_TYPE_LONG:     4,
	mysql.MYSQL_TYPE_LONGLONG: 8,
}

// framing says where a value ends. Either it has a fixed size, or a prefix of some bytes has its length.
// The zero framing is that of a type that is not known, or that has parameters which no server allows.
type framing struct{ fixed, prefix int }

func (f Field) framing() framing {
	if !f.hasValidMeta() {
		return framing{}
	}
	meta := int(f.Meta)
	switch f.Code {
	case mysql.MYSQL_TYPE_FLOAT, mysql.MYSQL_TYPE_DOUBLE, mysql.MYSQL_TYPE_ENUM, mysql.MYSQL_TYPE_SET:
		return framing{fixed: meta}
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		return framing{fixed: decimalBytes(meta>>8, meta&0xff)}
	case mysql.MYSQL_TYPE_BIT:
		wholeBytes := meta >> 8
		moreBits := meta & 0xff
		return framing{fixed: wholeBytes + min(moreBits, 1)}
	case mysql.MYSQL_TYPE_YEAR:
		return framing{fixed: 1}
	case mysql.MYSQL_TYPE_DATE:
		return framing{fixed: dateBytes}
	case mysql.MYSQL_TYPE_TIME2:
		return framing{fixed: timeBytes + fractionBytes(meta)}
	case mysql.MYSQL_TYPE_TIMESTAMP2:
		return framing{fixed: timestampBytes + fractionBytes(meta)}
	case mysql.MYSQL_TYPE_DATETIME2:
		return framing{fixed: datetimeBytes + fractionBytes(meta)}
	case mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_STRING:
		if meta > 0xff {
			return framing{prefix: 2}
		}
		return framing{prefix: 1}
	case mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_GEOMETRY, mysql.MYSQL_TYPE_JSON, mysql.MYSQL_TYPE_VECTOR:
		return framing{prefix: meta}
	default:
		return framing{fixed: integerCodeBytes[f.Code]}
	}
}

func (f Field) hasValidMeta() bool {
	switch f.Code {
	case mysql.MYSQL_TYPE_FLOAT:
		return f.Meta == 4
	case mysql.MYSQL_TYPE_DOUBLE:
		return f.Meta == 8
	case mysql.MYSQL_TYPE_ENUM, mysql.MYSQL_TYPE_SET:
		return f.Meta <= 8
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		return isDecimal(int(f.Meta>>8), int(f.Meta&0xff))
	case mysql.MYSQL_TYPE_TIME2, mysql.MYSQL_TYPE_TIMESTAMP2, mysql.MYSQL_TYPE_DATETIME2:
		return f.Meta <= maxTimeScale
	case mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_GEOMETRY, mysql.MYSQL_TYPE_JSON, mysql.MYSQL_TYPE_VECTOR:
		return f.Meta <= 4
	default:
		return true
	}
}

// end returns where the value at the start of from ends. That is beyond from if the value is cut short.
func (f framing) end(from []byte) int {
	if f.prefix > len(from) {
		return f.prefix
	}
	return f.fixed + f.prefix + int(littleEndian(from[:f.prefix]))
}

func (f framing) reader(appendCell appender) Reader {
	return func(to row.Row, from []byte) (row.Row, []byte, error) {
		end := f.end(from)
		if end > len(from) {
			return to, nil, ErrShort
		}
		to, err := appendCell(to, from[f.prefix:end])
		return to, from[end:], err
	}
}

// Skipper returns a reader that appends nothing, or nil if the type is not known.
func (f Field) Skipper() Reader {
	frame := f.framing()
	if frame == (framing{}) {
		return nil
	}
	return func(to row.Row, from []byte) (row.Row, []byte, error) {
		end := frame.end(from)
		if end > len(from) {
			return to, nil, ErrShort
		}
		return to, from[end:], nil
	}
}

// codesOfFamily has the codes under which a table map may list a column, but for integers and decimals.
var codesOfFamily = map[string][]byte{
	"float":     {mysql.MYSQL_TYPE_FLOAT},
	"double":    {mysql.MYSQL_TYPE_DOUBLE},
	"bit":       {mysql.MYSQL_TYPE_BIT},
	"year":      {mysql.MYSQL_TYPE_YEAR},
	"date":      {mysql.MYSQL_TYPE_DATE},
	"time":      {mysql.MYSQL_TYPE_TIME2},
	"datetime":  {mysql.MYSQL_TYPE_DATETIME2},
	"timestamp": {mysql.MYSQL_TYPE_TIMESTAMP2},
	"enum":      {mysql.MYSQL_TYPE_ENUM},
	"set":       {mysql.MYSQL_TYPE_SET},
	"json":      {mysql.MYSQL_TYPE_JSON},
	"text":      {mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_BLOB},
	"bytes":     {mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_GEOMETRY, mysql.MYSQL_TYPE_VECTOR},
	"char":      {mysql.MYSQL_TYPE_STRING},
	"binary":    {mysql.MYSQL_TYPE_STRING},
	"uuid":      {mysql.MYSQL_TYPE_STRING},
	"inet4":     {mysql.MYSQL_TYPE_STRING},
	"inet6":     {mysql.MYSQL_TYPE_STRING},
}

func (t Type) matches(f Field) bool {
	switch t.family() {
	case "integer":
		return integerCodeBytes[f.Code] == integerBytes[t.Name]
	case "decimal":
		return f.Code == mysql.MYSQL_TYPE_NEWDECIMAL && int(f.Meta) == t.Precision<<8|t.Scale
	default:
		return slices.Contains(codesOfFamily[t.family()], f.Code)
	}
}

// Logged returns the reader for a field of a rows event, or nil if the field is not of the type.
// Its cells have the given kind, which must be one that the type widens to.
func (t Type) Logged(f Field, kind row.Kind, charset *Charset) Reader {
	frame := f.framing()
	if frame == (framing{}) || !t.matches(f) {
		return nil
	}
	switch t.family() {
	case "integer":
		return integerReader(frame.fixed, t.Unsigned, kind)
	case "float":
		return readFloat
	case "double":
		return readDouble
	case "decimal":
		return binaryDecimalReader(t.Precision, t.Scale, kind)
	case "year":
		return frame.reader(yearAppender(t.isShortYear()))
	case "date":
		return frame.reader(appendLoggedDate)
	case "time":
		return frame.reader(loggedTimeAppender(t.Scale))
	case "datetime":
		return frame.reader(loggedDatetimeAppender(t.Scale))
	case "timestamp":
		return frame.reader(loggedTimestampAppender(t.Scale))
	case "enum":
		return frame.reader(enumAppender(f.Labels, charset))
	case "set":
		return frame.reader(setAppender(f.Labels, charset))
	case "json":
		return frame.reader(appendJSON)
	case "binary", "uuid", "inet4", "inet6":
		return frame.reader(paddingAppender(int(f.Meta), t.stringAppender(charset)))
	default:
		return frame.reader(t.stringAppender(charset))
	}
}

// paddingAppender restores the zeros at the end of a value, which the log leaves out.
func paddingAppender(length int, appendCell appender) appender {
	padded := make([]byte, length)
	return func(to row.Row, value []byte) (row.Row, error) {
		if len(value) > length {
			return to, errLength
		}
		copy(padded, value)
		clear(padded[len(value):])
		return appendCell(to, padded)
	}
}

var errLabel = errors.New("a value is none of the column's labels")

// enumAppender reads the number of a label, from 1. The number 0 is the empty text that stands for an invalid value.
func enumAppender(labels [][]byte, charset *Charset) appender {
	return func(to row.Row, value []byte) (row.Row, error) {
		number := littleEndian(value)
		switch {
		case number > uint64(len(labels)):
			return to, errLabel
		case number == 0:
			return to.Append(nil), nil
		default:
			return charset.appendCell(to, labels[number-1])
		}
	}
}

// setAppender reads a bit for each label.
func setAppender(labels [][]byte, charset *Charset) appender {
	var text []byte
	comma := charset.comma()
	return func(to row.Row, value []byte) (row.Row, error) {
		members := littleEndian(value)
		if members>>len(labels) != 0 {
			return to, errLabel
		}
		text = text[:0]
		for i, label := range labels {
			if members>>i&1 == 0 {
				continue
			}
			if len(text) > 0 {
				text = append(text, comma...)
			}
			text = append(text, label...)
		}
		return charset.appendCell(to, text)
	}
}
