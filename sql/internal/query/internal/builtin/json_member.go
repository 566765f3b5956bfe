package builtin

import (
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
	return b.Go("field "+name, result, scalar.Strict(pure1(func(text string) any { return parseFields(text)[i] })), record)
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
	start, isQuoted := 1, false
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
			text, start = nil, i+1
		}
	}
	return fields
}
