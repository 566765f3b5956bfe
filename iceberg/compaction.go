package iceberg

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	spec "github.com/apache/iceberg-go"

	"serac/iceberg/internal/spill"
	"serac/internal/row"
)

// Compaction holds the same rows as some files of a table, in fewer files and without the deleted ones, or in the
// table's present layout. It is made from one version, and can be applied to a later one.
type Compaction struct {
	base *Table
	// deleted has all deleted rows of the partitions that it has examined.
	deleted Deletes
	// The live rows of data are in written. For each row there, origins has the number of its old file in the upper
	// half, and its position in the lower.
	data, written []File
	origins       *spill.Numbers
	// rearranges is set if some files are rewritten for the layout's sake.
	rearranges bool
	// deleteFiles are replaced by carried, which name only rows of files that stay.
	deleteFiles, carried []File
	// later has the rows of data that were deleted since base.
	later Deletes
}

// Compact writes a compaction's files. It returns nil if there is nothing to gain. The result must be closed.
func (t *Table) Compact(ctx context.Context, effort Effort) (_ *Compaction, err error) {
	data, deleteFiles, err := t.Files(ctx)
	if err != nil {
		return nil, err
	}
	c := &Compaction{base: t, origins: spill.NewNumbers(t.warehouse.SpillDir, t.warehouse.TempSpace)}
	plan := c.newPlan(effort, data, deleteFiles)
	data, deleteFiles = plan.examined()
	var parts []Deletes
	if parts, c.deleted, err = t.readDeletes(ctx, deleteFiles); err != nil {
		return nil, err
	}
	c.data, c.rearranges = plan.chooseData()
	staying, leaving := locationsOf(data), locationsOf(c.data)
	maps.DeleteFunc(staying, func(location string, _ bool) bool { return leaving[location] })

	var survivors Deletes
	many := plan.crowdedDeletes()
	for i, file := range deleteFiles {
		if many[file.Location()] || slices.ContainsFunc(parts[i].locations(), func(location string) bool { return !staying[location] }) {
			c.deleteFiles = append(c.deleteFiles, file)
			survivors.merge(parts[i], staying)
		}
	}
	if len(c.data)+len(c.deleteFiles) == 0 {
		return nil, nil
	}
	if err = c.write(ctx, plan, data, survivors); err != nil || !c.isGain() {
		c.Discard(ctx)
		return nil, err
	}
	return c, nil
}

func (c *Compaction) write(ctx context.Context, plan *compactionPlan, data []File, survivors Deletes) (err error) {
	out := c.base.newSeries(spec.EntryContentData)
	if err = c.writeRows(ctx, out); err == nil {
		c.written, err = out.flush()
	}
	if err != nil {
		out.discard(ctx)
		return err
	}
	// Small files will soon be merged again. The deletes of large ones should not have to be rewritten with theirs.
	for _, small := range []bool{true, false} {
		var part Deletes
		part.merge(survivors, locationsOf(slices.DeleteFunc(slices.Clone(data), func(file File) bool { return plan.isSmall(file) != small })))
		files, err := c.base.WriteDeletes(ctx, part)
		if c.carried = append(c.carried, files...); err != nil {
			return err
		}
	}
	return nil
}

func (c *Compaction) writeRows(ctx context.Context, out *series) error {
	number, arranger := 0, c.base.newArranger()
	scan := func(visit func(origin uint64, r row.Row) error) error {
		return c.base.ScanFiles(ctx, c.data, c.deleted, c.base.Columns, func(location string, position uint32, r row.Row) error {
			for c.data[number].Location() != location {
				number++
			}
			return cmp.Or(visit(uint64(number)<<32|uint64(position), r), ctx.Err())
		})
	}
	if arranger == nil {
		return scan(func(origin uint64, r row.Row) error {
			_, err := out.write(ctx, r)
			return cmp.Or(err, c.origins.Add(origin))
		})
	}
	defer arranger.sorter.Close()
	drain := func() error {
		return arranger.drain(ctx, out, nil, func(origin uint64, _ Place, _ row.Row) error { return cmp.Or(c.origins.Add(origin), ctx.Err()) })
	}
	err := scan(func(origin uint64, r row.Row) error {
		arranger.partitionKey(r)
		if err := arranger.hold(r, origin); err != nil || !arranger.sorter.Full() {
			return err
		}
		return drain()
	})
	if err != nil {
		return err
	}
	return drain()
}

// isGain is false if files had to end early, and the same ones would be written for ever.
func (c *Compaction) isGain() bool {
	return c.rearranges || len(c.written)+len(c.carried) < len(c.data)+len(c.deleteFiles) || countRows(c.carried) < countRows(c.deleteFiles)
}

func countRows(files []File) (rows int64) {
	for _, file := range files {
		rows += file.Rows()
	}
	return rows
}

// Rows is how many rows it moves.
func (c *Compaction) Rows() int64 { return countRows(c.written) }

// Discard deletes its files. Never call it once its change has been given to a commit.
func (c *Compaction) Discard(ctx context.Context) {
	c.base.Discard(ctx, slices.Concat(c.written, c.carried))
	c.Close()
}

// Close frees what Rebase and Moves need.
func (c *Compaction) Close() { c.origins.Close() }

// Rebase returns the change that applies the compaction to a version, or nil if that has lost some of its files.
// The rows that were deleted meanwhile are deleted in their new places.
func (c *Compaction) Rebase(ctx context.Context, now *Table) (*Change, error) {
	data, deleteFiles, err := now.Files(ctx)
	if err != nil {
		return nil, err
	}
	live, removed := locationsOf(data, deleteFiles), slices.Concat(c.data, c.deleteFiles)
	if !slices.Equal(now.Columns, c.base.Columns) || slices.ContainsFunc(removed, func(file File) bool { return !live[file.Location()] }) {
		return nil, nil
	}
	_, older, err := c.base.Files(ctx)
	if err != nil {
		return nil, err
	}
	known := locationsOf(older)
	newer := DeletesFor(c.data, slices.DeleteFunc(deleteFiles, func(file File) bool { return known[file.Location()] }))
	_, since, err := now.readDeletes(ctx, newer)
	if err != nil {
		return nil, err
	}
	change := &Change{Table: now, Data: c.written, Deletes: c.carried, Removed: removed}
	if c.later.merge(since, locationsOf(c.data)); len(c.later.byFile) == 0 {
		return change, nil
	}
	maps.DeleteFunc(since.byFile, func(location string, _ *roaring.Bitmap) bool { return !live[location] || c.later.count(location) > 0 })
	if err := c.translate(&since); err != nil {
		return nil, err
	}
	translated, err := now.WriteDeletes(ctx, since, c.written...)
	change.Deletes, change.Removed = slices.Concat(c.carried, translated), slices.Concat(removed, newer)
	return change, err
}

// translate adds the new places of the rows that were deleted later.
func (c *Compaction) translate(deletes *Deletes) error {
	later := make([]*roaring.Bitmap, len(c.data))
	for number, file := range c.data {
		later[number] = c.later.byFile[file.Location()]
	}
	next := c.origins.Read()
	for _, file := range c.written {
		for position := range uint32(file.Rows()) {
			origin, err := next()
			if err != nil {
				return err
			}
			if gone := later[origin>>32]; gone != nil && gone.Contains(uint32(origin)) {
				deletes.Add(file.Location(), position)
			}
		}
	}
	return nil
}

// Place is where a row is stored.
type Place struct {
	Location string
	Position uint32
}

// Moves visits some columns of each row that is live after Rebase, with its old and its new place.
func (c *Compaction) Moves(ctx context.Context, columns []row.Column, visit func(from, to Place, r row.Row) error) error {
	next := c.origins.Read()
	return c.base.ScanFiles(ctx, c.written, Deletes{}, columns, func(location string, position uint32, r row.Row) error {
		origin, err := next()
		if err != nil {
			return err
		}
		from := Place{c.data[origin>>32].Location(), uint32(origin)}
		if c.later.Has(from.Location, from.Position) {
			return nil
		}
		return visit(from, Place{location, position}, r)
	})
}
