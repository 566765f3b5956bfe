package parquet

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/parquet-go/parquet-go"

	"serac/internal/row"
)

// payload is how a parquet.Value begins. The library's constructors set a value byte by byte and then copy it
// whole, which stalls the processor for a quarter of the time that a table takes to copy. So a blank is copied,
// and filled in place.
type payload struct {
	bytes *byte
	// word is a number's bits, or the length of bytes.
	word uint64
}

// blankValue returns a value that has only a kind and levels, for push to fill.
func blankValue(kind parquet.Kind, repetition, definition int) parquet.Value {
	widths := map[parquet.Kind]int{
		parquet.Boolean: 1, parquet.Int32: 4, parquet.Int64: 8, parquet.Float: 4, parquet.Double: 8,
	}
	return kind.Value(make([]byte, widths[kind])).Level(repetition, definition, 0)
}

// push adds the value of a cell. It takes integers from the end of the cell, which also narrows a decimal.
func (c *columnBatch) push(blank *parquet.Value, packed []byte) {
	c.values = append(c.values, *blank)
	to := (*payload)(unsafe.Pointer(&c.values[len(c.values)-1]))
	switch c.physical {
	case parquet.Boolean:
		to.word = uint64(min(packed[0], 1))
	case parquet.Int32:
		to.word = uint64(int32(binary.BigEndian.Uint32(packed[len(packed)-4:])))
	case parquet.Int64:
		to.word = binary.BigEndian.Uint64(packed[len(packed)-8:])
	case parquet.Float:
		to.word = uint64(binary.BigEndian.Uint32(packed))
		c.countNaN(float64(math.Float32frombits(uint32(to.word))))
	case parquet.Double:
		to.word = binary.BigEndian.Uint64(packed)
		c.countNaN(math.Float64frombits(to.word))
	case parquet.FixedLenByteArray:
		to.bytes = &packed[len(packed)-c.width]
		to.word = uint64(c.width)
	default:
		to.bytes = unsafe.SliceData(packed)
		to.word = uint64(len(packed))
		c.longest = max(c.longest, len(packed))
	}
}

// appendValue undoes columnBatch.push. It also widens what an older schema or another engine stored.
func appendValue(cells row.Row, kind row.Kind, value *parquet.Value) row.Row {
	if value.IsNull() {
		return cells.AppendNull()
	}
	cells, mark := cells.Open()
	switch kind {
	case row.Boolean:
		cells = append(cells, value.Byte())
	case row.Int, row.Date:
		cells = binary.BigEndian.AppendUint32(cells, uint32(value.Int32()))
	case row.Long, row.Time, row.Timestamp, row.Timestamptz:
		cells = binary.BigEndian.AppendUint64(cells, uint64(integer(*value)))
	case row.Float:
		cells = binary.BigEndian.AppendUint32(cells, math.Float32bits(value.Float()))
	case row.Double:
		cells = binary.BigEndian.AppendUint64(cells, math.Float64bits(float(*value)))
	case row.Decimal:
		cells = appendInt128(cells, *value)
	default:
		cells = append(cells, value.ByteArray()...)
	}
	cells.Close(mark)
	return cells
}

func integer(value parquet.Value) int64 {
	if value.Kind() == parquet.Int32 {
		return int64(value.Int32())
	}
	return value.Int64()
}

func float(value parquet.Value) float64 {
	if value.Kind() == parquet.Float {
		return float64(value.Float())
	}
	return value.Double()
}

func appendInt128(to []byte, value parquet.Value) []byte {
	if value.Kind() == parquet.Int32 || value.Kind() == parquet.Int64 {
		number := integer(value)
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(to, uint64(number>>63)), uint64(number))
	}
	digits := value.ByteArray()
	for range 16 - len(digits) {
		to = append(to, byte(int8(digits[0])>>7))
	}
	return append(to, digits...)
}
