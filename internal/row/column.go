package row

import "fmt"

// Kind is a primitive Iceberg type. All numbers in a cell are big-endian.
type Kind string

// The kinds, under Iceberg's names, with the bytes of their cells.
const (
	Boolean     Kind = "boolean"     // 0 or 1
	Int         Kind = "int"         // int32
	Long        Kind = "long"        // int64
	Float       Kind = "float"       // IEEE 754, 4 bytes
	Double      Kind = "double"      // IEEE 754, 8 bytes
	Decimal     Kind = "decimal"     // the unscaled value as an int128
	Date        Kind = "date"        // int32 days since 1970
	Time        Kind = "time"        // int64 microseconds since midnight
	Timestamp   Kind = "timestamp"   // int64 microseconds since 1970
	Timestamptz Kind = "timestamptz" // the same, in UTC
	UUID        Kind = "uuid"        // 16 bytes
	String      Kind = "string"      // UTF-8
	Binary      Kind = "binary"
)

// Type is a Kind, or a list of that Kind with optional elements.
type Type struct {
	Kind      Kind `json:"kind"`
	Precision int  `json:"precision,omitempty"`
	Scale     int  `json:"scale,omitempty"`
	List      bool `json:"list,omitempty"`
}

// NumericType returns what holds Postgres's numeric(precision, scale): a decimal if that fits, or else a string.
func NumericType(precision, scale int) Type {
	const mostDigits = 38
	if precision = max(precision-min(scale, 0), scale); precision > mostDigits {
		return Type{Kind: String}
	}
	return Type{Kind: Decimal, Precision: precision, Scale: max(scale, 0)}
}

// Width returns the size of every value of the type, or 0 if it varies.
func (t Type) Width() int {
	if t.List {
		return 0
	}
	switch t.Kind {
	case Boolean:
		return 1
	case Int, Float, Date:
		return 4
	case Long, Double, Time, Timestamp, Timestamptz:
		return 8
	case Decimal, UUID:
		return 16
	default:
		return 0
	}
}

// CanIdentify reports whether a column of the type may be an identifier field: Iceberg rules out
// floating point, and the others may one day hold a value that has to be adjusted.
func (t Type) CanIdentify() bool {
	switch t.Kind {
	case Boolean, Int, Long, UUID, String, Binary:
		return !t.List
	default:
		return false
	}
}

// String spells the type as Iceberg does.
func (t Type) String() string {
	name := string(t.Kind)
	if t.Kind == Decimal {
		name = fmt.Sprintf("decimal(%d, %d)", t.Precision, t.Scale)
	}
	if t.List {
		return "list<" + name + ">"
	}
	return name
}

// Column is a column of a table.
type Column struct {
	Name     string       `json:"name"`
	Type     Type         `json:"type"`
	Postgres PostgresType `json:"postgres"`
	// Identifier marks Iceberg's identifier fields. They alone are required.
	Identifier bool `json:"identifier,omitempty"`
	// FieldID and ElementID are assigned when the Iceberg table is made.
	FieldID   int `json:"-"`
	ElementID int `json:"-"`
}

// PromotesTo reports whether Iceberg lets a field of the type take a wider one.
func (t Type) PromotesTo(wider Type) bool {
	return !t.List && !wider.List && (t.Kind == Int && wider.Kind == Long || t.Kind == Float && wider.Kind == Double ||
		t.Kind == Decimal && wider.Kind == Decimal && t.Scale == wider.Scale && t.Precision < wider.Precision)
}
