package pgoutput

import (
	"slices"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/wal"
)

// relabel gives the present labels to the last cell of a row, which begins at start. It is not sure if the transaction
// may have meant another label.
//
// A transaction that wrote before the rename may commit after the review, so this goes on for the whole stream. Should
// a former text be added again, a recheck ends the stream before anything that has it is committed.
func (t *streamedTable) relabel(to row.Row, start, column int, xid uint32) (_ row.Row, isSure bool) {
	renames := t.renames[column]
	isSure = true
	appendLabel := func(to row.Row, label row.Cell) row.Row {
		if label.IsNull() {
			return to.AppendNull()
		}
		renamed, isRenamed := renames.To[string(label.Value())]
		if !isRenamed {
			return append(to, label...)
		}
		isSure = isSure && (renames.Alone || !wal.Precedes(renamed.Version, xid))
		return to.Append([]byte(renamed.Text))
	}
	cell := row.Cell(to[start:])
	if cell.IsNull() || !t.Columns[column].Type.IsList() {
		to = appendLabel(to[:start], cell)
		return to, isSure
	}
	elements := row.Row(slices.Clone(cell.Value()))
	to, mark := to[:start].Open()
	for len(elements) > 0 {
		cell, elements = elements.Next()
		to = appendLabel(to, cell)
	}
	to.Close(mark)
	return to, isSure
}

// boundsCheck looks for rows that a leaf got under other bounds than either fingerprint has, as when it was detached,
// attached elsewhere and dropped. No region of the migration would have those.
type boundsCheck struct {
	// ofLeaf are the regions of the leaf that has just been described, and so has the next change.
	ofLeaf []source.Region
	// ofAll are those of all leaves, the last one that held a row first. They are nil until watchBounds.
	ofAll []source.Region
	cells []row.Cell
}

// watchBounds notes that the next change is to a leaf that has left the root since.
func (t *streamedTable) watchBounds(leaf uint32) {
	b := &t.bounds
	b.ofLeaf = []source.Region{t.Before.Partitions[leaf].Region}
	if now, isBack := t.Now.Partitions[leaf]; isBack {
		b.ofLeaf = append(b.ofLeaf, now.Region)
	}
	if b.ofAll != nil {
		return
	}
	for _, partitions := range []map[uint32]catalog.Partition{t.Before.Partitions, t.Now.Partitions} {
		for _, p := range partitions {
			if p.Leaf {
				b.ofAll = append(b.ofAll, p.Region)
			}
		}
	}
}

// checkBounds takes the new row of each change, which is empty for a delete.
func (t *streamedTable) checkBounds(newRow row.Row) error {
	b := &t.bounds
	if b.ofAll == nil {
		return nil
	}
	regions := b.ofAll
	if b.ofLeaf != nil {
		regions = b.ofLeaf
		b.ofLeaf = nil
	}
	if len(newRow) == 0 {
		return nil
	}
	b.cells = newRow.Cells(b.cells[:0])
	i := slices.IndexFunc(regions, func(r source.Region) bool { return t.Now.RegionHolds(r, t.Columns, b.cells) })
	if i < 0 {
		return t.ErrAltered("A partition has had other bounds for a while.")
	}
	regions[0], regions[i] = regions[i], regions[0]
	return nil
}
