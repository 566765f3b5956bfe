package schema

import (
	"slices"
	"strings"

	spec "github.com/apache/iceberg-go"

	"serac/internal/row"
)

// Iceberg calls a nested field by its path, such as "tags.element" for the elements of the list "tags", and no
// engine opens a table in which a column has that name too. Such a column's field is named "tags_element", and
// its doc string is ownNameDoc followed by the column's own name.
const ownNameDoc = "Serac's name for this column: "

// nestedPaths returns the id of each field inside the columns, by its path.
func nestedPaths(columns []row.Column) map[string]int {
	paths := map[string]int{}
	var add func(path string, parent row.Column)
	add = func(path string, parent row.Column) {
		for _, child := range parent.Children() {
			paths[path+"."+child.Name] = child.FieldID
			add(path+"."+child.Name, child)
		}
	}
	for _, column := range columns {
		add(column.Name, column)
	}
	return paths
}

// renameClashingFields renames those of the columns' fields whose names are the paths of nested fields.
func renameClashingFields(fields []spec.NestedField, columns []row.Column) {
	taken := map[string]bool{}
	for _, field := range fields {
		taken[field.Name] = true
	}
	paths := nestedPaths(columns)
	for i, field := range fields {
		if _, clashes := paths[field.Name]; !clashes {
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

// columnName undoes renameClashingFields, unless another engine has renamed the field since.
func columnName(field spec.NestedField) string {
	own, isRenamed := strings.CutPrefix(field.Doc, ownNameDoc)
	if isRenamed && strings.TrimRight(field.Name, "_") == withoutDots(own) {
		return own
	}
	return field.Name
}

// WithFieldNames returns the columns under the names that they have in Iceberg, which data files need too.
func WithFieldNames(columns []row.Column) []row.Column {
	if !slices.ContainsFunc(columns, func(c row.Column) bool { return strings.Contains(c.Name, ".") }) {
		return columns
	}
	columns = slices.Clone(columns)
	for i, field := range New(0, columns).Fields() {
		columns[i].Name = field.Name
	}
	return columns
}

// FieldIDNamed returns the id of the field, nested or not, that has a name in Iceberg, or 0.
func FieldIDNamed(columns []row.Column, name string) int {
	columns = WithFieldNames(columns)
	for _, column := range columns {
		if column.Name == name {
			return column.FieldID
		}
	}
	return nestedPaths(columns)[name]
}
