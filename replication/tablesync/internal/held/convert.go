package held

import (
	"encoding/binary"
	"errors"
	"slices"

	"serac/internal/row"
	"serac/replication/source"
)

var (
	errNoKey     = errors.New("a column of the change's key is gone")
	errValueLost = errors.New("a column has a type that cannot hold the change's value")
)

// converter puts changes that were held before a change of columns into the present ones.
type converter struct {
	written shape
	table   source.Table
	isSame  bool
	// from has the written column for each present one, or -1.
	from []int
	// identity is that of the written changes, in the present columns. key has, for each of those, its cell in a
	// written key. It is nil if a column of the key is gone.
	identity source.Identity
	key      []int
}

func newConverter(written shape, table source.Table) *converter {
	now := shapeOf(table)
	c := &converter{written: written, table: table}
	c.isSame = written.Table == now.Table &&
		slices.Equal(written.ColumnIDs, now.ColumnIDs) && slices.Equal(written.Types, now.Types)
	for number, column := range table.Columns {
		from := slices.Index(written.Names, column.Name)
		if written.Table == table.ID {
			from = slices.Index(written.ColumnIDs, table.ColumnIDs[number])
		}
		c.from = append(c.from, from)
	}
	c.setIdentity(written.Identity)
	return c
}

func (c *converter) setIdentity(written source.Identity) {
	c.identity = written
	c.identity.Key = nil
	c.key = nil
	for number, from := range c.from {
		if at := slices.Index(written.Key, from); at >= 0 {
			c.identity.Key = append(c.identity.Key, number)
			c.key = append(c.key, at)
		}
	}
	if len(c.key) < len(written.Key) {
		c.key = nil
	}
}

// convert returns a change of a row in the present columns. With errValueLost it still has one, with NULLs.
func (c *converter) convert(change source.Change) (_ source.Change, err error) {
	if c.isSame {
		return change, nil
	}
	if change.Operation != source.Insert && c.key == nil {
		return change, errNoKey
	}
	converted := source.Change{Operation: change.Operation}
	if cells := change.OldKey.Cells(nil); len(cells) > 0 {
		for i, number := range c.identity.Key {
			if converted.OldKey, err = c.appendCell(converted.OldKey, number, cells[c.key[i]]); err != nil {
				return change, errNoKey
			}
		}
	}
	cells := change.New.Cells(nil)
	if len(cells) == 0 {
		return converted, nil
	}
	var lost error
	for number, from := range c.from {
		if from < 0 {
			converted.New = converted.New.AppendNull()
			continue
		}
		if converted.New, err = c.appendCell(converted.New, number, cells[from]); err != nil {
			lost = err
		}
	}
	return converted, lost
}

func (c *converter) appendCell(to row.Row, number int, cell row.Cell) (row.Row, error) {
	was := c.written.Types[c.from[number]]
	now := c.table.Columns[number].Type
	switch {
	case was == now || cell.IsNull() || cell.IsUnchanged() || was.Kind == row.Decimal && was.PromotesTo(now):
		return append(to, cell...), nil
	case was.Kind == row.Int && now.Kind == row.Long:
		value := int32(binary.BigEndian.Uint32(cell.Value()))
		return to.Append(binary.BigEndian.AppendUint64(nil, uint64(value))), nil
	default:
		return to.AppendNull(), errValueLost
	}
}
