// Package parquet turns packed rows into Parquet files laid out as Iceberg prescribes, and back.
package parquet

import (
	"math"
	"reflect"

	"github.com/parquet-go/parquet-go"

	"serac/internal/row"
)

// Iceberg stores decimals of up to these many digits as plain integers.
const (
	int32Digits = 9
	int64Digits = 18
)

// orderedGroup keeps the columns in the table's order; parquet.Group alone sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

type field struct {
	parquet.Node
	name string
}

func (f field) Name() string { return f.name }

// Value serves only writing from Go structs, which this package never does.
func (f field) Value(reflect.Value) reflect.Value { return reflect.Value{} }

func newSchema(columns []row.Column, repetitive []bool) *parquet.Schema {
	group := orderedGroup{Group: parquet.Group{}}
	for i, column := range columns {
		// PyIceberg cannot read parquet-go's default encoding of strings in a delete file.
		node := parquet.Encoded(leaf(column.Type), &parquet.Plain)
		if repetitive[i] {
			node = parquet.Encoded(leaf(column.Type), &parquet.RLEDictionary)
		} else if kind := node.Type().Kind(); kind == parquet.Int32 || kind == parquet.Int64 {
			node = parquet.Compressed(node, &integerCodec{checkedCodec: codec})
		}
		if column.Type.IsList() {
			node = parquet.List(parquet.FieldID(parquet.Optional(node), append(column.NestedIDs.List(), 0)[0]))
		}
		if !column.Identifier {
			node = parquet.Optional(node)
		}
		node = parquet.FieldID(node, column.FieldID)
		group.Group[column.Name] = node
		group.fields = append(group.fields, field{node, column.Name})
	}
	return parquet.NewSchema("table", group)
}

func leaf(t row.Type) parquet.Node {
	t = t.Element()
	switch t.Kind {
	case row.Boolean:
		return parquet.Leaf(parquet.BooleanType)
	case row.Int:
		return parquet.Leaf(parquet.Int32Type)
	case row.Long:
		return parquet.Leaf(parquet.Int64Type)
	case row.Float:
		return parquet.Leaf(parquet.FloatType)
	case row.Double:
		return parquet.Leaf(parquet.DoubleType)
	case row.Decimal:
		return parquet.Decimal(t.Scale, t.Precision, decimalStorage(t.Precision))
	case row.Date:
		return parquet.Date()
	case row.Time:
		return parquet.TimeAdjusted(parquet.Microsecond, false)
	case row.Timestamp, row.Timestamptz:
		return parquet.TimestampAdjusted(parquet.Microsecond, t.Kind == row.Timestamptz)
	case row.UUID:
		return parquet.UUID()
	case row.String:
		return parquet.String()
	default:
		return parquet.Leaf(parquet.ByteArrayType)
	}
}

func decimalStorage(precision int) parquet.Type {
	switch {
	case precision <= int32Digits:
		return parquet.Int32Type
	case precision <= int64Digits:
		return parquet.Int64Type
	default:
		const signBit = 1
		return parquet.FixedLenByteArrayType(int(math.Ceil((float64(precision)*math.Log2(10) + signBit) / 8)))
	}
}
