package mysql

import (
	"errors"
	"fmt"
	"slices"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/convert"
)

// field is one value of a row as the server sends it. Its column is negative if it is not wanted.
type field struct {
	read   convert.Reader
	column int
}

// valueError is a value that cannot be read or stored. Its column is negative if that is not known, or not replicated.
type valueError struct {
	error
	table  *followed
	column int
}

func (v valueError) label() string {
	if v.column < 0 {
		return fmt.Sprintf("a row of table %q", v.table.shape.Label())
	}
	return fmt.Sprintf("column %q of table %q", v.table.shape.Columns[v.column].Name, v.table.shape.Label())
}

// explain turns a valueError into a report for the user, and leaves other errors as they are.
func explain(err error, moreHint string) error {
	v, ok := errors.AsType[valueError](err)
	if !ok {
		return err
	}
	if value, ok := errors.AsType[convert.Unrepresentable](v.error); ok {
		const hint = "Set unrepresentable_values = 'adjust'. Or change such values on the publisher, and run serac.resync."
		return pgerror.New(pgerror.DataException, "%s holds %.100s, which Iceberg cannot store", v.label(), value).
			WithHint("%s%s", hint, moreHint)
	}
	return pgerror.New(pgerror.DataCorrupted, "cannot read %s: %v", v.label(), v.error).
		WithHint("%s%s", source.CopyAgain, moreHint)
}

var nullCell = row.Row{}.AppendNull()

// rowBuilder converts the rows of one table, for one goroutine.
type rowBuilder struct {
	table  *followed
	adjust bool

	// cells are those of the last row, in the order in which they came.
	cells row.Row
	// spans says where in cells each column is. A span is empty if the row lacked the column.
	spans []span
	// inOrder is set if cells has all columns in the table's order. Otherwise row sorts them into sorted.
	inOrder bool
	sorted  row.Row
	// adjusted are the last row's values that Iceberg cannot hold.
	adjusted []adjustment
}

type span struct{ start, end int }

type adjustment struct {
	column int
	text   convert.Unrepresentable
}

// read converts a row, and returns what follows it. The row starts with a bitmap of its NULLs,
// in which the first field has firstBit.
func (b *rowBuilder) read(fields []field, firstBit int, data []byte) (rest []byte, err error) {
	nullBytes := (firstBit + len(fields) + 7) / 8
	if len(data) < nullBytes {
		return nil, valueError{error: convert.ErrShort, table: b.table, column: -1}
	}
	nulls, rest := data[:nullBytes], data[nullBytes:]
	if b.spans == nil || cap(b.cells) > keptBytes {
		b.cells = nil
		b.sorted = nil
		b.spans = make([]span, len(b.table.shape.Columns))
	}

	cells := b.cells[:0]
	columnsInOrder := 0
	for i, f := range fields {
		start := len(cells)
		bit := uint(firstBit + i)
		isNull := nulls[bit/8]&(1<<(bit%8)) != 0
		if !isNull {
			cells, rest, err = f.read(cells, rest)
			if err != nil && !b.noteAdjustment(f.column, err) {
				return nil, valueError{error: err, table: b.table, column: f.column}
			}
		}
		if f.column < 0 {
			continue
		}
		if isNull {
			cells = cells.AppendNull()
		}
		b.spans[f.column] = span{start: start, end: len(cells)}
		if f.column == columnsInOrder {
			columnsInOrder++
		}
	}
	b.cells = cells
	b.inOrder = columnsInOrder == len(b.spans)
	return rest, nil
}

// noteAdjustment reports whether a reader's error is an adjustment that the subscription allows, and then keeps it.
func (b *rowBuilder) noteAdjustment(column int, err error) bool {
	text, unrepresentable := errors.AsType[convert.Unrepresentable](err)
	if !unrepresentable || !b.adjust {
		return false
	}
	b.adjusted = append(b.adjusted, adjustment{column: column, text: text})
	return true
}

func (b *rowBuilder) cell(column int) row.Row {
	s := b.spans[column]
	if s.end == 0 {
		return nullCell
	}
	return b.cells[s.start:s.end]
}

// row returns the last one, with NULL in the columns that it lacked.
func (b *rowBuilder) row() row.Row {
	if b.inOrder {
		return b.cells
	}
	b.sorted = b.sorted[:0]
	for column := range b.spans {
		b.sorted = append(b.sorted, b.cell(column)...)
	}
	return b.sorted
}

func (b *rowBuilder) appendKey(to row.Row) row.Row {
	for _, column := range b.table.shape.Key {
		to = append(to, b.cell(column)...)
	}
	return to
}

// hasAdjustedKey reports whether text in the last row's key was adjusted, after which it may be the key of another row.
// Unlike a date's NULL, its question mark does not show that.
func (b *rowBuilder) hasAdjustedKey() bool {
	shape := &b.table.shape
	if shape.Whole || shape.Loose {
		return false
	}
	for _, a := range b.adjusted {
		if shape.Columns[a.column].Type.Kind == row.String && slices.Contains(shape.Key, a.column) {
			return true
		}
	}
	return false
}

// report emits the adjustments of a finished row.
func (b *rowBuilder) report(stored row.Row, emit func(source.Change) error) error {
	if len(b.adjusted) == 0 {
		return nil
	}
	shape := &b.table.shape
	key := nullCell
	if !shape.Whole {
		object, err := stored.JSON(shape.Columns, shape.Key)
		if err != nil {
			return err
		}
		key = row.Row{}.Append(object)
	}
	for _, a := range b.adjusted {
		record := slices.Clip(key).Append([]byte(shape.Columns[a.column].Name)).Append([]byte(a.text))
		if err := emit(source.Change{Operation: source.Adjusted, Table: b.table.index, New: record}); err != nil {
			return err
		}
	}
	b.adjusted = b.adjusted[:0]
	return nil
}
