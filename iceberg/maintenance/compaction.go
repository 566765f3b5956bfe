package maintenance

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"serac/iceberg"
	"serac/iceberg/internal/spill"
	"serac/internal/row"
)

// Compaction holds the same rows as some files of a table, in fewer files and without the deleted ones, or in the
// table's present layout. It is made from one version, and can be applied to a later one.
type Compaction struct {
	base *iceberg.Table
	// newData have the live rows of oldData.
	oldData, newData []iceberg.File
	// origins has, for each row of newData, the number of its old file in the upper half and its position in the lower.
	origins *spill.Numbers
	// changesLayout is set if some files are rewritten for the layout's sake.
	changesLayout bool
	// newDeletes replace oldDeletes, and name only rows of files that stay.
	oldDeletes, newDeletes []iceberg.File
	// deletedLater has the rows of oldData that were deleted since base. Rebase fills it.
	deletedLater iceberg.Deletes
}

// Compact writes a compaction's files. It returns nil if there is nothing to gain. The result must be closed.
func Compact(ctx context.Context, t *iceberg.Table, effort Effort) (*Compaction, error) {
	data, deleteFiles, err := t.Files(ctx)
	if err != nil {
		return nil, err
	}
	p := newPlan(t, effort, data, deleteFiles)
	data, deleteFiles = p.files()
	contents, deleted, err := t.Reader().ReadDeletes(ctx, deleteFiles)
	if err != nil {
		return nil, err
	}
	p.deleted = deleted

	c := &Compaction{base: t, origins: spill.NewNumbers(t.Warehouse.SpillDir, t.Warehouse.TempSpace)}
	c.oldData, c.changesLayout = p.chooseData()
	staying := iceberg.Locations(data)
	for _, file := range c.oldData {
		delete(staying, file.Location())
	}
	// A delete file is rewritten if it is one of many, or if it names a data file that is going or gone.
	var surviving iceberg.Deletes
	toMerge := p.allDeletesToMerge()
	isLeaving := func(location string) bool { return !staying[location] }
	for i, file := range deleteFiles {
		if toMerge[file.Location()] || slices.ContainsFunc(contents[i].Locations(), isLeaving) {
			c.oldDeletes = append(c.oldDeletes, file)
			surviving.Merge(contents[i], staying)
		}
	}
	if len(c.oldData)+len(c.oldDeletes) == 0 {
		return nil, nil
	}
	if err := c.write(ctx, p, data, surviving); err != nil || !c.isGain() {
		c.Discard(ctx)
		return nil, err
	}
	return c, nil
}

func (c *Compaction) write(ctx context.Context, p *plan, data []iceberg.File, surviving iceberg.Deletes) (err error) {
	writer := c.base.NewWriter()
	c.newData, err = writer.Rewrite(ctx, c.oldData, p.deleted, c.origins.Add)
	if err != nil {
		writer.Discard(ctx)
		return err
	}
	// Small files will soon be merged again. The deletes of large ones should not have to be rewritten with theirs.
	for _, small := range []bool{true, false} {
		ofThatSize := slices.DeleteFunc(slices.Clone(data), func(file iceberg.File) bool {
			return p.isSmall(file) != small
		})
		var part iceberg.Deletes
		part.Merge(surviving, iceberg.Locations(ofThatSize))
		files, err := c.base.WriteDeletes(ctx, part)
		c.newDeletes = append(c.newDeletes, files...)
		if err != nil {
			return err
		}
	}
	return nil
}

// isGain is false if files had to end early, so that the same ones would be written again and again.
func (c *Compaction) isGain() bool {
	return c.changesLayout ||
		len(c.newData)+len(c.newDeletes) < len(c.oldData)+len(c.oldDeletes) ||
		countRows(c.newDeletes) < countRows(c.oldDeletes)
}

// Rows is how many rows the compaction moves.
func (c *Compaction) Rows() int64 { return countRows(c.newData) }

// Discard deletes the compaction's files. Never call it once its change has been given to a commit.
func (c *Compaction) Discard(ctx context.Context) {
	c.base.Discard(ctx, slices.Concat(c.newData, c.newDeletes))
	c.Close()
}

// Close frees what Rebase and Moves need.
func (c *Compaction) Close() { c.origins.Close() }

// Rebase returns the change that applies the compaction to a version, or nil if that has other columns or no longer
// has all the old files. The rows that were deleted meanwhile are deleted at their new addresses.
func (c *Compaction) Rebase(ctx context.Context, now *iceberg.Table) (*iceberg.Change, error) {
	data, deleteFiles, err := now.Files(ctx)
	if err != nil {
		return nil, err
	}
	live := iceberg.Locations(data, deleteFiles)
	removed := slices.Concat(c.oldData, c.oldDeletes)
	isGone := func(file iceberg.File) bool { return !live[file.Location()] }
	if !slices.Equal(now.Columns, c.base.Columns) || slices.ContainsFunc(removed, isGone) {
		return nil, nil
	}
	_, baseDeletes, err := c.base.Files(ctx)
	if err != nil {
		return nil, err
	}
	known := iceberg.Locations(baseDeletes)
	laterFiles := slices.DeleteFunc(deleteFiles, func(file iceberg.File) bool { return known[file.Location()] })
	laterFiles = iceberg.DeletesFor(c.oldData, laterFiles)
	_, later, err := now.Reader().ReadDeletes(ctx, laterFiles)
	if err != nil {
		return nil, err
	}
	change := &iceberg.Change{Table: now, Data: c.newData, Deletes: c.newDeletes, Removed: removed}
	c.deletedLater.Merge(later, iceberg.Locations(c.oldData))
	if len(c.deletedLater.Locations()) == 0 {
		return change, nil
	}

	// The later delete files are replaced too: by their rows in files that stay, and the new addresses of the others.
	for _, location := range later.Locations() {
		if !live[location] || !c.deletedLater.In(location).IsEmpty() {
			later.Forget(location)
		}
	}
	if err := c.addNewAddresses(&later); err != nil {
		return nil, err
	}
	rewritten, err := now.WriteDeletes(ctx, later, c.newData...)
	change.Deletes = slices.Concat(c.newDeletes, rewritten)
	change.Removed = slices.Concat(removed, laterFiles)
	return change, err
}

// addNewAddresses adds those of the rows in deletedLater to a set.
func (c *Compaction) addNewAddresses(deletes *iceberg.Deletes) error {
	later := make([]*roaring.Bitmap, len(c.oldData))
	for number, file := range c.oldData {
		later[number] = c.deletedLater.In(file.Location())
	}
	nextOrigin := c.origins.Read()
	for _, file := range c.newData {
		for position := range uint32(file.Rows()) {
			origin, err := nextOrigin()
			if err != nil {
				return err
			}
			if later[origin>>32].Contains(uint32(origin)) {
				deletes.Add(file.Location(), position)
			}
		}
	}
	return nil
}

// Moves visits some columns of each row that is live after Rebase, with its old and its new address.
func (c *Compaction) Moves(
	ctx context.Context, columns []row.Column, visit func(from, to iceberg.RowAddress, r row.Row) error,
) error {
	nextOrigin := c.origins.Read()
	visitRow := func(location string, position uint32, r row.Row) error {
		origin, err := nextOrigin()
		if err != nil {
			return err
		}
		from := iceberg.RowAddress{Location: c.oldData[origin>>32].Location(), Position: uint32(origin)}
		if c.deletedLater.Has(from.Location, from.Position) {
			return nil
		}
		return visit(from, iceberg.RowAddress{Location: location, Position: position}, r)
	}
	return c.base.Reader().ScanFiles(ctx, c.newData, iceberg.Deletes{}, columns, visitRow)
}
