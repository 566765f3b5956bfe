package fingerprint

import (
	"bytes"
	"slices"

	"serac/internal/row"
	"serac/replication/source/postgres/internal/convert"
)

// convertMissing converts the texts of a column's default as the stream would.
func (c Column) convertMissing(texts map[uint32][]byte, encoding *convert.Encoding) map[uint32]row.Cell {
	if texts == nil {
		return nil
	}
	cells := map[uint32]row.Cell{}
	for oid, text := range texts {
		cells[oid] = c.exactCell(text, encoding)
	}
	return cells
}

// exactCell converts the text of a value. It returns nil for one that would have to be adjusted.
func (c Column) exactCell(text []byte, encoding *convert.Encoding) row.Cell {
	codec := convert.New(c.Resolved, func([]byte) {})
	if codec.NeedsDecoding(encoding, text) {
		decoded, exact, err := codec.ToUTF8(encoding, nil, text, false)
		if err != nil || !exact {
			return nil
		}
		text = decoded
	}
	cell, err := codec.Text.Cell(nil, text)
	if err != nil {
		return nil
	}
	return row.Cell(cell)
}

// constantDefaults returns, by the number of a new column, the cell that all older rows are proved to show.
func constantDefaults(before, now *Table) map[int]row.Cell {
	var defaults map[int]row.Cell
	for _, c := range now.ColumnsNotIn(before) {
		cell := constantDefault(before, now, c)
		if cell == nil {
			continue
		}
		if defaults == nil {
			defaults = map[int]row.Cell{}
		}
		defaults[c.Number] = cell
	}
	return defaults
}

// constantDefault returns nil unless all leaves agree. Each has a value of its own, which a rewrite takes away. Only
// those that have stayed under the root are sure to have got it from there, and a new one may be newer than the column.
func constantDefault(before, now *Table, c Column) row.Cell {
	stayed := slices.DeleteFunc(leavesOf(before.Partitions), Transition{Before: before, Now: now}.HasLeft)
	lacksDefault := func(leaf uint32) bool { return c.missing[leaf] == nil }
	if now.Partitioned && len(stayed) == 0 || slices.ContainsFunc(stayed, lacksDefault) {
		return nil
	}
	var agreed row.Cell
	for _, cell := range c.missing {
		if cell == nil || agreed != nil && !bytes.Equal(agreed, cell) {
			return nil
		}
		agreed = cell
	}
	return agreed
}
