package tablesync

import (
	"context"
	"fmt"
	"slices"

	"serac/internal/row"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// migrate brings a draft to the sync's position, but for the regions that were refilled. It does not ask the source.
// The change log gets the first edited rows at start.
func (d *draft) migrate(ctx context.Context, start source.Position) error {
	for _, step := range d.job.sync.Steps() {
		if err := d.takeStep(ctx, step, start); err != nil {
			return err
		}
		if err := d.playUntil(ctx, step.Until); err != nil {
			return err
		}
		start = step.Until
	}
	return nil
}

func (d *draft) takeStep(ctx context.Context, migration subscription.Step, start source.Position) error {
	j := d.job
	edits, err := j.editsOf(&migration.Migration)
	if err != nil {
		return err
	}
	if !j.columns.CanTell(slices.Concat(migration.Emptied, migration.Refilled)) {
		return j.errConverted()
	}
	// The held changes have the new values already.
	if len(edits) > 0 {
		if err := j.locally(ctx, func() error { return d.Rewrite(ctx, start, edits.appendRow) }); err != nil {
			return err
		}
	}
	if err := d.playUntil(ctx, migration.At); err != nil {
		return err
	}
	// A partial replica may be there to keep just those rows.
	if j.sync.Partial {
		return nil
	}
	for _, id := range migration.NotNull {
		if err := j.locally(ctx, func() error { return d.checkNotNull(ctx, id) }); err != nil {
			return err
		}
	}
	if len(migration.Emptied) == 0 {
		return nil
	}
	return j.locally(ctx, func() error { return d.empty(ctx, migration.Emptied) })
}

// checkNotNull has a table compared if it has a NULL in the column with an ID.
func (d *draft) checkNotNull(ctx context.Context, id int) error {
	j := d.job
	column := j.columns.Stored()[j.columns.ByID(id)]
	return d.Rows.Scan(ctx, []row.Column{column}, func(r row.Row) error {
		if !row.Cell(r).IsNull() {
			return nil
		}
		return &source.Stale{
			Tables: []string{j.template.Source.ID},
			Reason: fmt.Sprintf("A partition has lost its rows, and a NULL in column %q may be from any.", column.Name),
		}
	})
}

// errConverted has a table compared, since the migration is in terms of values that the replica does not have.
func (j *syncJob) errConverted() error {
	return &source.Stale{
		Tables: []string{j.template.Source.ID},
		Reason: "A migration depends on a column that has another type in the replica.",
	}
}

func (d *draft) empty(ctx context.Context, regions []source.Region) error {
	columns := d.job.columns
	var needed []int
	for _, condition := range slices.Concat(regions...) {
		needed = append(needed, columns.Fed[columns.ByID(condition.Column)])
	}
	isInRegions := columns.InRegions(regions)
	return d.DeleteIf(ctx, d.at, needed, func(cells []row.Cell) bool {
		return isInRegions(func(column int) row.Cell { return cells[columns.Fed[column]] })
	})
}

// edits append the new cell for an old one, by the number of the replica's column.
type edits map[int]func(to row.Row, old row.Cell) row.Row

func (e edits) appendRow(to, from row.Row) row.Row {
	for number := 0; len(from) > 0; number++ {
		var cell row.Cell
		cell, from = from.Next()
		if edit := e[number]; edit != nil {
			to = edit(to, cell)
		} else {
			to = append(to, cell...)
		}
	}
	return to
}

// editsOf passes over the columns that have been dropped since.
func (j *syncJob) editsOf(migration *source.Migration) (edits, error) {
	all := edits{}
	for column, id := range j.columns.Source.ColumnIDs {
		number := j.columns.Fed[column]
		if cell, hasDefault := migration.Defaults[id]; hasDefault {
			converted, err := j.template.Mapping.Convert(column, cell)
			if err != nil {
				return nil, err
			}
			all[number] = func(to row.Row, _ row.Cell) row.Row { return append(to, converted...) }
		} else if labels := migration.Labels[id]; len(labels) > 0 {
			if j.template.Mapping.Converts(column) {
				return nil, j.errConverted()
			}
			isList := j.columns.Source.Columns[column].Type.IsList()
			all[number] = func(to row.Row, old row.Cell) row.Row { return appendRelabelled(to, old, labels, isList) }
		}
	}
	return all, nil
}

func appendRelabelled(to row.Row, old row.Cell, labels map[string]string, isList bool) row.Row {
	if old.IsNull() {
		return to.AppendNull()
	}
	if isList {
		to, mark := to.Open()
		for _, element := range row.Row(old.Value()).Cells(nil) {
			to = appendRelabelled(to, element, labels, false)
		}
		to.Close(mark)
		return to
	}
	if label, isRenamed := labels[string(old.Value())]; isRenamed {
		return to.Append([]byte(label))
	}
	return append(to, old...)
}
