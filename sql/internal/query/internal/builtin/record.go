package builtin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// Outside FROM, json_each and its kin give each member of an object as a record, which is held as its text.

const memberTypePrefix = "record of key and "

var memberFields = []string{"key", "value"}

func memberValueType(record datum.Type) (datum.Type, bool) {
	name, isMember := strings.CutPrefix(record.Opaque, memberTypePrefix)
	if !isMember || record.Array {
		return datum.Type{}, false
	}
	return datum.ByName(name)
}

// FieldNames returns the fields that (row).* stands for.
func FieldNames(record datum.Type) []string {
	if _, isMember := memberValueType(record); !isMember {
		scalar.Refuse("taking the parts of a value of type %s", record)
	}
	return memberFields
}

// members returns a list of records, given one of keys and one of values.
func members(b *scalar.Builder, keys, values scalar.Expr) scalar.Expr {
	records := datum.Type{
		OID: pgtype.RecordOID, Opaque: memberTypePrefix + values.Type.Element().String(), Array: true, Modifier: -1,
	}
	return b.Go("members", records, scalar.Strict(pure2(func(keys, values []any) (texts []any) {
		for i, key := range keys {
			texts = append(texts, "("+recordField(key)+","+recordField(values[i])+")")
		}
		return texts
	})), keys, values)
}

func memberField(b *scalar.Builder, record scalar.Expr, name string, value datum.Type) scalar.Expr {
	i := slices.Index(memberFields, name)
	if i < 0 {
		scalar.Failf(pgerror.UndefinedColumn, `could not identify column "%s" in record data type`, name)
	}
	result := []datum.Type{datum.Text, value}[i]
	return b.Go("field "+name, result,
		scalar.Strict(pure1(func(text string) any { return parseFields(text)[i] })), record)
}

var fieldEscaper = strings.NewReplacer(`\`, `\\`, `"`, `""`)

// recordField writes a text as a field of a record, where NULL is nothing at all.
func recordField(value any) string {
	text, isText := value.(string)
	if isText && (text == "" || strings.ContainsAny(text, "\"\\(), \t\n\r\v\f")) {
		return `"` + fieldEscaper.Replace(text) + `"`
	}
	return text
}

// parseFields reads a record whose fields recordField has written.
func parseFields(record string) (fields []any) {
	var text []byte
	start := 1
	isQuoted := false
	for i := 1; i < len(record); i++ {
		switch c := record[i]; {
		case isQuoted && (c == '\\' || c == '"' && record[i+1] == '"'):
			i++
			text = append(text, c)
		case c == '"':
			isQuoted = !isQuoted
		case isQuoted || c != ',' && c != ')':
			text = append(text, c)
		case i == start:
			fields = append(fields, nil)
			start = i + 1
		default:
			fields = append(fields, string(text))
			text = nil
			start = i + 1
		}
	}
	return fields
}

// pairTypes has the type of x in each kind of row that _pg_expandarray gives.
var pairTypes = map[string]datum.Type{
	"record of int2": datum.Int2,
	"record of int4": datum.Int4,
	"record of oid":  datum.OID,
}

// expandArray pairs each element x with its position n. Drivers use it on the columns of keys.
func expandArray(c call) scalar.Expr {
	for name, element := range pairTypes {
		if c.args[0].Type.Element().Is(element) {
			c.result = datum.Type{OID: pgtype.RecordOID, Opaque: name, Array: true, Modifier: -1}
		}
	}
	return c.computed(pure1(func(elements []any) (pairs []any) {
		for i, x := range elements {
			pairs = append(pairs, fmt.Sprintf("(%s,%d)", datum.Format(datum.Int8, x, nil), i+1))
		}
		return pairs
	}))
}

// Field is (row).name, for the rows of _pg_expandarray, and of json_each and its kin.
func Field(b *scalar.Builder, row scalar.Expr, name string) scalar.Expr {
	if value, isMember := memberValueType(row.Type); isMember {
		return memberField(b, row, name, value)
	}
	x, isPair := pairTypes[row.Type.Opaque]
	if !isPair || name != "x" && name != "n" {
		scalar.Refuse("taking a part of a value of type %s", row.Type)
	}
	if name == "n" {
		return b.SQL(datum.Int4, "CAST(split_part(trim($1, '()'), ',', 2) AS INTEGER)", row)
	}
	return scalar.Stored(b.SQL(x, "nullif(split_part(trim($1, '()'), ',', 1), '')", row).SQL, x)
}
