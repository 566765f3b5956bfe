package schema

import (
	"testing"

	spec "github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"serac/internal/row"
)

func TestColumnsSurviveTheirSchema(t *testing.T) {
	text := row.Type{Kind: row.String}
	columns := NumberAfresh([]row.Column{
		{Name: "id", Type: row.Type{Kind: row.Decimal, Precision: 9, Scale: 2}, Identifier: true},
		{Name: "tags", Type: row.ListOf(text), Postgres: row.PostgresType{OID: 1009}},
		{Name: "tags.element", Type: text},
	})
	made := New(0, columns)
	types, err := EncodeTypes(columns)
	require.NoError(t, err)
	back, err := Columns(made, spec.Properties{TypesProperty: types})
	require.NoError(t, err)
	require.Equal(t, columns, back)
	require.Equal(t, 3, FieldIDNamed(columns, "tags_element"))
	require.Equal(t, 4, FieldIDNamed(columns, "tags.element"))
	require.Equal(t, 5, NumberFields(append(columns, row.Column{Name: "new", Type: text}), 4)[3].FieldID)
}

func TestATypeThatSeracLacksIsRefused(t *testing.T) {
	_, err := Columns(spec.NewSchema(0, spec.NestedField{ID: 1, Name: "f", Type: spec.FixedTypeOf(4)}), nil)
	require.ErrorContains(t, err, `column "f" has type fixed[4], which Serac cannot read`)
}
