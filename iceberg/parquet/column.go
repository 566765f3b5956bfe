package parquet

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/parquet-go/parquet-go"

	"serac/internal/row"
)

// The definition levels of an optional list of optional elements.
const (
	emptyListLevel   = 1
	nullElementLevel = 2
	elementLevel     = 3
)

// columnBatch gathers the values of one column for a batch of rows.
type columnBatch struct {
	row.Column
	physical parquet.Kind
	// width is the number of bytes that Parquet keeps of a fixed-length cell.
	width int
	// blank is for a value or a list's first element, and laterBlank for the other elements.
	blank, laterBlank parquet.Value
	values            []parquet.Value
	nans              int64
	// longest is the size of the batch's longest string or binary.
	longest   int
	unbounded bool
}

func newColumnBatch(column row.Column) columnBatch {
	stored := leaf(column.Type).Type()
	definition := 1
	if column.Type.IsList() {
		definition = elementLevel
	} else if column.Identifier {
		definition = 0
	}
	return columnBatch{
		Column: column, physical: stored.Kind(), width: stored.Length(),
		blank: blankValue(stored.Kind(), 0, definition), laterBlank: blankValue(stored.Kind(), 1, definition),
	}
}

func (c *columnBatch) add(cell row.Cell) error {
	switch {
	case cell.IsUnchanged(), cell.IsNull() && c.Identifier:
		return fmt.Errorf("a row has no value for column %q", c.Name)
	case cell.IsNull():
		c.values = append(c.values, parquet.Value{})
	case c.Type.IsList():
		c.addList(cell.Value())
	default:
		c.push(&c.blank, cell.Value())
	}
	return nil
}

func (c *columnBatch) addList(elements row.Row) {
	if len(elements) == 0 {
		c.values = append(c.values, parquet.Value{}.Level(0, emptyListLevel, 0))
	}
	for repetition, blank := 0, &c.blank; len(elements) > 0; repetition, blank = 1, &c.laterBlank {
		var element row.Cell
		if element, elements = elements.Next(); element.IsNull() {
			c.values = append(c.values, parquet.Value{}.Level(repetition, nullElementLevel, 0))
		} else {
			c.push(blank, element.Value())
		}
	}
}

func (c *columnBatch) countNaN(number float64) {
	if math.IsNaN(number) {
		c.nans++
	}
}

// repetitive judges from the batch whether a dictionary would pay.
func (c *columnBatch) repetitive() bool {
	switch c.physical {
	case parquet.ByteArray:
		return c.stringsRepeat()
	case parquet.Int32, parquet.Int64:
		return c.integersRepeat()
	default:
		return false
	}
}

// integersRepeat looks for up to some thousands of values, such as dates, quantities or rates: they are read
// much faster from a dictionary. One batch sees only a few of those return. A value that merely stays for
// some rows, as a parent's key does, has not returned.
func (c *columnBatch) integersRepeat() bool {
	distinct, present, runs := make(map[int64]struct{}, len(c.values)), 0, 0
	var last int64
	for _, value := range c.values {
		if value.IsNull() {
			continue
		}
		if present++; present == 1 || integer(value) != last {
			last, runs = integer(value), runs+1
			distinct[last] = struct{}{}
		}
	}
	return len(distinct) < present/32 || runs-len(distinct) > runs/32
}

func (c *columnBatch) stringsRepeat() bool {
	distinct, present := map[string]struct{}{}, 0
	for _, value := range c.values {
		if !value.IsNull() {
			distinct[string(value.ByteArray())] = struct{}{}
			present++
		}
	}
	return present > 0 && len(distinct) <= present/4
}

// appendValue undoes columnBatch.push. It also widens what an older schema or another engine stored.
func appendValue(cells row.Row, t row.Type, value parquet.Value) row.Row {
	if value.IsNull() {
		return cells.AppendNull()
	}
	cells, mark := cells.Open()
	switch t.Kind {
	case row.Boolean:
		cells = append(cells, value.Byte())
	case row.Int, row.Date:
		cells = binary.BigEndian.AppendUint32(cells, uint32(value.Int32()))
	case row.Long, row.Time, row.Timestamp, row.Timestamptz:
		cells = binary.BigEndian.AppendUint64(cells, uint64(integer(value)))
	case row.Float:
		cells = binary.BigEndian.AppendUint32(cells, math.Float32bits(value.Float()))
	case row.Double:
		cells = binary.BigEndian.AppendUint64(cells, math.Float64bits(float(value)))
	case row.Decimal:
		cells = appendInt128(cells, value)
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
