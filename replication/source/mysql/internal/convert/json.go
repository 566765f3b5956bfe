package convert

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"serac/internal/row"
)

// maxJSONDepth is how many arrays and objects may be nested. The server's own limit is 100.
const maxJSONDepth = 1000

var (
	errJSON      = errors.New("a JSON value is damaged")
	errJSONDepth = fmt.Errorf("a JSON value is nested more than %d levels deep", maxJSONDepth)
)

// appendJSON prints MySQL's binary JSON just as the server does, which is how a copy gets it.
// go-mysql's text differs from that.
func appendJSON(to row.Row, document []byte) (row.Row, error) {
	if len(document) == 0 {
		return to.Append([]byte("null")), nil
	}
	opened, mark := to.Open()
	p := jsonPrinter{text: opened, unread: len(document)}
	if err := p.value(document[0], document[1:]); err != nil {
		return to, err
	}
	text := p.text[len(opened):]
	if !utf8.Valid(text) {
		return utf8Charset.appendCell(to, bytes.Clone(text))
	}
	p.text.Close(mark)
	return p.text, nil
}

type jsonPrinter struct {
	text  row.Row
	depth int
	// unread is the size of the document, less that of the entries and strings that were printed. In a sound document
	// no two of those share a byte. A damaged one could point to the same value again and again, and print without end.
	unread int
}

func (p *jsonPrinter) write(text string) { p.text = append(p.text, text...) }

// take returns the first bytes of data, and counts them as read.
func (p *jsonPrinter) take(data []byte, count uint64) ([]byte, error) {
	if count > uint64(min(len(data), p.unread)) {
		return nil, errJSON
	}
	p.unread -= int(count)
	return data[:count], nil
}

// takeString returns the bytes that follow their length.
func (p *jsonPrinter) takeString(data []byte) ([]byte, error) {
	length, lengthBytes := binary.Uvarint(data)
	if lengthBytes <= 0 {
		return nil, errJSON
	}
	return p.take(data[lengthBytes:], length)
}

// value prints the value at the start of data.
func (p *jsonPrinter) value(kind byte, data []byte) error {
	switch kind {
	case replication.JSONB_SMALL_OBJECT:
		return p.container(data, 2, true)
	case replication.JSONB_LARGE_OBJECT:
		return p.container(data, 4, true)
	case replication.JSONB_SMALL_ARRAY:
		return p.container(data, 2, false)
	case replication.JSONB_LARGE_ARRAY:
		return p.container(data, 4, false)
	case replication.JSONB_STRING:
		text, err := p.takeString(data)
		p.quote(text)
		return err
	case replication.JSONB_OPAQUE:
		return p.opaque(data)
	default:
		return p.scalar(kind, data)
	}
}

// scalarBytes has the size of each kind of value that has a fixed one, and 0 for the others.
var scalarBytes = [256]uint8{
	replication.JSONB_LITERAL: 1,
	replication.JSONB_INT16:   2,
	replication.JSONB_UINT16:  2,
	replication.JSONB_INT32:   4,
	replication.JSONB_UINT32:  4,
	replication.JSONB_INT64:   8,
	replication.JSONB_UINT64:  8,
	replication.JSONB_DOUBLE:  8,
}

var jsonLiterals = [...]string{
	replication.JSONB_NULL_LITERAL:  "null",
	replication.JSONB_TRUE_LITERAL:  "true",
	replication.JSONB_FALSE_LITERAL: "false",
}

func (p *jsonPrinter) scalar(kind byte, data []byte) error {
	size := int(scalarBytes[kind])
	if size == 0 || size > len(data) {
		return errJSON
	}
	bits := littleEndian(data[:size])
	switch kind {
	case replication.JSONB_LITERAL:
		if bits >= uint64(len(jsonLiterals)) {
			return errJSON
		}
		p.write(jsonLiterals[bits])
	case replication.JSONB_INT16:
		p.text = strconv.AppendInt(p.text, int64(int16(bits)), 10)
	case replication.JSONB_INT32:
		p.text = strconv.AppendInt(p.text, int64(int32(bits)), 10)
	case replication.JSONB_INT64:
		p.text = strconv.AppendInt(p.text, int64(bits), 10)
	case replication.JSONB_DOUBLE:
		return p.double(math.Float64frombits(bits))
	default:
		p.text = strconv.AppendUint(p.text, bits, 10)
	}
	return nil
}

// container prints an object or an array, whose counts and offsets have a width in bytes. It consists of:
//
//	its count of members, and its size
//	for each key of an object, an offset and a length of two bytes
//	for each value, its kind and an offset, or the value itself if that fits
//	the keys and values, to which the offsets point from the start of the container
func (p *jsonPrinter) container(data []byte, width int, isObject bool) error {
	if p.depth == maxJSONDepth {
		return errJSONDepth
	}
	headerBytes := 2 * width
	if len(data) < headerBytes {
		return errJSON
	}
	count := int(littleEndian(data[:width]))
	size := int(littleEndian(data[width:headerBytes]))
	if size > len(data) {
		return errJSON
	}
	data = data[:size]

	opening := byte('[')
	closing := byte(']')
	keyEntryBytes := 0
	valueEntryBytes := 1 + width
	if isObject {
		opening = '{'
		closing = '}'
		keyEntryBytes = width + 2
	}
	entries, err := p.take(data, uint64(headerBytes+count*(keyEntryBytes+valueEntryBytes)))
	if err != nil {
		return err
	}
	keyEntries := entries[headerBytes:]
	valueEntries := keyEntries[count*keyEntryBytes:]

	p.depth++
	p.text = append(p.text, opening)
	for i := range count {
		if i > 0 {
			p.write(", ")
		}
		if isObject {
			if err := p.key(data, keyEntries[i*keyEntryBytes:][:keyEntryBytes]); err != nil {
				return err
			}
		}
		if err := p.member(data, valueEntries[i*valueEntryBytes:][:valueEntryBytes]); err != nil {
			return err
		}
	}
	p.text = append(p.text, closing)
	p.depth--
	return nil
}

func (p *jsonPrinter) key(object, entry []byte) error {
	width := len(entry) - 2
	offset := littleEndian(entry[:width])
	if offset > uint64(len(object)) {
		return errJSON
	}
	key, err := p.take(object[offset:], uint64(binary.LittleEndian.Uint16(entry[width:])))
	if err != nil {
		return err
	}
	p.quote(key)
	p.write(": ")
	return nil
}

func (p *jsonPrinter) member(container, entry []byte) error {
	kind := entry[0]
	slot := entry[1:]
	size := int(scalarBytes[kind])
	if size > 0 && size <= len(slot) {
		return p.scalar(kind, slot)
	}
	offset := littleEndian(slot)
	if offset > uint64(len(container)) {
		return errJSON
	}
	return p.value(kind, container[offset:])
}

func (p *jsonPrinter) quote(text []byte) {
	const (
		escaped = "\"\\\b\f\n\r\t"
		escapes = `"\bfnrt`
	)
	quoted := p.text // a local slice keeps the loop fast
	quoted = append(quoted, '"')
	for _, b := range text {
		if b >= ' ' && b != '"' && b != '\\' {
			quoted = append(quoted, b)
		} else if i := strings.IndexByte(escaped, b); i >= 0 {
			quoted = append(quoted, '\\', escapes[i])
		} else {
			quoted = fmt.Appendf(quoted, `\u%04x`, b)
		}
	}
	quoted = append(quoted, '"')
	p.text = quoted
}

// double uses an exponent only for a number with over 14 zeros after the point, or a whole one of over 15 digits.
func (p *jsonPrinter) double(number float64) error {
	const maxPlaces = 15
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return errJSON
	}
	mantissa, power, _ := strings.Cut(strconv.FormatFloat(number, 'e', -1, 64), "e")
	exponent, _ := strconv.Atoi(power) // FormatFloat has written it
	plain := strconv.FormatFloat(number, 'f', -1, 64)
	whole := !strings.Contains(plain, ".")
	switch {
	case exponent < -maxPlaces, exponent >= maxPlaces && whole:
		p.write(mantissa + "e" + strconv.Itoa(exponent))
	case whole:
		p.write(plain + ".0")
	default:
		p.write(plain)
	}
	return nil
}

// opaque prints a value of one of MySQL's own types, which follows the code of that type.
func (p *jsonPrinter) opaque(data []byte) error {
	if len(data) == 0 {
		return errJSON
	}
	code := data[0]
	value, err := p.takeString(data[1:])
	if err != nil {
		return err
	}
	switch code {
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		return p.decimal(value)
	case mysql.MYSQL_TYPE_DATE, mysql.MYSQL_TYPE_TIME, mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP:
		return p.temporal(code, value)
	default:
		p.base64(code, value)
		return nil
	}
}

// decimal prints a binary decimal that follows its precision and its scale.
func (p *jsonPrinter) decimal(value []byte) error {
	if len(value) < 2 {
		return errJSON
	}
	precision := int(value[0])
	scale := int(value[1])
	digits := value[2:]
	if !isDecimal(precision, scale) || len(digits) < decimalBytes(precision, scale) {
		return errJSON
	}
	text, err := printDecimal(nil, digits, precision, scale)
	if err != nil {
		return err
	}
	p.text = appendTrimmedDecimal(p.text, text)
	return nil
}

func (p *jsonPrinter) temporal(code byte, value []byte) error {
	if len(value) < 8 {
		return errJSON
	}
	packed := int64(binary.LittleEndian.Uint64(value))
	p.write(`"`)
	switch code {
	case mysql.MYSQL_TYPE_TIME:
		t := unpackTime(packed)
		p.text = t.appendTime(p.text, maxTimeScale)
	case mysql.MYSQL_TYPE_DATE:
		t := unpackDatetime(packed)
		p.text = t.appendDate(p.text)
	default:
		t := unpackDatetime(packed)
		p.text = t.appendDatetime(p.text, maxTimeScale)
	}
	p.write(`"`)
	return nil
}

// base64 breaks its lines where the server does.
func (p *jsonPrinter) base64(code byte, value []byte) {
	const lineBytes = 57
	p.text = fmt.Appendf(p.text, `"base64:type%d:`, code)
	for len(value) > lineBytes {
		p.text = base64.StdEncoding.AppendEncode(p.text, value[:lineBytes])
		p.write(`\n`)
		value = value[lineBytes:]
	}
	p.text = base64.StdEncoding.AppendEncode(p.text, value)
	p.write(`"`)
}
