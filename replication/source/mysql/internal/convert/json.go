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

// mostDepth is above the server's own limit.
const mostDepth = 1000

var errJSON = errors.New("a JSON value is damaged")

// appendJSON prints MySQL's binary JSON just as the server does, which is how a copy gets it. The library's text differs from that.
func appendJSON(to row.Row, value []byte) (row.Row, error) {
	if len(value) == 0 {
		return to.Append([]byte("null")), nil
	}
	to, mark := to.Open()
	p := jsonPrinter{text: to}
	p.value(value[0], value[1:], 0)
	if text := p.text[len(to):]; p.err == nil && !utf8.Valid(text) {
		return (*Charset)(nil).appendCell(to[:mark], bytes.Clone(text))
	}
	row.Row(p.text).Close(mark)
	return p.text, p.err
}

type jsonPrinter struct {
	text []byte
	err  error
}

func (p *jsonPrinter) write(text string) { p.text = append(p.text, text...) }

func (p *jsonPrinter) value(kind byte, data []byte, depth int) {
	switch kind {
	case replication.JSONB_SMALL_OBJECT, replication.JSONB_SMALL_ARRAY:
		p.container(data, 2, kind == replication.JSONB_SMALL_OBJECT, depth)
	case replication.JSONB_LARGE_OBJECT, replication.JSONB_LARGE_ARRAY:
		p.container(data, 4, kind == replication.JSONB_LARGE_OBJECT, depth)
	case replication.JSONB_LITERAL:
		p.write([]string{"null", "true", "false"}[data[0]])
	case replication.JSONB_INT16:
		p.text = strconv.AppendInt(p.text, int64(int16(littleEndian(data[:2]))), 10)
	case replication.JSONB_INT32:
		p.text = strconv.AppendInt(p.text, int64(int32(littleEndian(data[:4]))), 10)
	case replication.JSONB_INT64:
		p.text = strconv.AppendInt(p.text, int64(littleEndian(data[:8])), 10)
	case replication.JSONB_UINT16:
		p.text = strconv.AppendUint(p.text, littleEndian(data[:2]), 10)
	case replication.JSONB_UINT32:
		p.text = strconv.AppendUint(p.text, littleEndian(data[:4]), 10)
	case replication.JSONB_UINT64:
		p.text = strconv.AppendUint(p.text, littleEndian(data[:8]), 10)
	case replication.JSONB_DOUBLE:
		p.double(math.Float64frombits(littleEndian(data[:8])))
	case replication.JSONB_STRING:
		p.quote(counted(data))
	case replication.JSONB_OPAQUE:
		p.opaque(data[0], counted(data[1:]))
	default:
		p.err = errJSON
	}
}

func counted(data []byte) []byte {
	length, start := binary.Uvarint(data)
	return data[start:][:length]
}

// container reads a count and a size, an entry for each key, and one for each value. A value that fits stands in place of its offset.
func (p *jsonPrinter) container(data []byte, width int, isObject bool, depth int) {
	if depth > mostDepth {
		p.err = errJSON
		return
	}
	count, keys, brackets := int(littleEndian(data[:width])), data[2*width:], "[]"
	values := keys
	if isObject {
		values, brackets = keys[count*(width+2):], "{}"
	}
	p.write(brackets[:1])
	for i := 0; i < count && p.err == nil; i++ {
		if i > 0 {
			p.write(", ")
		}
		if isObject {
			key := keys[i*(width+2):]
			p.quote(data[littleEndian(key[:width]):][:littleEndian(key[width:width+2])])
			p.write(": ")
		}
		kind, value := values[i*(width+1)], values[i*(width+1)+1:][:width]
		if inline := kind >= replication.JSONB_LITERAL && (kind <= replication.JSONB_UINT16 || width == 4 && kind <= replication.JSONB_UINT32); !inline {
			value = data[littleEndian(value):]
		}
		p.value(kind, value, depth+1)
	}
	p.write(brackets[1:])
}

func (p *jsonPrinter) quote(text []byte) {
	p.write(`"`)
	for _, b := range text {
		if b >= ' ' && b != '"' && b != '\\' {
			p.text = append(p.text, b)
		} else if i := strings.IndexByte("\"\\\b\f\n\r\t", b); i >= 0 {
			p.text = append(p.text, '\\', `"\bfnrt`[i])
		} else {
			p.text = fmt.Appendf(p.text, `\u%04x`, b)
		}
	}
	p.write(`"`)
}

// double has an exponent only if it would need more than 14 zeros after the point, or be a whole number of over 15 digits.
func (p *jsonPrinter) double(number float64) {
	const mostPlaces = 15
	mantissa, power, _ := strings.Cut(strconv.FormatFloat(number, 'e', -1, 64), "e")
	exponent, _ := strconv.Atoi(power)
	plain := strconv.FormatFloat(number, 'f', -1, 64)
	switch whole := !strings.Contains(plain, "."); {
	case exponent < -mostPlaces || exponent >= mostPlaces && whole:
		p.write(mantissa + "e" + strconv.Itoa(exponent))
	case whole:
		p.write(plain + ".0")
	default:
		p.write(plain)
	}
}

func (p *jsonPrinter) opaque(code byte, data []byte) {
	const scale, lineBytes = 6, 57
	if code == mysql.MYSQL_TYPE_NEWDECIMAL {
		digits, negative := bytes.CutPrefix(unpackDecimal(nil, data[2:], int(data[0]), int(data[1])), []byte("-"))
		p.text = appendPlainDecimal(p.text, digits, negative)
		return
	}
	p.write(`"`)
	switch code {
	case mysql.MYSQL_TYPE_DATE:
		p.text = unpackDatetime(int64(littleEndian(data[:8]))).appendDate(p.text)
	case mysql.MYSQL_TYPE_TIME:
		p.text = unpackTime(int64(littleEndian(data[:8]))).appendTime(p.text, scale)
	case mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP:
		p.text = unpackDatetime(int64(littleEndian(data[:8]))).appendDatetime(p.text, scale)
	default:
		p.text = fmt.Appendf(p.text, "base64:type%d:", code)
		for ; len(data) > lineBytes; data = data[lineBytes:] {
			p.text = append(base64.StdEncoding.AppendEncode(p.text, data[:lineBytes]), `\n`...)
		}
		p.text = base64.StdEncoding.AppendEncode(p.text, data)
	}
	p.write(`"`)
}
