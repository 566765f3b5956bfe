// Package rows turns a table's values, as the publisher sends them, into packed rows. The stream and the copy both use
// it. It converts text to UTF-8, and adjusts the values that Iceberg cannot hold.
package rows

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/convert"
	"serac/replication/source/postgres/internal/follow"
)

// KeptBytes is the size of the largest message or value whose buffers are kept for the next.
const KeptBytes = 8 << 20

// Converter converts the values of one table, for one goroutine.
type Converter struct {
	table    *follow.Table
	codecs   []convert.Codec
	adjust   bool
	encoding *convert.Encoding
	// decoded holds the current value, if that had to be converted to UTF-8.
	decoded []byte
	// adjusted are the values of the current row that Iceberg cannot hold.
	adjusted []adjustment
}

type adjustment struct {
	column int
	text   []byte
}

// NewConverter returns a converter for a table's rows. xid points to where the caller keeps the id of the current
// transaction, which is 0 for a copy.
func NewConverter(table *follow.Table, encoding *convert.Encoding, adjust bool, xid *uint32) Converter {
	c := Converter{table: table, adjust: adjust, encoding: encoding}
	for _, column := range table.Now.Columns {
		c.codecs = append(c.codecs,
			convert.New(column.Resolved, table.Observed.LabelObserver(column.Resolved.OID, xid)))
	}
	for _, column := range table.Retired {
		c.codecs = append(c.codecs, convert.New(column.Resolved, func([]byte) {}))
	}
	return c
}

// Width is the number of cells in a row, retired columns included.
func (c *Converter) Width() int { return len(c.codecs) }

// Append appends the cell for a value that is not NULL.
func (c *Converter) Append(to row.Row, column int, value []byte, isBinary bool) (row.Row, error) {
	codec := &c.codecs[column]
	if !codec.NeedsDecoding(c.encoding, value) {
		return c.appendDecoded(to, column, value, isBinary)
	}
	decoded, exact, err := codec.ToUTF8(c.encoding, c.decoded[:0], value, isBinary)
	if cap(decoded) <= KeptBytes {
		c.decoded = decoded
	}
	switch {
	case err != nil:
		return nil, err
	case exact:
		return c.appendDecoded(to, column, decoded, isBinary)
	case !c.adjust:
		return nil, convert.ErrNotUnicode
	}
	spelled := codec.SpellBytes(value, isBinary)
	if spelled == nil {
		return nil, source.ErrNeedsText
	}
	// An array may need flattening too, and is still one adjustment.
	earlier := len(c.adjusted)
	to, err = c.appendDecoded(to, column, decoded, isBinary)
	c.adjusted = append(c.adjusted[:earlier], adjustment{column, spelled})
	return to, err
}

func (c *Converter) appendDecoded(to row.Row, column int, value []byte, isBinary bool) (row.Row, error) {
	codec := &c.codecs[column]
	read := codec.Text
	if isBinary {
		read = codec.Binary
	}
	if read == nil {
		return nil, client.ErrProtocol
	}
	cell, err := read.Cell(to, value)
	if err == nil || !c.adjust {
		return cell, err
	}
	why, unrepresentable := errors.AsType[convert.Unrepresentable](err)
	if !unrepresentable {
		return nil, err
	}
	if isBinary {
		value = codec.Spell(value, why)
		if value == nil {
			return nil, source.ErrNeedsText
		}
	}
	c.adjusted = append(c.adjusted, adjustment{column, bytes.Clone(value)})
	return codec.Nearest(to, value)
}

// IsAmbiguous reports whether another value at the source would give the same cell, since it has a character that the
// database's encoding has two codes for.
func (c *Converter) IsAmbiguous(column int, value []byte) bool {
	return c.codecs[column].IsText() && c.encoding.ContainsDuplicate(value)
}

// HasAdjustments reports whether Append has adjusted a value of the current row.
func (c *Converter) HasAdjustments() bool { return len(c.adjusted) > 0 }

// ForgetAdjustments discards the adjustments noted so far. Call it after converting an old row, whose adjustments were
// emitted when it was new.
func (c *Converter) ForgetAdjustments() { c.adjusted = c.adjusted[:0] }

// EmitAdjustments emits a change for each adjustment of a finished row, under the table's index.
func (c *Converter) EmitAdjustments(stored row.Row, index int, emit func(source.Change) error) error {
	key := row.Row{}.AppendNull()
	if identity := c.table.Now.Identity; identity.Key != nil && !identity.Whole {
		object, err := stored.JSON(c.table.Columns, identity.Key)
		if err != nil {
			return err
		}
		key = row.Row{}.Append(object)
	}
	for _, a := range c.adjusted {
		record := slices.Clip(key).Append([]byte(c.table.Columns[a.column].Name)).Append(a.text)
		if err := emit(source.Change{Operation: source.Adjusted, Table: index, New: record}); err != nil {
			return err
		}
	}
	c.ForgetAdjustments()
	return nil
}

// Explain adds the column and the table to an error of Append, and a hint if the value is one that could be adjusted.
func (c *Converter) Explain(column int, err error, moreHint string) error {
	name := c.table.Columns[column].Name
	label := c.table.Now.Label()
	if value, ok := errors.AsType[convert.Unrepresentable](err); ok {
		return pgerror.New(pgerror.DataException,
			"column %q of table %q holds %s, which Iceberg cannot store", name, label, value).
			WithHint("Set unrepresentable_values = 'adjust'. "+
				"Or change such values on the publisher, and run serac.resync.%s", moreHint)
	}
	return fmt.Errorf("column %q of table %q: %w", name, label, err)
}
