package fold

import (
	"context"
	"slices"

	"serac/internal/row"
	"serac/replication/source"
	"serac/staging"
)

// completion finds the unchanged values of every version, where a folding wants only those of the last.
type completion struct {
	changes []source.Change
	// found has, for each change with unchanged cells, what the earlier changes have for these.
	// Some may still be unchanged.
	found map[version][]row.Cell
	// origin has the key of the stored row that a version descends from, if it lacks values and there may be one.
	origin map[version]staging.Key

	cells []row.Cell
	row   row.Row
}

func hasUnchanged(change source.Change) bool {
	for rest := change.New; change.Operation == source.Update && len(rest) > 0; {
		var cell row.Cell
		if cell, rest = rest.Next(); cell.IsUnchanged() {
			return true
		}
	}
	return false
}

// Complete implements destination.Batch.
func (b *Batch) Complete(
	ctx context.Context, changes []source.Change, visit func(number int, whole row.Row) error,
) error {
	if !slices.ContainsFunc(changes, hasUnchanged) {
		return nil
	}
	c := &completion{changes: changes, found: map[version][]row.Cell{}, origin: map[version]staging.Key{}}
	c.trace(&b.keys)
	waiting, err := b.locateOrigins(ctx, c)
	if err != nil {
		return err
	}
	err = b.readStored(ctx, waiting, func(read locationReader, inFile []incomplete) error {
		return b.visitCompleted(read, c, inFile, visit)
	})
	if err != nil {
		return err
	}
	for v := range version(len(changes)) {
		if c.found[v] == nil {
			continue
		}
		c.gather(v)
		if err := visit(int(v), c.join()); err != nil {
			return err
		}
	}
	return nil
}

// trace follows each row through the changes.
func (c *completion) trace(keys *keyPacker) {
	latest := map[staging.Key]version{}
	unseen := stored
	for i, change := range c.changes {
		if change.Operation == source.Truncate {
			latest = map[staging.Key]version{}
			unseen = absent
			continue
		}
		var from, to staging.Key
		if change.Operation != source.Delete {
			to = keys.ofRow(change.New)
		}
		from = to
		if len(change.OldKey) > 0 {
			from = keys.ofCells(change.OldKey)
		}
		previous, seen := latest[from]
		if hasUnchanged(change) {
			if !seen {
				previous = unseen
			}
			c.inherit(version(i), previous, from)
		}
		latest[from] = absent
		if change.Operation != source.Delete {
			latest[to] = version(i)
		}
	}
}

func (c *completion) inherit(v, previous version, key staging.Key) {
	own := c.changes[v].New.Cells(nil)
	hasOrigin := previous == stored
	c.cells = append(c.cells[:0], own...)
	if previous >= 0 {
		c.gather(previous)
		key, hasOrigin = c.origin[previous]
	}
	for i, cell := range own {
		if cell.IsUnchanged() {
			c.found[v] = append(c.found[v], c.cells[i])
		}
	}
	if hasOrigin && slices.ContainsFunc(c.found[v], row.Cell.IsUnchanged) {
		c.origin[v] = key
	}
}

// gather sets cells to a version's values, as far as the changes hold them.
func (c *completion) gather(v version) {
	found := c.found[v]
	c.cells = c.changes[v].New.Cells(c.cells[:0])
	for i, cell := range c.cells {
		if cell.IsUnchanged() {
			c.cells[i], found = found[0], found[1:]
		}
	}
}

func (c *completion) join() row.Row {
	c.row = unchangedAsNull(c.row[:0], c.cells)
	return c.row
}

// locateOrigins returns the versions that a stored row completes.
func (b *Batch) locateOrigins(ctx context.Context, c *completion) (waiting []incomplete, err error) {
	f := &folding{}
	heirs := map[staging.Key][]version{}
	for v, key := range c.origin {
		if heirs[key] = append(heirs[key], v); len(heirs[key]) == 1 {
			f.slots = append(f.slots, slot{key: key})
		}
	}
	slices.SortFunc(f.slots, func(x, y slot) int { return x.key.Compare(y.key) })
	sought := make([]int32, len(f.slots))
	for i := range sought {
		sought[i] = int32(i)
	}
	err = b.probe(ctx, f, sought, func(number int32, address staging.RowAddress) {
		key := f.slots[number].key
		for _, v := range heirs[key] {
			waiting = append(waiting, incomplete{v, address})
		}
		delete(heirs, key) // Apply finds out if there are two rows
	})
	return waiting, err
}

// visitCompleted visits the versions whose stored rows are all in one file, and takes them out of found.
func (b *Batch) visitCompleted(
	read locationReader, c *completion, waiting []incomplete, visit func(int, row.Row) error,
) error {
	var lacking []int
	for _, w := range waiting {
		c.gather(w.version)
		lacking = addUnchanged(lacking, c.cells)
	}
	var values []row.Cell
	return read(b.columnsAt(lacking), func(position int64, stored row.Row) error {
		values = stored.Cells(values[:0])
		for len(waiting) > 0 && int64(waiting[0].address.Row) == position {
			v := waiting[0].version
			waiting = waiting[1:]
			c.gather(v)
			for n, i := range lacking {
				if c.cells[i].IsUnchanged() {
					c.cells[i] = values[n]
				}
			}
			delete(c.found, v)
			if err := visit(int(v), c.join()); err != nil {
				return err
			}
		}
		return nil
	})
}
