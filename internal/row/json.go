package row

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/google/uuid"
)

// JSON returns the columns with the given numbers as an object, by which people can find the row.
func (r Row) JSON(columns []Column, numbers []int) ([]byte, error) {
	cells := r.Cells(nil)
	object := map[string]any{}
	for _, number := range numbers {
		object[columns[number].Name] = cells[number].jsonValue(columns[number].Type)
	}
	return json.Marshal(object)
}

// jsonValue gives a string for every primitive but booleans and integers.
func (c Cell) jsonValue(t Type) any {
	value := c.Value()
	switch {
	case c.IsNull() || c.IsUnchanged():
		return nil
	case t.IsNested():
		return nestedJSON(t, Row(value).Cells(nil))
	case t.Kind == Boolean:
		return value[0] != 0
	case t.Kind == Int:
		return int32(binary.BigEndian.Uint32(value))
	case t.Kind == Long:
		return int64(binary.BigEndian.Uint64(value))
	default:
		return formatValue(t, value)
	}
}

// nestedJSON gives an object for a struct and an array for a list. A map, whose keys need not be strings, is an
// array of objects with a "key" and a "value".
func nestedJSON(t Type, cells []Cell) any {
	fields := t.Fields()
	entries := []any{}
	for entry := range slices.Chunk(cells, len(fields)) {
		if t.Kind == List {
			entries = append(entries, entry[0].jsonValue(t.Element()))
			continue
		}
		object := map[string]any{}
		for i, cell := range entry {
			object[fields[i].Name] = cell.jsonValue(fields[i].Type)
		}
		if t.Kind == Struct {
			return object
		}
		entries = append(entries, object)
	}
	return entries
}

var clockLayouts = map[Kind]string{
	Time:        "15:04:05.999999",
	Timestamp:   "2006-01-02T15:04:05.999999",
	Timestamptz: time.RFC3339Nano,
}

func formatValue(t Type, value []byte) string {
	switch t.Kind {
	case Float:
		return fmt.Sprint(math.Float32frombits(binary.BigEndian.Uint32(value)))
	case Double:
		return fmt.Sprint(math.Float64frombits(binary.BigEndian.Uint64(value)))
	case Decimal:
		unscaled := new(big.Int).Lsh(big.NewInt(int64(binary.BigEndian.Uint64(value))), 64)
		unscaled.Add(unscaled, new(big.Int).SetBytes(value[8:]))
		divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Scale)), nil)
		return new(big.Rat).SetFrac(unscaled, divisor).FloatString(t.Scale)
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
