// Package convert turns MySQL's values into cells. A value comes in one of two forms, that of a row event and that of a
// prepared statement's result, and both end in the same code. A reader panics if its input is cut short.
package convert

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/jackc/pgx/v5/pgtype"

	"serac/internal/row"
)

// Type is a column's type, as information_schema has it.
type Type struct {
	// Name is the bare one, such as int, and Full has all that follows it.
	Name     string `json:"name"`
	Full     string `json:"full"`
	Charset  string `json:"charset,omitempty"`
	Unsigned bool   `json:"unsigned,omitempty"`
	// Length counts characters or bytes. Scale counts the digits of a fraction, of a second too.
	Length    int64 `json:"length,omitempty"`
	Precision int   `json:"precision,omitempty"`
	Scale     int   `json:"scale,omitempty"`
}

var integerBytes = map[string]int{"tinyint": 1, "smallint": 2, "mediumint": 3, "int": 4, "bigint": 8}

// family groups the types that are read alike. It is "" for one that is not known.
func (t Type) family() string {
	switch t.Name {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		return "integer"
	case "varchar", "tinytext", "text", "mediumtext", "longtext":
		return "text"
	case "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "vector",
		"geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection":
		return "bytes"
	case "char", "binary", "decimal", "float", "double", "bit", "year", "date", "time", "datetime", "timestamp", "enum", "set", "json", "uuid", "inet4", "inet6":
		return t.Name
	default:
		return ""
	}
}

// IsKnown is false for MariaDB's compressed columns and old forms of time too, which it marks with a comment.
func (t Type) IsKnown() bool { return t.family() != "" && !strings.HasSuffix(t.Full, "*/") }

// IsInteger reports whether the type is one of the five.
func (t Type) IsInteger() bool { return t.family() == "integer" }

var kinds = map[string]row.Kind{
	"bytes": row.Binary, "binary": row.Binary, "bit": row.Binary, "float": row.Float, "double": row.Double, "year": row.Int,
	"date": row.Date, "datetime": row.Timestamp, "timestamp": row.Timestamptz, "uuid": row.UUID,
}

// Stored returns the type in Iceberg.
func (t Type) Stored() row.Type {
	switch kind, listed := kinds[t.family()]; {
	case listed:
		return row.Type{Kind: kind}
	case t.Name == "decimal":
		return row.NumericType(t.Precision, t.Scale)
	case t.Name == "bigint" && t.Unsigned:
		return row.NumericType(20, 0)
	case t.Name == "bigint", t.Name == "int" && t.Unsigned:
		return row.Type{Kind: row.Long}
	case t.IsInteger():
		return row.Type{Kind: row.Int}
	default:
		return row.Type{Kind: row.String}
	}
}

var shownTypes = map[row.Kind]row.PostgresType{
	row.Int: {Name: "integer", OID: pgtype.Int4OID}, row.Long: {Name: "bigint", OID: pgtype.Int8OID}, row.Float: {Name: "real", OID: pgtype.Float4OID},
	row.Double: {Name: "double precision", OID: pgtype.Float8OID}, row.Date: {Name: "date", OID: pgtype.DateOID}, row.UUID: {Name: "uuid", OID: pgtype.UUIDOID},
	row.Timestamp: {Name: "timestamp without time zone", OID: pgtype.TimestampOID}, row.Timestamptz: {Name: "timestamp with time zone", OID: pgtype.TimestamptzOID},
	row.String: {Name: "text", OID: pgtype.TextOID}, row.Binary: {Name: "bytea", OID: pgtype.ByteaOID},
}

// Shown returns the type under which Serac describes the column.
func (t Type) Shown() row.PostgresType {
	stored := t.Stored()
	if t.Name == "decimal" {
		stored = row.Type{Kind: row.Decimal, Precision: t.Precision, Scale: t.Scale}
	}
	if stored.Kind == row.Decimal {
		const lengthBytes = 4
		return row.PostgresType{Name: fmt.Sprintf("numeric(%d,%d)", stored.Precision, stored.Scale), OID: pgtype.NumericOID, Modifier: int32(stored.Precision<<16|stored.Scale) + lengthBytes}
	}
	shown := shownTypes[stored.Kind]
	shown.Modifier = -1
	return shown
}

// WidensTo reports whether a change of type leaves every value, and every file that holds one, as it is.
func (t Type) WidensTo(now Type) bool {
	from, to := t.Stored(), now.Stored()
	if t.family() != now.family() || from != to && !from.PromotesTo(to) || t.Charset != now.Charset && (!t.isUTF8() || now.Charset != "utf8mb4") {
		return t == now
	}
	switch t.family() {
	case "integer":
		return t.Unsigned == now.Unsigned && integerBytes[t.Name] <= integerBytes[now.Name] || t.Unsigned && integerBytes[t.Name] < integerBytes[now.Name]
	case "decimal":
		return t.Scale == now.Scale && t.Precision <= now.Precision && (t.Unsigned || !now.Unsigned)
	case "char", "text":
		// The length of a TEXT counts bytes, and a character has up to four.
		return t.Length <= now.Length && (t.Name != "varchar" || now.Name == "varchar" || 4*t.Length <= now.Length)
	case "bytes":
		return t == now || t.Length > 0 && t.Length <= now.Length && t.Name != "vector" && now.Name != "vector"
	case "datetime":
		return t.Scale <= now.Scale
	case "timestamp":
		// MySQL converts it by way of the session's time zone, which makes one of the two hours where clocks go back.
		return t.Scale == now.Scale
	case "enum", "set":
		// The catalog shows some characters as a question mark.
		return !strings.Contains(t.Full, "?") && (t.Full == now.Full || strings.HasPrefix(now.Full, strings.TrimSuffix(t.Full, ")")+","))
	default:
		return t == now
	}
}

func (t Type) isUTF8() bool { return strings.HasPrefix(t.Charset, "utf8") }

// isShortYear is for MariaDB, which stores the century of such a year and does not show it.
func (t Type) isShortYear() bool { return t.Full == "year(2)" }

// MayCoincide reports whether two values may become one without an adjustment, as in the character sets with two codes for a character.
func (t Type) MayCoincide() bool {
	return isMultibyte(t.Charset) || t.Charset == "armscii8" || t.Charset == "tis620" || t.isShortYear()
}

// Unrepresentable is a value that Iceberg cannot hold, as the source prints it. The reader has appended the nearest cell.
type Unrepresentable string

func (u Unrepresentable) Error() string { return string(u) }

// Reader appends the value at the start of from as a cell, and returns what follows it.
type Reader func(to row.Row, from []byte) (_ row.Row, rest []byte, _ error)

// content appends a cell for a value whose length was in front of it.
type content func(to row.Row, value []byte) (row.Row, error)

func appendInt32(to row.Row, value int32) row.Row {
	return binary.BigEndian.AppendUint32(append(to, 4, 0, 0, 0), uint32(value))
}

func appendInt64(to row.Row, value int64) row.Row {
	return binary.BigEndian.AppendUint64(append(to, 8, 0, 0, 0), uint64(value))
}

func appendBytes(to row.Row, value []byte) (row.Row, error) { return to.Append(value), nil }

func readFloat(to row.Row, from []byte) (row.Row, []byte, error) {
	return appendInt32(to, int32(binary.LittleEndian.Uint32(from))), from[4:], nil
}

func readDouble(to row.Row, from []byte) (row.Row, []byte, error) {
	return appendInt64(to, int64(binary.LittleEndian.Uint64(from))), from[8:], nil
}

func bigEndian(from []byte) uint64 { return mysql.BFixedLengthInt(from) }

func littleEndian(from []byte) uint64 { return mysql.FixedLengthInt(from) }
