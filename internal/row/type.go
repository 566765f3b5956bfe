package row

import (
	"errors"
	"fmt"
	"strings"
	"unique"
)

// Kind is one of Iceberg's types, without its parameters. All numbers in a cell are big-endian.
type Kind string

// The primitive kinds, under Iceberg's names, with the bytes of their cells.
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

// The nested kinds. The bytes of their cells are again a Row, in which any cell but a map's key may be NULL.
const (
	Struct Kind = "struct" // a cell for each field, in order
	List   Kind = "list"   // a cell for each element
	Map    Kind = "map"    // two cells for each entry: its key, then its value
)

// MaxDepth is how many structs, lists and maps may lie inside one another.
const MaxDepth = 32

// Type is the type of a column or of a nested field. Write a primitive as a literal, and make the others with
// StructOf, ListOf and MapOf. Types are immutable, and == compares them by structure.
type Type struct {
	Kind Kind
	// Precision and Scale are a Decimal's.
	Precision, Scale int

	// fields is zero for a primitive.
	fields unique.Handle[fieldList]
}

// Field is a part of a nested type. A list has the one field "element", and a map has "key" and "value".
type Field struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
}

// fieldList is a linked list whose links are interned, so equal lists have equal handles.
type fieldList struct {
	first Field
	rest  unique.Handle[fieldList]
}

var noFields unique.Handle[fieldList]

// StructOf returns the type of a struct.
func StructOf(fields ...Field) Type { return nestedType(Struct, fields...) }

// ListOf returns the type of a list.
func ListOf(element Type) Type { return nestedType(List, Field{"element", element}) }

// MapOf returns the type of a map.
func MapOf(key, value Type) Type { return nestedType(Map, Field{"key", key}, Field{"value", value}) }

func nestedType(kind Kind, fields ...Field) Type {
	t := Type{Kind: kind}
	for i := len(fields) - 1; i >= 0; i-- {
		t.fields = unique.Make(fieldList{fields[i], t.fields})
	}
	return t
}

// NumericType returns what holds Postgres's numeric(precision, scale): a decimal if that fits, or else a string.
func NumericType(precision, scale int) Type {
	const mostDigits = 38
	precision = max(precision-min(scale, 0), scale)
	if precision > mostDigits {
		return Type{Kind: String}
	}
	return Type{Kind: Decimal, Precision: precision, Scale: max(scale, 0)}
}

// IsNested reports whether the type is a struct, a list or a map.
func (t Type) IsNested() bool { return t.Kind == Struct || t.Kind == List || t.Kind == Map }

// IsList reports whether the type is a list.
func (t Type) IsList() bool { return t.Kind == List }

// Element returns the type of a list's elements. Of any other type it returns the type itself.
func (t Type) Element() Type {
	if t.Kind != List {
		return t
	}
	return t.fields.Value().first.Type
}

// Fields returns the parts of a nested type in a new slice, and nil for a primitive.
func (t Type) Fields() []Field {
	var fields []Field
	for link := t.fields; link != noFields; link = link.Value().rest {
		fields = append(fields, link.Value().first)
	}
	return fields
}

// countNested returns the number of fields inside the type, at all depths.
func (t Type) countNested() int {
	count := 0
	for _, field := range t.Fields() {
		count += 1 + field.Type.countNested()
	}
	return count
}

// Check returns an error for a type that cannot be stored: one that is nested more than MaxDepth deep, or has a
// struct without fields or with two fields of one name.
func (t Type) Check() error { return t.check(MaxDepth) }

func (t Type) check(depthLeft int) error {
	if !t.IsNested() {
		return nil
	}
	if depthLeft == 0 {
		return fmt.Errorf("structs, lists and maps are nested more than %d deep", MaxDepth)
	}
	if t.fields == noFields {
		return errors.New("a struct has no fields")
	}
	seen := map[string]bool{}
	for _, field := range t.Fields() {
		if seen[field.Name] {
			return fmt.Errorf("a struct has two fields named %q", field.Name)
		}
		seen[field.Name] = true
		if err := field.Type.check(depthLeft - 1); err != nil {
			return err
		}
	}
	return nil
}

// Width returns the size of every value of the type, or 0 if it varies.
func (t Type) Width() int {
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

// CanIdentify reports whether a column of the type may be an identifier field. Iceberg rules out floating point
// and nested types, and a decimal, date or time may one day hold a value that has to be adjusted.
func (t Type) CanIdentify() bool {
	switch t.Kind {
	case Boolean, Int, Long, UUID, String, Binary:
		return true
	default:
		return false
	}
}

// PromotesTo reports whether Iceberg lets a field of the type take a wider one.
func (t Type) PromotesTo(wider Type) bool {
	switch t.Kind {
	case Int:
		return wider.Kind == Long
	case Float:
		return wider.Kind == Double
	case Decimal:
		return wider.Kind == Decimal && t.Scale == wider.Scale && t.Precision < wider.Precision
	default:
		return false
	}
}

// String spells the type as Iceberg does.
func (t Type) String() string {
	if t.Kind == Decimal {
		return fmt.Sprintf("decimal(%d, %d)", t.Precision, t.Scale)
	}
	if !t.IsNested() {
		return string(t.Kind)
	}
	var parts []string
	for _, field := range t.Fields() {
		part := field.Type.String()
		if t.Kind == Struct {
			part = field.Name + ": " + part
		}
		parts = append(parts, part)
	}
	return fmt.Sprintf("%s<%s>", t.Kind, strings.Join(parts, ", "))
}
