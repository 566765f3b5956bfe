package convert

import (
	"fmt"
	"strings"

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
		"geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon",
		"geometrycollection", "geomcollection":
		return "bytes"
	case "char", "binary", "decimal", "float", "double", "bit", "year", "date", "time", "datetime", "timestamp",
		"enum", "set", "json", "uuid", "inet4", "inet6":
		return t.Name
	default:
		return ""
	}
}

// IsKnown reports whether Serac can read the type. That excludes MariaDB's compressed columns and old forms of time,
// which MariaDB marks with a comment.
func (t Type) IsKnown() bool { return t.family() != "" && !strings.HasSuffix(t.Full, "*/") }

// IsInteger reports whether the type is one of TINYINT to BIGINT.
func (t Type) IsInteger() bool { return t.family() == "integer" }

var kindOfFamily = map[string]row.Kind{
	"bytes":     row.Binary,
	"binary":    row.Binary,
	"bit":       row.Binary,
	"float":     row.Float,
	"double":    row.Double,
	"year":      row.Int,
	"date":      row.Date,
	"datetime":  row.Timestamp,
	"timestamp": row.Timestamptz,
	"uuid":      row.UUID,
}

// Stored returns the type in Iceberg.
func (t Type) Stored() row.Type {
	if kind, listed := kindOfFamily[t.family()]; listed {
		return row.Type{Kind: kind}
	}
	switch {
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

var postgresTypes = map[row.Kind]row.PostgresType{
	row.Int:         {Name: "integer", OID: pgtype.Int4OID},
	row.Long:        {Name: "bigint", OID: pgtype.Int8OID},
	row.Float:       {Name: "real", OID: pgtype.Float4OID},
	row.Double:      {Name: "double precision", OID: pgtype.Float8OID},
	row.Date:        {Name: "date", OID: pgtype.DateOID},
	row.UUID:        {Name: "uuid", OID: pgtype.UUIDOID},
	row.Timestamp:   {Name: "timestamp without time zone", OID: pgtype.TimestampOID},
	row.Timestamptz: {Name: "timestamp with time zone", OID: pgtype.TimestamptzOID},
	row.String:      {Name: "text", OID: pgtype.TextOID},
	row.Binary:      {Name: "bytea", OID: pgtype.ByteaOID},
}

// Shown returns the Postgres type under which Serac describes the column.
func (t Type) Shown() row.PostgresType {
	// A DECIMAL is a numeric even if it is too wide for Iceberg's, and stored as text.
	if t.Name == "decimal" {
		return postgresNumeric(t.Precision, t.Scale)
	}
	stored := t.Stored()
	if stored.Kind == row.Decimal {
		return postgresNumeric(stored.Precision, stored.Scale)
	}
	shown := postgresTypes[stored.Kind]
	shown.Modifier = -1
	return shown
}

func postgresNumeric(precision, scale int) row.PostgresType {
	const lengthBytes = 4
	return row.PostgresType{
		Name:     fmt.Sprintf("numeric(%d,%d)", precision, scale),
		OID:      pgtype.NumericOID,
		Modifier: int32(precision<<16|scale) + lengthBytes,
	}
}

// WidensTo reports whether a change of type leaves every value, and every file that holds one, as it is.
func (t Type) WidensTo(now Type) bool {
	from := t.Stored()
	to := now.Stored()
	keepsFiles := from == to || from.PromotesTo(to)
	keepsText := t.Charset == now.Charset || t.isUTF8() && now.Charset == "utf8mb4"
	if t.family() != now.family() || !keepsFiles || !keepsText {
		return false
	}
	switch t.family() {
	case "integer":
		if t.Unsigned == now.Unsigned {
			return integerBytes[t.Name] <= integerBytes[now.Name]
		}
		return t.Unsigned && integerBytes[t.Name] < integerBytes[now.Name]
	case "decimal":
		return t.Scale == now.Scale && t.Precision <= now.Precision && (t.Unsigned || !now.Unsigned)
	case "char", "text":
		// The length of a TEXT counts bytes, and a character has up to four.
		if t.Name == "varchar" && now.Name != "varchar" {
			return 4*t.Length <= now.Length
		}
		return t.Length <= now.Length
	case "bytes":
		if t.Length == 0 || t.Name == "vector" || now.Name == "vector" {
			return t == now
		}
		return t.Length <= now.Length
	case "datetime":
		return t.Scale <= now.Scale
	case "timestamp":
		// MySQL converts it by way of the session's time zone, which merges the two hours where clocks go back.
		return t.Scale == now.Scale
	case "enum", "set":
		// The catalog shows some characters as a question mark, so such labels cannot be compared.
		if strings.Contains(t.Full, "?") {
			return false
		}
		return t.Full == now.Full || strings.HasPrefix(now.Full, strings.TrimSuffix(t.Full, ")")+",")
	default:
		return t == now
	}
}

func (t Type) isUTF8() bool { return strings.HasPrefix(t.Charset, "utf8") }

// isShortYear reports whether the type is YEAR(2). MariaDB stores the century of such a year and does not show it.
func (t Type) isShortYear() bool { return t.Full == "year(2)" }

// MayCoincide reports whether two values may become the same cell without an adjustment, as in the character sets
// that have two codes for one character.
func (t Type) MayCoincide() bool {
	return isMultibyte(t.Charset) || t.Charset == "armscii8" || t.Charset == "tis620" || t.isShortYear()
}
