package iceberg

import (
	"encoding/json"
	"fmt"
	"slices"

	spec "github.com/apache/iceberg-go"

	"serac/internal/row"
)

// typesProperty holds each field's Postgres type, as a JSON object by field id.
const typesProperty = "serac.postgres-types"

var primitives = map[row.Kind]spec.Type{
	row.Boolean:     spec.PrimitiveTypes.Bool,
	row.Int:         spec.PrimitiveTypes.Int32,
	row.Long:        spec.PrimitiveTypes.Int64,
	row.Float:       spec.PrimitiveTypes.Float32,
	row.Double:      spec.PrimitiveTypes.Float64,
	row.Date:        spec.PrimitiveTypes.Date,
	row.Time:        spec.PrimitiveTypes.Time,
	row.Timestamp:   spec.PrimitiveTypes.Timestamp,
	row.Timestamptz: spec.PrimitiveTypes.TimestampTz,
	row.UUID:        spec.PrimitiveTypes.UUID,
	row.String:      spec.PrimitiveTypes.String,
	row.Binary:      spec.PrimitiveTypes.Binary,
}

// NumberFields gives ids after lastID to the columns that have none.
func NumberFields(columns []row.Column, lastID int) []row.Column {
	columns = slices.Clone(columns)
	for i := range columns {
		if column := &columns[i]; column.FieldID == 0 {
			lastID++
			if column.FieldID = lastID; column.Type.IsList() {
				lastID++
				column.NestedIDs = row.NewFieldIDs(lastID)
			}
		}
	}
	return columns
}

// numberAfresh gives the ids that a REST catalog would: first to the columns, and then to their elements.
func numberAfresh(columns []row.Column) []row.Column {
	columns, lastID := slices.Clone(columns), len(columns)
	for i := range columns {
		if columns[i].FieldID, columns[i].NestedIDs = i+1, ""; columns[i].Type.IsList() {
			lastID++
			columns[i].NestedIDs = row.NewFieldIDs(lastID)
		}
	}
	return columns
}

func newSchema(id int, columns []row.Column) *spec.Schema {
	var fields []spec.NestedField
	var identifiers []int
	for _, column := range columns {
		element := column.Type.Element()
		fieldType := primitives[element.Kind]
		if element.Kind == row.Decimal {
			fieldType = spec.DecimalTypeOf(element.Precision, element.Scale)
		}
		if column.Type.IsList() {
			fieldType = &spec.ListType{ElementID: append(column.NestedIDs.List(), 0)[0], Element: fieldType}
		}
		if column.Identifier {
			identifiers = append(identifiers, column.FieldID)
		}
		fields = append(fields, spec.NestedField{ID: column.FieldID, Name: column.Name, Type: fieldType, Required: column.Identifier})
	}
	nameFields(fields)
	return spec.NewSchemaWithIdentifiers(id, identifiers, fields...)
}

func encodeTypes(schema *spec.Schema, columns []row.Column) (string, error) {
	types := map[int]row.PostgresType{}
	for i, field := range schema.Fields() {
		types[field.ID] = columns[i].Postgres
	}
	encoded, err := json.Marshal(types)
	return string(encoded), err
}

func columnsOf(schema *spec.Schema, properties spec.Properties) ([]row.Column, error) {
	var types map[int]row.PostgresType
	if err := json.Unmarshal([]byte(properties.Get(typesProperty, "{}")), &types); err != nil {
		return nil, fmt.Errorf("property %s: %w", typesProperty, err)
	}
	var columns []row.Column
	for _, field := range schema.Fields() {
		column := row.Column{
			Name: columnName(field), Postgres: types[field.ID], FieldID: field.ID,
			Identifier: slices.Contains(schema.IdentifierFieldIDs, field.ID),
		}
		primitive := field.Type
		if list, isList := primitive.(*spec.ListType); isList {
			column.NestedIDs, primitive = row.NewFieldIDs(list.ElementID), list.Element
		}
		if decimal, isDecimal := primitive.(spec.DecimalType); isDecimal {
			column.Type.Kind, column.Type.Precision, column.Type.Scale = row.Decimal, decimal.Precision(), decimal.Scale()
		} else if column.Type.Kind = row.Kind(primitive.String()); primitives[column.Type.Kind] == nil {
			return nil, fmt.Errorf("column %q has type %s, which Serac cannot read", field.Name, field.Type)
		}
		if column.NestedIDs != "" {
			column.Type = row.ListOf(column.Type)
		}
		columns = append(columns, column)
	}
	return columns, nil
}

// FieldNames returns the names that a field has in all schemas that the table still lists.
func (t *Table) FieldNames(id int) (names []string) {
	for _, schema := range t.metadata.Schemas() {
		field, found := schema.FindFieldByID(id)
		if found && !slices.Contains(names, field.Name) {
			names = append(names, field.Name)
		}
	}
	return names
}
