package postgres

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/convert"
)

// rowConverter converts the values of one table, for one goroutine.
type rowConverter struct {
	*followed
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

// newRowConverter takes the transaction that is being read, which is 0 for a copy.
func (l *link) newRowConverter(table *followed, xid *uint32) rowConverter {
	c := rowConverter{followed: table, adjust: l.publisher.config.Adjust, encoding: l.server.encoding}
	for _, column := range table.now.Columns {
		c.codecs = append(c.codecs, convert.New(column.Resolved, table.seen.labelObserver(column.Resolved.OID, xid)))
	}
	for _, column := range table.retired {
		c.codecs = append(c.codecs, convert.New(column.Resolved, func([]byte) {}))
	}
	return c
}

// appendValue takes a value as the publisher has sent it.
func (c *rowConverter) appendValue(to row.Row, column int, value []byte, isBinary bool) (row.Row, error) {
	codec := &c.codecs[column]
	if !codec.NeedsDecoding(c.encoding, value) {
		return c.appendDecoded(to, column, value, isBinary)
	}
	decoded, exact, err := codec.ToUTF8(c.encoding, c.decoded[:0], value, isBinary)
	if cap(decoded) <= keptBytes {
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

func (c *rowConverter) appendDecoded(to row.Row, column int, value []byte, isBinary bool) (row.Row, error) {
	codec := &c.codecs[column]
	read := codec.Text
	if isBinary {
		read = codec.Binary
	}
	if read == nil {
		return nil, errProtocol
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
		if value = codec.Spell(value, why); value == nil {
			return nil, source.ErrNeedsText
		}
	}
	c.adjusted = append(c.adjusted, adjustment{column, bytes.Clone(value)})
	return codec.Nearest(to, value)
}

// report emits the adjustments of a finished row.
func (c *rowConverter) report(stored row.Row, index int, emit func(source.Change) error) error {
	key := row.Row{}.AppendNull()
	if c.now.Key != nil && !c.now.Whole {
		object, err := stored.JSON(c.Table.Columns, c.now.Key)
		if err != nil {
			return err
		}
		key = row.Row{}.Append(object)
	}
	for _, a := range c.adjusted {
		record := slices.Clip(key).Append([]byte(c.Table.Columns[a.column].Name)).Append(a.text)
		if err := emit(source.Change{Operation: source.Adjusted, Table: index, New: record}); err != nil {
			return err
		}
	}
	c.adjusted = c.adjusted[:0]
	return nil
}

func (c *rowConverter) explain(column int, err error, moreHint string) error {
	name := c.Table.Columns[column].Name
	if value, ok := errors.AsType[convert.Unrepresentable](err); ok {
		return pgerror.New(pgerror.DataException, "column %q of table %q holds %s, which Iceberg cannot store", name, c.now.label(), value).
			WithHint("Set unrepresentable_values = 'adjust'. Or change such values on the publisher, and run serac.resync.%s", moreHint)
	}
	return fmt.Errorf("column %q of table %q: %w", name, c.now.label(), err)
}

// copyDecoder takes the output of COPY TO, which Postgres sends as one message for each row.
type copyDecoder struct {
	rowConverter
	binary bool
	emit   func(source.Change) error
	// err is the decoder's own failure, as opposed to the connection's.
	err error

	started   bool
	row       row.Row
	unescaped []byte
}

func (d *copyDecoder) Write(message []byte) (int, error) {
	if d.row = d.row[:0]; d.binary {
		d.err = d.decodeBinary(message)
	} else {
		d.err = d.decodeText(message)
	}
	if d.err == nil && len(d.row) > 0 {
		for range d.retired {
			d.row = d.row.AppendNull()
		}
		d.err = d.emit(source.Change{Operation: source.Insert, New: d.row})
	}
	if d.err == nil && len(d.adjusted) > 0 {
		d.err = d.report(d.row, 0, d.emit)
	}
	return len(message), d.err
}

func (d *copyDecoder) decodeBinary(message []byte) (err error) {
	const header, trailer = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00", "\xff\xff"
	if !d.started {
		if message, d.started = bytes.CutPrefix(message, []byte(header)); !d.started {
			return errProtocol
		}
	}
	if len(message) == 0 || string(message) == trailer {
		return nil
	}
	if len(message) < 2 || int(binary.BigEndian.Uint16(message)) != len(d.now.Columns) {
		return errProtocol
	}
	rest := message[2:]
	for i := range d.now.Columns {
		var value []byte
		if value, rest, err = convert.SplitPrefixed(rest); value == nil {
			d.row = d.row.AppendNull()
		} else {
			d.row, err = d.appendValue(d.row, i, value, true)
		}
		if err != nil {
			return d.explain(i, err, "")
		}
	}
	if len(rest) > 0 {
		return errProtocol
	}
	return nil
}

func (d *copyDecoder) decodeText(message []byte) (err error) {
	rest, more := bytes.CutSuffix(message, []byte("\n"))
	for i := range d.now.Columns {
		if !more {
			return errProtocol
		}
		var value []byte
		if value, rest, more = bytes.Cut(rest, []byte("\t")); string(value) == `\N` {
			d.row = d.row.AppendNull()
		} else if d.row, err = d.appendValue(d.row, i, d.unescape(value), false); err != nil {
			return d.explain(i, err, "")
		}
	}
	if more {
		return errProtocol
	}
	return nil
}

// copyEscapes has all that COPY TO writes after a backslash. It never uses the numeric forms.
var copyEscapes = [256]byte{'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v', '\\': '\\'}

func (d *copyDecoder) unescape(value []byte) []byte {
	plain, rest, escaped := bytes.Cut(value, []byte(`\`))
	if !escaped {
		return value
	}
	for d.unescaped = append(d.unescaped[:0], plain...); len(rest) > 0; d.unescaped = append(d.unescaped, plain...) {
		d.unescaped = append(d.unescaped, copyEscapes[rest[0]])
		plain, rest, _ = bytes.Cut(rest[1:], []byte(`\`))
	}
	return d.unescaped
}
