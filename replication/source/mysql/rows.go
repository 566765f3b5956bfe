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

// field is one value of a row as the server sends it. Its column is -1 if it is not wanted.
type field struct {
	read   convert.Reader
	column int
}

// valueError is a value that cannot be stored.
type valueError struct {
	error
	table  *followed
	column int
}

func (v valueError) label() string {
	return fmt.Sprintf("column %q of table %q", v.table.shape.Columns[v.column].Name, v.table.shape.Label())
}

func explain(err error, moreHint string) error {
	v, ok := errors.AsType[valueError](err)
	if !ok {
		return err
	}
	if value, ok := errors.AsType[convert.Unrepresentable](v.error); ok {
		return pgerror.New(pgerror.DataException, "%s holds %.100s, which Iceberg cannot store", v.label(), value).
			WithHint("Set unrepresentable_values = 'adjust'. Or change such values on the publisher, and run serac.resync.%s", moreHint)
	}
	return pgerror.New(pgerror.DataCorrupted, "cannot read %s: %v", v.label(), v.error).WithHint("%s%s", source.CopyAgain, moreHint)
}

var nullCell = row.Row{}.AppendNull()

// rowBuilder converts the rows of one table, for one goroutine.
type rowBuilder struct {
	table  *followed
	adjust bool
	// cells are those of the last row, in the order in which they came. Each column has its span of them, which is empty if none came.
	cells   row.Row
	spans   [][2]int
	inOrder bool
	sorted  row.Row
	// adjusted are its values that Iceberg cannot hold.
	adjusted []adjustment
}

type adjustment struct {
	column int
	text   convert.Unrepresentable
}

// read takes a row whose NULLs are marked from some bit on.
func (b *rowBuilder) read(fields []field, nulls []byte, firstBit int, data []byte) (rest []byte, err error) {
	if b.spans == nil || cap(b.cells) > keptBytes {
		b.cells, b.sorted, b.spans = nil, nil, make([][2]int, len(b.table.shape.Columns))
	}
	cells, next := b.cells[:0], 0
	for i, f := range fields {
		start, bit := len(cells), uint(i+firstBit)
		if nulls[bit/8]>>(bit%8)&1 == 0 {
			cells, data, err = f.read(cells, data)
		} else if f.column >= 0 {
			cells = cells.AppendNull()
		}
		if err != nil {
			text, unrepresentable := errors.AsType[convert.Unrepresentable](err)
			if !unrepresentable || !b.adjust {
				return nil, valueError{err, b.table, f.column}
			}
			b.adjusted, err = append(b.adjusted, adjustment{f.column, text}), nil
		}
		if f.column >= 0 {
			if b.spans[f.column] = [2]int{start, len(cells)}; f.column == next {
				next++
			}
		}
	}
	b.cells, b.inOrder = cells, next == len(b.spans)
	return data, nil
}

func (b *rowBuilder) cell(column int) row.Row {
	if span := b.spans[column]; span[1] > 0 {
		return b.cells[span[0]:span[1]]
	}
	return nullCell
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

// hasBlurredKey reports whether text in the last row's key was adjusted, after which it may be the key of another row.
// Unlike a date's NULL, its question mark does not show that.
func (b *rowBuilder) hasBlurredKey() bool {
	shape := &b.table.shape
	return len(b.adjusted) > 0 && !shape.Whole && !shape.Loose && slices.ContainsFunc(b.adjusted, func(a adjustment) bool {
		return shape.Columns[a.column].Type.Kind == row.String && slices.Contains(shape.Key, a.column)
	})
}

// report emits the adjustments of a finished row.
func (b *rowBuilder) report(stored row.Row, emit func(source.Change) error) error {
	if len(b.adjusted) == 0 {
		return nil
	}
	shape, key := &b.table.shape, nullCell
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
