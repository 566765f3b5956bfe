package convert

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/replication/source"
)

// keptBytes is the largest row whose buffer is kept for the next.
const keptBytes = 8 << 20

// ColumnReader reads one of the values that the server sends for a row.
type ColumnReader struct {
	Read Reader
	// Column is the value's index in the replica's row, or negative if it is not replicated.
	Column int
}

// valueError is a value that cannot be read or stored. Its column is negative if that is not known, or not replicated.
type valueError struct {
	error
	table  *source.Table
	column int
}

func (v valueError) label() string {
	if v.column < 0 {
		return fmt.Sprintf("a row of table %q", v.table.Label())
	}
	return fmt.Sprintf("column %q of table %q", v.table.Columns[v.column].Name, v.table.Label())
}

// Explain turns an error of RowBuilder.Read into a report for the user, and leaves other errors as they are.
func Explain(err error, moreHint string) error {
	v, ok := errors.AsType[valueError](err)
	if !ok {
		return err
	}
	if value, ok := errors.AsType[Unrepresentable](v.error); ok {
		const hint = "Set unrepresentable_values = 'adjust'. Or change such values on the publisher, " +
			"and run serac.resync."
		return pgerror.New(pgerror.DataException, "%s holds %.100s, which Iceberg cannot store", v.label(), value).
			WithHint("%s%s", hint, moreHint)
	}
	return pgerror.New(pgerror.DataCorrupted, "cannot read %s: %v", v.label(), v.error).
		WithHint("%s%s", source.CopyAgain, moreHint)
}

var (
	nullCell      = row.Row{}.AppendNull()
	unchangedCell = row.Row{}.AppendUnchanged()
)

// RowBuilder converts the rows of one table, for one goroutine.
type RowBuilder struct {
	Table *source.Table
	// Index is the table's number in a source.Change.
	Index int
	// Adjust stores the nearest value for one that Iceberg cannot hold, which is otherwise an error.
	Adjust bool
	// MarksUnchanged gives that mark to the columns that a row lacks, which are otherwise NULL.
	MarksUnchanged bool

	// cells are those of the last row, in the order in which they came.
	cells row.Row
	// spans says where in cells each column is. A span is empty if the row lacked the column.
	spans []span
	// inOrder is set if cells has all columns in the table's order. Otherwise Row sorts them into sorted.
	inOrder bool
	sorted  row.Row
	// adjusted are the last row's values that Iceberg cannot hold.
	adjusted []adjustment
}

type span struct{ start, end int }

type adjustment struct {
	column int
	text   Unrepresentable
}

// Read converts a row, and returns what follows it. The row starts with a bitmap of its NULLs,
// in which the first value has firstBit.
func (b *RowBuilder) Read(readers []ColumnReader, firstBit int, data []byte) (rest []byte, err error) {
	nullBytes := (firstBit + len(readers) + 7) / 8
	if len(data) < nullBytes {
		return nil, valueError{error: ErrShort, table: b.Table, column: -1}
	}
	nulls := data[:nullBytes]
	rest = data[nullBytes:]
	if b.spans == nil || cap(b.cells) > keptBytes {
		b.cells = nil
		b.sorted = nil
		b.spans = make([]span, len(b.Table.Columns))
	}

	cells := b.cells[:0]
	columnsInOrder := 0
	for i, r := range readers {
		start := len(cells)
		bit := uint(firstBit + i)
		isNull := nulls[bit/8]&(1<<(bit%8)) != 0
		if !isNull {
			cells, rest, err = r.Read(cells, rest)
			if err != nil && !b.noteAdjustment(r.Column, err) {
				return nil, valueError{error: err, table: b.Table, column: r.Column}
			}
		}
		if r.Column < 0 {
			continue
		}
		if isNull {
			cells = cells.AppendNull()
		}
		b.spans[r.Column] = span{start: start, end: len(cells)}
		if r.Column == columnsInOrder {
			columnsInOrder++
		}
	}
	b.cells = cells
	b.inOrder = columnsInOrder == len(b.spans)
	return rest, nil
}

// noteAdjustment reports whether a reader's error is an adjustment that the subscription allows, and then keeps it.
func (b *RowBuilder) noteAdjustment(column int, err error) bool {
	text, unrepresentable := errors.AsType[Unrepresentable](err)
	if !unrepresentable || !b.Adjust {
		return false
	}
	b.adjusted = append(b.adjusted, adjustment{column: column, text: text})
	return true
}

func (b *RowBuilder) cell(column int) row.Row {
	switch s := b.spans[column]; {
	case s.end > 0:
		return b.cells[s.start:s.end]
	case b.MarksUnchanged:
		return unchangedCell
	default:
		return nullCell
	}
}

// Row returns the last row, with all columns.
func (b *RowBuilder) Row() row.Row {
	if b.inOrder {
		return b.cells
	}
	b.sorted = b.sorted[:0]
	for column := range b.spans {
		b.sorted = append(b.sorted, b.cell(column)...)
	}
	return b.sorted
}

// AppendKey appends the cells of the last row's key.
func (b *RowBuilder) AppendKey(to row.Row) row.Row {
	for _, column := range b.Table.Key {
		to = append(to, b.cell(column)...)
	}
	return to
}

// HasKey reports whether the last row has this key.
func (b *RowBuilder) HasKey(key row.Row) bool {
	for _, column := range b.Table.Key {
		rest, same := bytes.CutPrefix(key, b.cell(column))
		if !same {
			return false
		}
		key = rest
	}
	return true
}

// HasAdjustedKey reports whether text in the last row's key was adjusted, after which it may equal another row's key.
// An adjusted date is a NULL, which shows. Adjusted text only has a question mark, which any key may have.
func (b *RowBuilder) HasAdjustedKey() bool {
	if b.Table.Whole || b.Table.Loose {
		return false
	}
	for _, a := range b.adjusted {
		if b.Table.Columns[a.column].Type.Kind == row.String && slices.Contains(b.Table.Key, a.column) {
			return true
		}
	}
	return false
}

// ForgetAdjustments drops those that have not been emitted.
func (b *RowBuilder) ForgetAdjustments() { b.adjusted = b.adjusted[:0] }

// EmitAdjustments emits a source.Adjusted change for each value of the stored row that is not the source's own.
func (b *RowBuilder) EmitAdjustments(stored row.Row, emit func(source.Change) error) error {
	if len(b.adjusted) == 0 {
		return nil
	}
	key := nullCell
	if !b.Table.Whole {
		object, err := stored.JSON(b.Table.Columns, b.Table.Key)
		if err != nil {
			return err
		}
		key = row.Row{}.Append(object)
	}
	for _, a := range b.adjusted {
		record := slices.Clip(key).Append([]byte(b.Table.Columns[a.column].Name)).Append([]byte(a.text))
		if err := emit(source.Change{Operation: source.Adjusted, Table: b.Index, New: record}); err != nil {
			return err
		}
	}
	b.ForgetAdjustments()
	return nil
}
