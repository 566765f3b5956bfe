package layout

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	spec "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"serac/internal/row"
)

// Partition is what all rows of a file have in common. It never changes.
type Partition struct {
	Spec *spec.PartitionSpec
	// Key is equal for partitions of one spec with equal values, also across a widening of their type.
	Key string
	// values are in the order of the spec's fields, in iceberg-go's types.
	values []any
}

// NewPartition returns the partition of a spec that has these values, which are keyed by the ids of the spec's fields.
func NewPartition(partitioning *spec.PartitionSpec, values map[int]any) *Partition {
	p := &Partition{Spec: partitioning}
	key := fmt.Append(nil, partitioning.ID())
	for _, field := range partitioning.Fields() {
		value := values[field.FieldID]
		if text, isText := boundOf(value).(string); isText {
			key = fmt.Appendf(key, " %q", text)
		} else {
			key = fmt.Append(key, " ", boundOf(value))
		}
		p.values = append(p.values, value)
	}
	p.Key = string(key)
	return p
}

// ByFieldID returns the values by the ids of the spec's fields.
func (p *Partition) ByFieldID() map[int]any {
	values := map[int]any{}
	for i, field := range p.Spec.Fields() {
		values[field.FieldID] = p.values[i]
	}
	return values
}

// HasNaN reports whether one of the values is NaN.
func (p *Partition) HasNaN() bool {
	for _, value := range p.values {
		if number, isFloat := boundOf(value).(float64); isFloat && math.IsNaN(number) {
			return true
		}
	}
	return false
}

// Compare orders partitions by their specs and then by their values, with NULL last.
func (p *Partition) Compare(other *Partition) int {
	if p.Spec.ID() != other.Spec.ID() {
		return cmp.Compare(p.Spec.ID(), other.Spec.ID())
	}
	for i, a := range p.values {
		b := other.values[i]
		if order := cmp.Or(compareBounds(a == nil, b == nil), compareBounds(boundOf(a), boundOf(b))); order != 0 {
			return order
		}
	}
	return strings.Compare(p.Key, other.Key)
}

// Name spells the fields and their values for a user, as in "day(at)=2024-01-31".
func (p *Partition) Name(current *spec.Schema, columns []row.Column) string {
	var parts []string
	for i, stored := range p.Spec.Fields() {
		field := fieldOn(columns, stored.SourceID(), stored.Transform)
		name := field.String()
		if field.Column == "" || field.Transform == "" {
			name = stored.Name
		}
		source, _ := current.FindTypeByID(stored.SourceID())
		parts = append(parts, name+"="+stored.Transform.ToHumanStrType(source, p.values[i]))
	}
	return strings.Join(parts, ", ")
}

// partitionValue puts the bytes of a cell into iceberg-go's type.
func partitionValue(t row.Type, value []byte) any {
	switch t.Kind {
	case row.Boolean:
		return value[0] != 0
	case row.Int:
		return int32(integerOf(value))
	case row.Long:
		return integerOf(value)
	case row.Float:
		return math.Float32frombits(binary.BigEndian.Uint32(value))
	case row.Double:
		return math.Float64frombits(binary.BigEndian.Uint64(value))
	case row.Decimal:
		return spec.Decimal{
			Val:   decimal128.New(integerOf(value[:8]), binary.BigEndian.Uint64(value[8:])),
			Scale: t.Scale,
		}
	case row.Date:
		return spec.Date(integerOf(value))
	case row.Time:
		return spec.Time(integerOf(value))
	case row.Timestamp, row.Timestamptz:
		return spec.Timestamp(integerOf(value))
	case row.UUID:
		return uuid.UUID(value)
	case row.String:
		return string(value)
	default:
		return append([]byte{}, value...)
	}
}

// boundOf puts a partition's value into the form of iceberg.File.Bounds.
// A boolean stays, and a float becomes a float64.
func boundOf(value any) any {
	switch value := value.(type) {
	case int:
		return int64(value)
	case int32:
		return int64(value)
	case spec.Date:
		return int64(value)
	case spec.Time:
		return int64(value)
	case spec.Timestamp:
		return int64(value)
	case float32:
		return float64(value)
	case spec.Decimal:
		return value.Val.BigInt()
	case spec.DecimalLiteral:
		return value.Val.BigInt()
	case uuid.UUID:
		return value.String()
	case []byte:
		return string(value)
	default:
		return value
	}
}
