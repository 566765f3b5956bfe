package convert

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"serac/internal/row"
)

// A row's hash is the first 8 bytes of the SHA-256 of its form, which SQL and Go both make. The form is the fields of
// its values, with commas between them:
//
//	NULL                             N
//	a number, a date or a time       its text, which has no comma
//	up to inlineBytes                the length, and then the bytes
//	more                             the length, and then their SHA-256 in hex
//	what is costly to make twice     only the SHA-256, since SQL has no way to name a value
//
// Text is in UTF-8. Where the server cannot make a field exactly, it writes a question mark, as no form of Go's has.
const (
	nullField = "N"
	// inlineBytes is the least max_allowed_packet, beyond which the server's functions may give NULL.
	inlineBytes = 1024
)

// Hashed is one column's part in the hash of a row.
type Hashed struct {
	// fields are SQL. One that gives NULL is left out.
	fields []string
	// appendValue makes the same of a cell's value.
	appendValue func(to, value []byte) []byte
}

// Hashed returns the part of a column of the type.
func (t Type) Hashed(quoted string, nullable bool) Hashed {
	orNull := func(sql string) string {
		if nullable {
			return "IFNULL(" + sql + ",'" + nullField + "')"
		}
		return sql
	}
	if printValue := t.printer(); printValue != nil {
		return Hashed{fields: []string{orNull(t.exactText(quoted))}, appendValue: printValue}
	}
	var fields []string
	value := t.Expression(quoted)
	switch {
	case t.Name == "decimal":
		value = t.exactText(quoted)
	case t.isConverted():
		value = "CONVERT(" + quoted + " USING utf8mb4)"
		fields = t.conversionCheck(quoted, value)
	}
	inBinary := "CAST(" + value + " AS BINARY)"
	switch {
	case t.isShort():
		fields = append(fields, orNull("LENGTH("+value+")"), inBinary)
	case t.Length > 0 && t.Name != "vector" && !t.isConverted():
		const inlineOrDigest = "IF(LENGTH(%s)>%d,SHA2(%[1]s,256),%[3]s)"
		fields = append(fields, orNull("LENGTH("+value+")"), fmt.Sprintf(inlineOrDigest, value, inlineBytes, inBinary))
	default:
		if t.family() == "bytes" {
			value = inBinary
		}
		const digest = "IFNULL(SHA2(%s,256),IF(ISNULL(%s),'%s','?'))"
		return Hashed{fields: append(fields, fmt.Sprintf(digest, value, quoted, nullField)), appendValue: appendDigest}
	}
	if t.Name == "inet4" || t.Name == "inet6" {
		return Hashed{fields: fields, appendValue: appendAddressFields}
	}
	return Hashed{fields: fields, appendValue: appendBytesFields}
}

// exactText is SQL for a number or a time whose text is that of its printer.
func (t Type) exactText(quoted string) string {
	switch {
	case t.Name == "float" || t.Name == "double":
		return scaledSQL(quoted)
	// The column's own text has leading zeros.
	case t.Name == "year" || strings.Contains(t.Full, "zerofill"):
		return quoted + "+0"
	default:
		return quoted
	}
}

// isConverted reports whether the type's text has other bytes in a cell than on the server.
func (t Type) isConverted() bool { return t.Charset != "" && t.Charset != "binary" && !t.isUTF8() }

// isShort reports whether no value that is stored as text or bytes has more than inlineBytes.
func (t Type) isShort() bool {
	const characterBytes = 4
	switch t.family() {
	case "decimal", "time", "bit", "uuid", "inet4", "inet6":
		return true
	default:
		return t.Length > 0 && t.Length <= inlineBytes/characterBytes && t.Name != "vector"
	}
}

// conversionCheck returns a field that marks text which Unicode cannot hold. Its conversion has question marks, and so
// equals that of other text. Unicode has all of latin1.
func (t Type) conversionCheck(quoted, converted string) []string {
	if t.Charset == "latin1" {
		return nil
	}
	const check = "IF(ISNULL(%s) OR CAST(CONVERT(%s USING `%s`) AS BINARY)=CAST(%[1]s AS BINARY),NULL,'?')"
	return []string{fmt.Sprintf(check, quoted, converted, strings.ReplaceAll(t.Charset, "`", "``"))}
}

func appendDigest(to, value []byte) []byte {
	sum := sha256.Sum256(value)
	return hex.AppendEncode(to, sum[:])
}

func appendBytesFields(to, value []byte) []byte {
	to = append(strconv.AppendInt(to, int64(len(value)), 10), ',')
	if len(value) > inlineBytes {
		return appendDigest(to, value)
	}
	return append(to, value...)
}

// appendAddressFields marks text that no address is stored as, which the column may have had under another type.
func appendAddressFields(to, value []byte) []byte {
	address, err := netip.ParseAddr(string(value))
	if err != nil || address.Zone() != "" || address.String() != string(value) {
		return appendBytesFields(append(to, '!'), value)
	}
	return appendBytesFields(to, address.AsSlice())
}

// HashSQL returns an expression for the hash of some columns, as a BIGINT UNSIGNED. It is 0 for a row whose form is
// beyond max_allowed_packet, which so differs from its replica.
func HashSQL(columns []Hashed) string {
	var fields []string
	for _, c := range columns {
		fields = append(fields, c.fields...)
	}
	form := "''"
	if len(fields) > 0 {
		form = "CONCAT_WS(_binary','," + strings.Join(fields, ",") + ")"
	}
	return "CAST(IFNULL(CONV(LEFT(SHA2(" + form + ",256),16),16,10),'0') AS UNSIGNED)"
}

// NewHasher returns what HashSQL computes. The columns' values are in the cells with the given numbers.
func NewHasher(columns []Hashed, numbers []int) func(cells []row.Cell) uint64 {
	var form []byte
	return func(cells []row.Cell) uint64 {
		form = form[:0]
		for i, c := range columns {
			if i > 0 {
				form = append(form, ',')
			}
			if cell := cells[numbers[i]]; cell.IsNull() {
				form = append(form, nullField...)
			} else {
				form = c.appendValue(form, cell.Value())
			}
		}
		sum := sha256.Sum256(form)
		return binary.BigEndian.Uint64(sum[:])
	}
}
