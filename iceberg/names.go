package iceberg

import (
	"slices"
	"strings"

	spec "github.com/apache/iceberg-go"

	"serac/internal/row"
)

// Iceberg calls the elements of a list "tags" "tags.element", and no engine opens a table in which a column has that
// name too. Such a column's field is named "tags_element", and its doc string has the column's own name.
const (
	elementSuffix = ".element"
	ownNameDoc    = "Serac's name for this column: "
)

// nameFields renames the fields whose names are those of a list's elements.
func nameFields(fields []spec.NestedField) {
	taken := map[string]bool{}
	elements := map[string]bool{}
	for _, field := range fields {
		taken[field.Name] = true
		if _, isList := field.Type.(*spec.ListType); isList {
			elements[field.Name+elementSuffix] = true
		}
	}
	for i, field := range fields {
		if !elements[field.Name] {
			continue
		}
		name := withoutDots(field.Name)
		for taken[name] {
			name += "_"
		}
		taken[name] = true
		fields[i].Name = name
		fields[i].Doc = ownNameDoc + field.Name
	}
}

func withoutDots(name string) string { return strings.ReplaceAll(name, ".", "_") }

// columnName undoes nameFields, unless another engine has renamed the field since.
func columnName(field spec.NestedField) string {
	own, isRenamed := strings.CutPrefix(field.Doc, ownNameDoc)
	if isRenamed && strings.TrimRight(field.Name, "_") == withoutDots(own) {
		return own
	}
	return field.Name
}

// withFieldNames returns the columns under the names that they have in Iceberg, which data files need too.
func withFieldNames(columns []row.Column) []row.Column {
	if !slices.ContainsFunc(columns, func(c row.Column) bool { return strings.HasSuffix(c.Name, elementSuffix) }) {
		return columns
	}
	columns = slices.Clone(columns)
	for i, field := range newSchema(0, columns).Fields() {
		columns[i].Name = field.Name
	}
	return columns
}

// fieldIDNamed returns the id of the field, nested or not, that has a name in Iceberg, or 0.
func fieldIDNamed(columns []row.Column, name string) int {
	for _, column := range withFieldNames(columns) {
		if column.Name == name {
			return column.FieldID
		}
		if column.Type.IsList() && column.Name+elementSuffix == name {
			return column.NestedIDs.List()[0]
		}
	}
	return 0
}
