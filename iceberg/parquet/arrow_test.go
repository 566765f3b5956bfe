package parquet

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/require"

	"serac/internal/row"
)

// Arrow's Parquet library shares no code with the one under this package, so the tests take it as the judge.

const arrowFieldID = "PARQUET:field_id"

func readWithArrow(t *testing.T, file []byte) arrow.Table {
	table, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(file), nil, pqarrow.ArrowReadProperties{},
		memory.DefaultAllocator)
	require.NoError(t, err)
	t.Cleanup(table.Release)
	return table
}

func writeWithArrow(t *testing.T, table arrow.Table, options ...arrowparquet.WriterProperty) []byte {
	var file bytes.Buffer
	properties := arrowparquet.NewWriterProperties(options...)
	require.NoError(t, pqarrow.WriteTable(table, &file, table.NumRows()/2+1, properties, pqarrow.DefaultWriterProps()))
	return file.Bytes()
}

func arrowField(id int, name string, of arrow.DataType, nullable bool) arrow.Field {
	metadata := arrow.NewMetadata([]string{arrowFieldID}, []string{strconv.Itoa(id)})
	return arrow.Field{Name: name, Type: of, Nullable: nullable, Metadata: metadata}
}

func arrowTable(t *testing.T, field arrow.Field, rowsAsJSON string) arrow.Table {
	table, err := array.TableFromJSON(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{field}, nil),
		[]string{rowsAsJSON})
	require.NoError(t, err)
	t.Cleanup(table.Release)
	return table
}

func packArrowRows(t *testing.T, table arrow.Table) []row.Row {
	rows := make([]row.Row, table.NumRows())
	for column := range int(table.NumCols()) {
		number := 0
		for _, chunk := range table.Column(column).Data().Chunks() {
			for i := range chunk.Len() {
				rows[number] = appendArrowCell(t, rows[number], chunk, i)
				number++
			}
		}
	}
	return rows
}

func appendArrowCell(t *testing.T, r row.Row, values arrow.Array, i int) row.Row {
	if values.IsNull(i) {
		return r.AppendNull()
	}
	r, mark := r.Open()
	switch values := values.(type) {
	case *array.Struct:
		for field := range values.NumField() {
			r = appendArrowCell(t, r, values.Field(field), i)
		}
	case *array.Map:
		for entry, end := values.ValueOffsets(i); entry < end; entry++ {
			r = appendArrowCell(t, r, values.Keys(), int(entry))
			r = appendArrowCell(t, r, values.Items(), int(entry))
		}
	case *array.List:
		for element, end := values.ValueOffsets(i); element < end; element++ {
			r = appendArrowCell(t, r, values.ListValues(), int(element))
		}
	default:
		r = append(r, arrowPrimitive(t, values, i)...)
	}
	r.Close(mark)
	return r
}

func arrowPrimitive(t *testing.T, values arrow.Array, i int) []byte {
	var value any
	switch values := values.(type) {
	case array.ExtensionArray:
		return arrowPrimitive(t, values.Storage(), i)
	case *array.String:
		return []byte(values.Value(i))
	case *array.Binary:
		return values.Value(i)
	case *array.FixedSizeBinary:
		return values.Value(i)
	case *array.Decimal128:
		return int128(values.Value(i).BigInt())
	case *array.Boolean:
		value = values.Value(i)
	case *array.Int32:
		value = values.Value(i)
	case *array.Int64:
		value = values.Value(i)
	case *array.Float32:
		value = math.Float32bits(values.Value(i))
	case *array.Float64:
		value = math.Float64bits(values.Value(i))
	case *array.Date32:
		value = values.Value(i)
	case *array.Time64:
		value = values.Value(i)
	case *array.Timestamp:
		value = values.Value(i)
	}
	packed, err := binary.Append(nil, binary.BigEndian, value)
	require.NoError(t, err, values.DataType())
	return packed
}

// requireArrowField compares the name, the shape, the nullability and the id of a field and of all inside it.
func requireArrowField(t *testing.T, column row.Column, field arrow.Field, nullable bool) {
	id, _ := field.Metadata.GetValue(arrowFieldID)
	require.Equal(t, strconv.Itoa(column.FieldID), id, column.Name)
	require.Equal(t, column.Name, field.Name)
	require.Equal(t, nullable, field.Nullable, column.Name)
	var inner []arrow.Field
	switch of := field.Type.(type) {
	case *arrow.StructType:
		require.Equal(t, row.Struct, column.Type.Kind)
		inner = of.Fields()
	case *arrow.MapType:
		require.Equal(t, row.Map, column.Type.Kind)
		inner = []arrow.Field{of.KeyField(), of.ItemField()}
	case *arrow.ListType:
		require.Equal(t, row.List, column.Type.Kind)
		inner = []arrow.Field{of.ElemField()}
	}
	children := column.Children()
	require.Len(t, inner, len(children))
	for i, child := range children {
		isKey := column.Type.Kind == row.Map && i == 0
		requireArrowField(t, child, inner[i], !isKey)
	}
}
