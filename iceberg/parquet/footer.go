package parquet

import (
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"serac/internal/row"
)

const (
	magic        = "PAR1"
	trailerBytes = 4 + len(magic)
)

// Metrics describes a file as a manifest does. The maps are by field id; bounds are in Iceberg's form.
// They cover the primitives at any depth, but those inside a list or map have only their ColumnBytes.
type Metrics struct {
	Rows, Bytes                      int64
	RowGroupOffsets                  []int64
	ColumnBytes, Values, Nulls, NaNs map[int]int64
	Lower, Upper                     map[int][]byte
}

// writeTail writes the end of the file with statistics that no reader can be misled by. parquet-go
// copies strings of any length into them, cuts its page index inside a character, and passes over NaN.
func (w *Writer) writeTail(tail []byte) (Metrics, error) {
	footerEnd := len(tail) - trailerBytes
	footerStart := footerEnd - int(binary.LittleEndian.Uint32(tail[footerEnd:]))
	var footer format.FileMetaData
	if err := thrift.Unmarshal(&thrift.CompactProtocol{}, tail[footerStart:footerEnd], &footer); err != nil {
		return Metrics{}, err
	}
	metrics := Metrics{
		Rows: footer.NumRows, ColumnBytes: map[int]int64{}, Values: map[int]int64{}, Nulls: map[int]int64{},
		NaNs: map[int]int64{}, Lower: map[int][]byte{}, Upper: map[int][]byte{},
	}
	for _, group := range footer.RowGroups {
		metrics.RowGroupOffsets = append(metrics.RowGroupOffsets, group.FileOffset)
	}
	for i, leaf := range w.leaves {
		var chunks []*format.ColumnMetaData
		for _, group := range footer.RowGroups {
			chunk := &group.Columns[i]
			chunk.ColumnIndexOffset = 0
			chunk.ColumnIndexLength = 0
			leaf.amend(&chunk.MetaData.Statistics, w.boundBytes)
			chunks = append(chunks, &chunk.MetaData)
		}
		metrics.addColumn(leaf, chunks)
	}
	encoded, err := thrift.Marshal(&thrift.CompactProtocol{}, &footer)
	if err != nil {
		return Metrics{}, err
	}
	length := binary.LittleEndian.AppendUint32(nil, uint32(len(encoded)))
	_, err = w.out.Write(slices.Concat(tail[:footerStart], encoded, length, []byte(magic)))
	metrics.Bytes = w.out.written
	return metrics, err
}

// amend replaces the bounds of a column chunk with safe and short ones, or with none.
func (c *columnBatch) amend(stats *format.Statistics, boundBytes int) {
	lower := stats.MinValue
	upper := stats.MaxValue
	switch {
	case lower == nil || upper == nil || c.nans > 0:
		lower = nil
	case c.physical == parquet.Float || c.physical == parquet.Double:
		lower = c.signZero(lower, math.Copysign(0, -1))
		upper = c.signZero(upper, 0)
	case c.Type.Kind == row.String:
		lower = cutText(lower, boundBytes)
		upper = raiseText(upper, boundBytes)
	case c.Type.Kind == row.Binary:
		lower = lower[:min(len(lower), boundBytes)]
		upper = raiseBytes(upper, boundBytes)
	}
	if lower == nil || upper == nil {
		lower = nil
		upper = nil
	}
	stats.Min = nil // Min and Max are deprecated
	stats.Max = nil
	stats.MinValue = lower
	stats.MaxValue = upper
}

// signZero widens a bound of zero to take in both zeros, which compare as equal while it is computed.
func (c *columnBatch) signZero(bound []byte, zero float64) []byte {
	switch {
	case float(c.physical.Value(bound)) != 0:
		return bound
	case c.physical == parquet.Float:
		return parquet.FloatValue(float32(zero)).Bytes()
	default:
		return parquet.DoubleValue(zero).Bytes()
	}
}

func cutText(text []byte, limit int) []byte {
	if len(text) <= limit {
		return text
	}
	for !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}

// raiseText returns a short text that sorts at or after the given one, or nil if there is none.
func raiseText(text []byte, limit int) []byte {
	if len(text) <= limit {
		return text
	}
	for prefix := cutText(text, limit); len(prefix) > 0; {
		last, size := utf8.DecodeLastRune(prefix)
		prefix = prefix[:len(prefix)-size]
		if utf8.ValidRune(last + 1) {
			return utf8.AppendRune(slices.Clone(prefix), last+1)
		}
	}
	return nil
}

func raiseBytes(value []byte, limit int) []byte {
	if len(value) <= limit {
		return value
	}
	for i, b := range slices.Backward(value[:limit]) {
		if b < math.MaxUint8 {
			return append(slices.Clone(value[:i]), b+1)
		}
	}
	return nil
}

func (m *Metrics) addColumn(c *columnBatch, chunks []*format.ColumnMetaData) {
	for _, chunk := range chunks {
		m.ColumnBytes[c.FieldID] += chunk.TotalCompressedSize
	}
	if c.isRepeated() {
		return
	}
	var bounds []parquet.Value
	bounded := true
	for _, chunk := range chunks {
		stats := chunk.Statistics
		m.Values[c.FieldID] += chunk.NumValues
		m.Nulls[c.FieldID] += stats.NullCount
		if stats.MinValue != nil {
			bounds = append(bounds, c.physical.Value(stats.MinValue), c.physical.Value(stats.MaxValue))
		} else if stats.NullCount < chunk.NumValues {
			bounded = false
		}
	}
	isFloat := c.physical == parquet.Float || c.physical == parquet.Double
	if isFloat {
		m.NaNs[c.FieldID] = c.nans
	}
	if !bounded || len(bounds) == 0 {
		return
	}
	compare := leafNode(c.Type).Type().Compare
	lower := c.icebergBound(slices.MinFunc(bounds, compare))
	upper := c.icebergBound(slices.MaxFunc(bounds, compare))
	if isFloat {
		lower = c.signZero(lower, math.Copysign(0, -1))
		upper = c.signZero(upper, 0)
	}
	m.Lower[c.FieldID] = lower
	m.Upper[c.FieldID] = upper
}

// icebergBound is Parquet's plain encoding, except that a decimal takes as few big-endian bytes as it can.
func (c *columnBatch) icebergBound(value parquet.Value) []byte {
	if c.Type.Kind != row.Decimal {
		return value.AppendBytes([]byte{})
	}
	digits := appendInt128(nil, value)
	for len(digits) > 1 && digits[0] == byte(int8(digits[1])>>7) {
		digits = digits[1:]
	}
	return digits
}
