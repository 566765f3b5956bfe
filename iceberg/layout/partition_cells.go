package layout

import (
	"encoding/binary"
	"errors"
	"math"

	spec "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"serac/internal/row"
)

var errMisfit = errors.New("the values of a partition do not fit its spec")

// Cells returns the bytes of each value as a cell has them, or nil for NULL. A Sorter must have made the partition.
func (p *Partition) Cells() (cells [][]byte) {
	for _, value := range p.values {
		cells = append(cells, bytesOf(value))
	}
	return cells
}

// bytesOf undoes partitionValue.
func bytesOf(value any) []byte {
	switch value := value.(type) {
	case bool:
		if value {
			return []byte{1}
		}
		return []byte{0}
	case int32, int64, float32, float64, spec.Date, spec.Time, spec.Timestamp:
		encoded, _ := binary.Append(nil, binary.BigEndian, value) // these types have fixed sizes
		return encoded
	case spec.Decimal:
		high := binary.BigEndian.AppendUint64(nil, uint64(value.Val.HighBits()))
		return binary.BigEndian.AppendUint64(high, value.Val.LowBits())
	case uuid.UUID:
		return value[:]
	case string:
		return append([]byte{}, value...)
	case []byte:
		return value
	default:
		return nil
	}
}

// PartitionOfCells undoes Partition.Cells. A field's source is the first of the columns that has its id, and may have
// been promoted since.
func PartitionOfCells(partitioning *spec.PartitionSpec, columns []row.Column, cells [][]byte) (*Partition, error) {
	if len(cells) != partitioning.NumFields() {
		return nil, errMisfit
	}
	values := map[int]any{}
	for i, field := range partitioning.Fields() {
		if cells[i] == nil {
			continue
		}
		source := columnWithID(columns, field.SourceID())
		if source < 0 {
			return nil, errMisfit
		}
		result := fieldOf(field.Transform).resultType(columns[source].Type)
		cell := promote(result.Kind, cells[i])
		if result.Width() != 0 && result.Width() != len(cell) {
			return nil, errMisfit
		}
		values[field.FieldID] = partitionValue(result, cell)
	}
	return NewPartition(partitioning, values), nil
}

// promote widens the bytes of an Int to those of a Long, and those of a Float to those of a Double.
func promote(to row.Kind, value []byte) []byte {
	switch {
	case to == row.Long && len(value) == 4:
		return binary.BigEndian.AppendUint64(nil, uint64(integerOf(value)))
	case to == row.Double && len(value) == 4:
		narrow := math.Float32frombits(binary.BigEndian.Uint32(value))
		return binary.BigEndian.AppendUint64(nil, math.Float64bits(float64(narrow)))
	default:
		return value
	}
}
