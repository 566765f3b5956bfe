package fold

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"serac/internal/row"
	"serac/replication/source"
	"serac/staging"
)

// Append adds a row to a table without a key.
func (r *Replica) Append(ctx context.Context, stored row.Row) error { return r.write(ctx, stored) }

// completion finds the unchanged values of every version, where a folding wants only those of the last.
type completion struct {
	changes []source.Change
	// found has, for each change with unchanged cells, what the earlier changes have for these. Some may still be unchanged.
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

// Complete visits, in no order, each update that has unchanged values, with the whole row. It must come before the Apply
// of those changes. A value is NULL if the replica lacks its row. The row is only valid during the call.
func (r *Replica) Complete(ctx context.Context, changes []source.Change, visit func(number int, whole row.Row) error) error {
	if !slices.ContainsFunc(changes, hasUnchanged) {
		return nil
	}
	c := &completion{changes: changes, found: map[version][]row.Cell{}, origin: map[version]staging.Key{}}
	c.trace(&r.keys)
	waiting, err := r.locateOrigins(ctx, c)
	if err != nil {
		return err
	}
	files, err := r.readableFiles(ctx, waiting)
	for len(waiting) > 0 && err == nil {
		number := waiting[0].place.File
		count, _ := slices.BinarySearchFunc(waiting, number+1, func(w incomplete, next uint32) int { return cmp.Compare(w.place.File, next) })
		err = r.completeAll(ctx, r.readerOf(r.index.File(number), files), c, waiting[:count], visit)
		waiting = waiting[count:]
	}
	for v := version(0); int(v) < len(changes) && err == nil; v++ {
		if c.found[v] != nil {
			c.gather(v)
			err = visit(int(v), c.join())
		}
	}
	return err
}

// trace follows each row through the changes.
func (c *completion) trace(keys *keyPacker) {
	latest, unseen := map[staging.Key]version{}, stored
	for i, change := range c.changes {
		if change.Operation == source.Truncate {
			latest, unseen = map[staging.Key]version{}, absent
			continue
		}
		var from, to staging.Key
		if change.Operation != source.Delete {
			to = keys.ofRow(change.New)
		}
		if from = to; len(change.OldKey) > 0 {
			from = keys.ofCells(change.OldKey)
		}
		if previous, seen := latest[from]; hasUnchanged(change) {
			if !seen {
				previous = unseen
			}
			c.inherit(version(i), previous, from)
		}
		if latest[from] = absent; change.Operation != source.Delete {
			latest[to] = version(i)
		}
	}
}

func (c *completion) inherit(v, previous version, key staging.Key) {
	own, hasOrigin := c.changes[v].New.Cells(nil), previous == stored
	if c.cells = append(c.cells[:0], own...); previous >= 0 {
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
	c.row = c.row[:0]
	for _, cell := range c.cells {
		if cell.IsUnchanged() {
			c.row = c.row.AppendNull()
		} else {
			c.row = append(c.row, cell...)
		}
	}
	return c.row
}

// locateOrigins returns the versions that a stored row completes, in the order of their places.
func (r *Replica) locateOrigins(ctx context.Context, c *completion) (waiting []incomplete, err error) {
	f, heirs := &folding{}, map[staging.Key][]version{}
	for v, key := range c.origin {
		if heirs[key] = append(heirs[key], v); len(heirs[key]) == 1 {
			f.slots = append(f.slots, slot{key: key})
		}
	}
	slices.SortFunc(f.slots, func(a, b slot) int { return a.key.Compare(b.key) })
	sought := make([]int32, len(f.slots))
	for i := range sought {
		sought[i] = int32(i)
	}
	err = r.probe(ctx, f, sought, func(number int32, place staging.RowAddress) {
		key := f.slots[number].key
		for _, v := range heirs[key] {
			waiting = append(waiting, incomplete{v, place})
		}
		delete(heirs, key) // Apply finds out if there are two rows
	})
	slices.SortFunc(waiting, func(a, b incomplete) int {
		return cmp.Or(cmp.Compare(a.place.File, b.place.File), cmp.Compare(a.place.Row, b.place.Row), cmp.Compare(a.version, b.version))
	})
	return waiting, err
}

// completeAll visits the versions whose stored rows are all in one file, and takes them out of found.
func (r *Replica) completeAll(ctx context.Context, read reader, c *completion, waiting []incomplete, visit func(int, row.Row) error) error {
	var lacking []int
	for _, w := range waiting {
		c.gather(w.version)
		for i, cell := range c.cells {
			if cell.IsUnchanged() && !slices.Contains(lacking, i) {
				lacking = append(lacking, i)
			}
		}
	}
	slices.Sort(lacking)
	var values []row.Cell
	return read(ctx, r.columnsAt(lacking), distinctRows(waiting), func(position int64, stored row.Row) (err error) {
		for values = stored.Cells(values[:0]); len(waiting) > 0 && int64(waiting[0].place.Row) == position && err == nil; waiting = waiting[1:] {
			v := waiting[0].version
			c.gather(v)
			for n, i := range lacking {
				if c.cells[i].IsUnchanged() {
					c.cells[i] = values[n]
				}
			}
			delete(c.found, v)
			err = visit(int(v), c.join())
		}
		return err
	})
}

func distinctRows(waiting []incomplete) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for i, w := range waiting {
			if (i == 0 || w.place != waiting[i-1].place) && !yield(int64(w.place.Row)) {
				return
			}
		}
	}
}
