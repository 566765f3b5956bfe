package convert

import (
	"bytes"
	"encoding/binary"
	"errors"

	"serac/internal/row"
)

// Spell returns the text of a binary value that is unrepresentable, or nil if only the publisher can tell it.
func (c Codec) Spell(value []byte, why Unrepresentable) []byte {
	switch {
	case c.of.List:
		return nil
	case why == errInfinite && int8(value[0]) < 0:
		return []byte("-" + infinityWords)
	case why == errInfinite:
		return []byte(infinityWords)
	case why == errEndOfDay:
		return []byte("24:00:00")
	case why == errDecimalNaN:
		return []byte("NaN")
	default:
		return nil
	}
}

// Nearest appends a whole cell for the text of any value. An array is flattened.
func (c Codec) Nearest(to row.Row, text []byte) (row.Row, error) {
	if c.of.List {
		element := c.of
		element.List = false
		return textArray(New(element, func([]byte) {}).Nearest, c.of.Delimiter[0]).Cell(to, flatten(text))
	}
	cell, err := c.Text.Cell(to, text)
	why, unrepresentable := errors.AsType[Unrepresentable](err)
	if !unrepresentable {
		return cell, err
	}
	days := int32(row.LastDay)
	micros := int64(row.LastMicros)
	switch {
	case why == errDecimalNaN:
		return to.AppendNull(), nil
	case why == errEndOfDay:
		micros = row.LastTime
	case why == errFarFuture:
		micros = row.FarthestMicros
	case text[0] == '-':
		days = row.FirstDay
		micros = row.FirstMicros
	}
	if c.Type.Kind == row.Date {
		return to.Append(binary.BigEndian.AppendUint32(nil, uint32(days))), nil
	}
	return to.Append(binary.BigEndian.AppendUint64(nil, uint64(micros))), nil
}

// flatten takes the bounds and the inner braces out of an array's text.
func flatten(text []byte) []byte {
	flat := []byte{'{'}
	quoted := false
	for i := max(bytes.IndexByte(text, '{'), 0); i < len(text); i++ {
		switch b := text[i]; {
		case b == '\\' && i+1 < len(text):
			flat = append(flat, b, text[i+1])
			i++
		case quoted || b != '{' && b != '}':
			flat = append(flat, b)
			if b == '"' {
				quoted = !quoted
			}
		}
	}
	return append(flat, '}')
}
