package row

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"time"

	"github.com/google/uuid"
)

// JSON returns an object of some columns of a row, for people to find it by.
func (r Row) JSON(columns []Column, numbers []int) ([]byte, error) {
	cells, object := r.Cells(nil), map[string]any{}
	for _, number := range numbers {
		object[columns[number].Name] = cells[number].jsonValue(columns[number].Type)
	}
	return json.Marshal(object)
}

// jsonValue gives a string for all but booleans, integers and lists.
func (c Cell) jsonValue(t Type) any {
	switch value := c.Value(); {
	case c.IsNull() || c.IsUnchanged():
		return nil
	case t.IsList():
		elements := []any{}
		for _, element := range Row(value).Cells(nil) {
			elements = append(elements, element.jsonValue(t.Element()))
		}
		return elements
	case t.Kind == Boolean:
		return value[0] != 0
	case t.Kind == Int:
		return int32(binary.BigEndian.Uint32(value))
	case t.Kind == Long:
		return int64(binary.BigEndian.Uint64(value))
	default:
		return spell(t, value)
	}
}

var clockLayouts = map[Kind]string{Time: "15:04:05.999999", Timestamp: "2006-01-02T15:04:05.999999", Timestamptz: time.RFC3339Nano}

func spell(t Type, value []byte) string {
	switch t.Kind {
	case Float:
		return fmt.Sprint(math.Float32frombits(binary.BigEndian.Uint32(value)))
	case Double:
		return fmt.Sprint(math.Float64frombits(binary.BigEndian.Uint64(value)))
	case Decimal:
		unscaled := new(big.Int).Lsh(big.NewInt(int64(binary.BigEndian.Uint64(value))), 64)
		unscaled.Add(unscaled, new(big.Int).SetBytes(value[8:]))
		return new(big.Rat).SetFrac(unscaled, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Scale)), nil)).FloatString(t.Scale)
	case Date:
		return time.Unix(0, 0).UTC().AddDate(0, 0, int(int32(binary.BigEndian.Uint32(value)))).Format(time.DateOnly)
	case Time, Timestamp, Timestamptz:
		return time.UnixMicro(int64(binary.BigEndian.Uint64(value))).UTC().Format(clockLayouts[t.Kind])
	case UUID:
		return uuid.UUID(value).String()
	case Binary:
		return fmt.Sprintf(`\x%x`, value)
	default:
		return string(value)
	}
}
