package snapshot

import (
	"bytes"
	"encoding/binary"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/convert"
	"serac/replication/source/postgres/internal/follow"
	"serac/replication/source/postgres/internal/rows"
)

// copyDecoder turns the output of COPY TO into changes. Postgres sends it as one message for each row.
type copyDecoder struct {
	converter rows.Converter
	// columns counts those that the table has. The retired ones after them are NULL.
	columns int
	binary  bool
	emit    func(source.Change) error
	// err is the decoder's own failure, as opposed to the connection's.
	err error

	sawHeader bool
	row       row.Row
	unescaped []byte
}

func newCopyDecoder(
	table *follow.Table, encoding *convert.Encoding, config source.Config, emit func(source.Change) error,
) *copyDecoder {
	return &copyDecoder{
		converter: rows.NewConverter(table, encoding, config.Adjust, new(uint32)),
		columns:   len(table.Now.Columns),
		binary:    config.Binary && !table.NeedsText(),
		emit:      emit,
	}
}

func (d *copyDecoder) Write(message []byte) (int, error) {
	d.err = d.emitRow(message)
	return len(message), d.err
}

func (d *copyDecoder) emitRow(message []byte) error {
	d.row = d.row[:0]
	var err error
	if d.binary {
		err = d.decodeBinary(message)
	} else {
		err = d.decodeText(message)
	}
	if err != nil || len(d.row) == 0 {
		return err
	}
	for range d.converter.Width() - d.columns {
		d.row = d.row.AppendNull()
	}
	if err := d.emit(source.Change{Operation: source.Insert, New: d.row}); err != nil {
		return err
	}
	if d.converter.HasAdjustments() {
		return d.converter.EmitAdjustments(d.row, 0, d.emit)
	}
	return nil
}

// The binary format starts with a signature, flags and the length of an extension. It ends with a count of -1.
const (
	binaryHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	binaryTrailer = "\xff\xff"
)

func (d *copyDecoder) decodeBinary(message []byte) (err error) {
	if !d.sawHeader {
		message, d.sawHeader = bytes.CutPrefix(message, []byte(binaryHeader))
		if !d.sawHeader {
			return client.ErrProtocol
		}
	}
	if len(message) == 0 || string(message) == binaryTrailer {
		return nil
	}
	if len(message) < 2 || int(binary.BigEndian.Uint16(message)) != d.columns {
		return client.ErrProtocol
	}
	rest := message[2:]
	for i := range d.columns {
		var value []byte
		value, rest, err = convert.SplitPrefixed(rest)
		if value == nil {
			d.row = d.row.AppendNull()
		} else {
			d.row, err = d.converter.Append(d.row, i, value, true)
		}
		if err != nil {
			return d.converter.Explain(i, err, "")
		}
	}
	if len(rest) > 0 {
		return client.ErrProtocol
	}
	return nil
}

func (d *copyDecoder) decodeText(message []byte) (err error) {
	rest, more := bytes.CutSuffix(message, []byte("\n"))
	for i := range d.columns {
		if !more {
			return client.ErrProtocol
		}
		var value []byte
		value, rest, more = bytes.Cut(rest, []byte("\t"))
		if string(value) == `\N` {
			d.row = d.row.AppendNull()
			continue
		}
		d.row, err = d.converter.Append(d.row, i, d.unescape(value), false)
		if err != nil {
			return d.converter.Explain(i, err, "")
		}
	}
	if more {
		return client.ErrProtocol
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
	d.unescaped = append(d.unescaped[:0], plain...)
	for len(rest) > 0 {
		d.unescaped = append(d.unescaped, copyEscapes[rest[0]])
		plain, rest, _ = bytes.Cut(rest[1:], []byte(`\`))
		d.unescaped = append(d.unescaped, plain...)
	}
	return d.unescaped
}
