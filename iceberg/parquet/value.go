package parquet

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/parquet-go/parquet-go"
)

// payload is how a parquet.Value begins. The library's constructors set a value byte by byte and then copy it
// whole, which stalls the processor for a quarter of a copy's time. So a blank is copied, and filled in place.
type payload struct {
	bytes *byte
	// word is a number's bits, or the length of bytes.
	word uint64
}

// blankValue has a kind and levels.
func blankValue(kind parquet.Kind, repetition, definition int) parquet.Value {
	return kind.Value(make([]byte, map[parquet.Kind]int{parquet.Boolean: 1, parquet.Int32: 4, parquet.Int64: 8, parquet.Float: 4, parquet.Double: 8}[kind])).
		Level(repetition, definition, 0)
}

// push takes integers from the end of the cell, which also narrows a decimal.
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
		to.bytes, to.word = &packed[len(packed)-c.width], uint64(c.width)
	default:
		to.bytes, to.word, c.longest = unsafe.SliceData(packed), uint64(len(packed)), max(c.longest, len(packed))
	}
}
