package rows

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"strconv"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/convert"
	"serac/replication/source/postgres/internal/follow"
	"serac/replication/source/postgres/internal/quote"
)

// Copy reads a table's rows with COPY TO, and turns them into changes. It is for one goroutine.
type Copy struct {
	converter Converter
	// fields is SQL for what is read, and selected tells for each cell of a row whether it is among that.
	fields   string
	selected []bool
	// absent is the cell of the other columns.
	absent row.Cell
	// hasHash is set if an int8 follows the columns.
	hasHash bool
	binary  bool
	emit    func(_ source.Change, hash uint64) error

	sawHeader bool
	values    [][]byte
	row       row.Row
	unescaped []byte
}

// NewCopy returns a Copy of all columns. The retired ones are NULL.
func NewCopy(
	table *follow.Table, encoding *convert.Encoding, config source.Config, emit func(source.Change) error,
) *Copy {
	c := newCopy(table, encoding, config, table.Now.WholeRow().Key)
	c.absent = row.Cell(row.Row{}.AppendNull())
	c.emit = func(change source.Change, _ uint64) error { return emit(change) }
	return c
}

// NewPartialCopy returns a Copy of some columns, whose numbers rise, and of a hash, which is SQL for an int8. The other
// columns are marked unchanged.
func NewPartialCopy(
	table *follow.Table, encoding *convert.Encoding, config source.Config, columns []int, hash string,
	emit func(_ source.Change, hash uint64) error,
) *Copy {
	c := newCopy(table, encoding, config, columns)
	if len(columns) > 0 {
		c.fields += ", "
	}
	c.fields += hash
	c.values = append(c.values, nil)
	c.hasHash = true
	c.absent = row.Cell(row.Row{}.AppendUnchanged())
	c.emit = emit
	return c
}

func newCopy(table *follow.Table, encoding *convert.Encoding, config source.Config, columns []int) *Copy {
	c := &Copy{
		converter: NewConverter(table, encoding, config.Adjust, new(uint32)),
		binary:    config.Binary,
		values:    make([][]byte, len(columns)),
	}
	c.selected = make([]bool, c.converter.Width())
	var names []string
	for _, i := range columns {
		c.selected[i] = true
		c.binary = c.binary && !table.Now.Columns[i].NeedsText()
		names = append(names, table.Now.Columns[i].Name)
	}
	c.fields = quote.Names(names)
	return c
}

// Run reads the rows of a FROM clause, with whatever follows that, and commits the connection's transaction. So the
// publisher releases its locks as soon as it has sent the last row.
func (c *Copy) Run(ctx context.Context, conn *client.Conn, from string) error {
	command := "COPY (SELECT " + c.fields + " " + from + ") TO STDOUT"
	if c.binary {
		command += " (FORMAT binary)"
	}
	c.sawHeader = false
	output := &copyOutput{copy: c, done: ctx.Done()}
	err := conn.CopyTo(ctx, output, command+"; COMMIT")
	return cmp.Or(output.err, err)
}

// copyOutput takes the messages of one COPY. Postgres sends one for each row.
type copyOutput struct {
	copy *Copy
	// done stops it before the rows that have already arrived, which may be many for a reader that is throttled.
	done <-chan struct{}
	// err is the Copy's own failure, as opposed to the connection's.
	err error
}

func (o *copyOutput) Write(message []byte) (int, error) {
	select {
	case <-o.done:
		return 0, context.Canceled
	default:
		o.err = o.copy.take(message)
		return len(message), o.err
	}
}

func (c *Copy) take(message []byte) error {
	if !c.binary {
		if err := c.splitText(message); err != nil {
			return err
		}
		return c.emitRow()
	}
	if !c.sawHeader {
		message, c.sawHeader = bytes.CutPrefix(message, []byte(binaryHeader))
		if !c.sawHeader {
			return client.ErrProtocol
		}
	}
	if len(message) == 0 || string(message) == binaryTrailer {
		return nil
	}
	if err := c.splitBinary(message); err != nil {
		return err
	}
	return c.emitRow()
}

func (c *Copy) emitRow() error {
	if err := c.convert(); err != nil {
		return err
	}
	hash, err := c.hash()
	if err != nil {
		return err
	}
	if err := c.emit(source.Change{Operation: source.Insert, New: c.row}, hash); err != nil {
		return err
	}
	if !c.converter.HasAdjustments() {
		return nil
	}
	return c.converter.EmitAdjustments(c.row, 0, func(change source.Change) error { return c.emit(change, 0) })
}

func (c *Copy) convert() (err error) {
	c.row = c.row[:0]
	values := c.values
	for column, isSelected := range c.selected {
		if !isSelected {
			c.row = append(c.row, c.absent...)
			continue
		}
		value := values[0]
		values = values[1:]
		switch {
		case value == nil:
			c.row = c.row.AppendNull()
		case c.binary:
			c.row, err = c.converter.Append(c.row, column, value, true)
		default:
			c.row, err = c.converter.Append(c.row, column, c.unescape(value), false)
		}
		if err != nil {
			return c.converter.Explain(column, err, "")
		}
	}
	return nil
}

func (c *Copy) hash() (uint64, error) {
	if !c.hasHash {
		return 0, nil
	}
	value := c.values[len(c.values)-1]
	if !c.binary {
		hash, err := strconv.ParseInt(string(value), 10, 64)
		return uint64(hash), err
	}
	if len(value) != 8 {
		return 0, client.ErrProtocol
	}
	return binary.BigEndian.Uint64(value), nil
}

// The binary format starts with a signature, flags and the length of an extension. It ends with a count of -1.
const (
	binaryHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	binaryTrailer = "\xff\xff"
)

func (c *Copy) splitBinary(message []byte) (err error) {
	if len(message) < 2 || int(binary.BigEndian.Uint16(message)) != len(c.values) {
		return client.ErrProtocol
	}
	rest := message[2:]
	for i := range c.values {
		c.values[i], rest, err = convert.SplitPrefixed(rest)
		if err != nil {
			return err
		}
	}
	if len(rest) > 0 {
		return client.ErrProtocol
	}
	return nil
}

func (c *Copy) splitText(message []byte) error {
	rest, more := bytes.CutSuffix(message, []byte("\n"))
	for i := range c.values {
		if !more {
			return client.ErrProtocol
		}
		c.values[i], rest, more = bytes.Cut(rest, []byte("\t"))
		if string(c.values[i]) == `\N` {
			c.values[i] = nil
		}
	}
	if more {
		return client.ErrProtocol
	}
	return nil
}

// copyEscapes has all that COPY TO writes after a backslash. It never uses the numeric forms.
var copyEscapes = [256]byte{'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v', '\\': '\\'}

func (c *Copy) unescape(value []byte) []byte {
	plain, rest, escaped := bytes.Cut(value, []byte(`\`))
	if !escaped {
		return value
	}
	c.unescaped = append(c.unescaped[:0], plain...)
	for len(rest) > 0 {
		c.unescaped = append(c.unescaped, copyEscapes[rest[0]])
		plain, rest, _ = bytes.Cut(rest[1:], []byte(`\`))
		c.unescaped = append(c.unescaped, plain...)
	}
	return c.unescaped
}
