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
	for i := range w.columns {
		var chunks []*format.ColumnMetaData
		for _, group := range footer.RowGroups {
			chunk := &group.Columns[i]
			chunk.ColumnIndexOffset, chunk.ColumnIndexLength = 0, 0
			w.columns[i].amend(&chunk.MetaData.Statistics, w.boundBytes)
			chunks = append(chunks, &chunk.MetaData)
		}
		metrics.addColumn(&w.columns[i], chunks)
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

func (c *columnBatch) amend(stats *format.Statistics, boundBytes int) {
	lower, upper := stats.MinValue, stats.MaxValue
	switch {
	case lower == nil || upper == nil || c.nans > 0:
		lower = nil
	case c.physical == parquet.Float || c.physical == parquet.Double:
		lower, upper = c.signZero(lower, math.Copysign(0, -1)), c.signZero(upper, 0)
	case c.Type.Element().Kind == row.String:
		lower, upper = cutText(lower, boundBytes), raiseText(upper, boundBytes)
	case c.Type.Element().Kind == row.Binary:
		lower, upper = lower[:min(len(lower), boundBytes)], raiseBytes(upper, boundBytes)
	}
	if lower == nil || upper == nil {
		lower, upper = nil, nil
	}
	stats.Min, stats.Max, stats.MinValue, stats.MaxValue = nil, nil, lower, upper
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
		if prefix = prefix[:len(prefix)-size]; utf8.ValidRune(last + 1) {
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
	if c.Type.IsList() {
		for _, chunk := range chunks {
			m.ColumnBytes[append(c.NestedIDs.List(), 0)[0]] += chunk.TotalCompressedSize
		}
		return
	}
	var bounds []parquet.Value
	bounded := true
	for _, chunk := range chunks {
		stats := chunk.Statistics
		m.ColumnBytes[c.FieldID] += chunk.TotalCompressedSize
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
	compare := leaf(c.Type).Type().Compare
	lower, upper := c.icebergBound(slices.MinFunc(bounds, compare)), c.icebergBound(slices.MaxFunc(bounds, compare))
	if isFloat {
		lower, upper = c.signZero(lower, math.Copysign(0, -1)), c.signZero(upper, 0)
	}
	m.Lower[c.FieldID], m.Upper[c.FieldID] = lower, upper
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
