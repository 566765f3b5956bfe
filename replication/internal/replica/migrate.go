package replica

import (
	"bytes"
	"context"

	"serac/internal/row"
	"serac/replication/internal/changelog"
	"serac/replication/source"
)

// This file has the changes that a draft makes to all its rows, without the source. Its slice must be empty.

// Rewrite replaces each row by what a function appends for it.
func (d *Draft) Rewrite(ctx context.Context, at source.Position, edit func(to, from row.Row) row.Row) error {
	load := d.template.Version.NewLoad()
	d.parts = append(d.parts, load)
	writer := load.NewWriter()
	stamp := changelog.OwnStamp(at)
	key := d.template.Mapping.Shape.Key
	var edited row.Row
	err := d.Rows.Scan(ctx, d.columns(), func(r row.Row) error {
		edited = edit(edited[:0], r)
		if d.log != nil && key != nil && !bytes.Equal(r, edited) {
			update := source.Change{Operation: source.Update, OldKey: keyOf(r, key), New: edited}
			if err := d.log.Write(ctx, update, key, stamp); err != nil {
				return err
			}
		}
		return writer.Write(ctx, edited)
	})
	if err != nil {
		return err
	}
	if err := writer.Close(); err != nil {
		return err
	}
	if err := load.Finish(ctx); err != nil {
		return err
	}
	if _, err := d.Rows.Apply(ctx, []source.Change{{Operation: source.Truncate}}); err != nil {
		return err
	}
	if err := d.Rows.AddLoad(load); err != nil {
		return err
	}
	return d.restateWithoutKey(ctx, stamp)
}

// DeleteIf removes the rows that a function picks. It gets the cells of all columns, of which only some that it asks
// for are sure to have their values.
func (d *Draft) DeleteIf(ctx context.Context, at source.Position, needed []int, picks func([]row.Cell) bool) error {
	stamp := changelog.OwnStamp(at)
	key := d.template.Mapping.Shape.Key
	isRead := make([]bool, len(d.columns()))
	for _, number := range needed {
		isRead[number] = true
	}
	if d.log != nil {
		for _, number := range key {
			isRead[number] = true
		}
	}
	var read []row.Column
	for number, column := range d.columns() {
		if isRead[number] {
			read = append(read, column)
		}
	}
	cells := make([]row.Cell, len(isRead))
	err := d.Rows.DeleteIf(ctx, read, func(r row.Row) (bool, error) {
		for number := range cells {
			if isRead[number] {
				cells[number], r = r.Next()
			}
		}
		picked := picks(cells)
		if !picked || d.log == nil || key == nil {
			return picked, nil
		}
		return true, d.log.Write(ctx, source.Change{Operation: source.Delete, OldKey: pick(cells, key)}, key, stamp)
	})
	if err != nil {
		return err
	}
	return d.restateWithoutKey(ctx, stamp)
}

// restateWithoutKey is for a table whose change log cannot name the rows that have changed.
func (d *Draft) restateWithoutKey(ctx context.Context, stamp changelog.Stamp) error {
	if d.log == nil || d.template.Mapping.Shape.Key != nil {
		return nil
	}
	return d.log.Restate(ctx, d.Rows.Scan, d.columns(), stamp)
}

func keyOf(r row.Row, key []int) row.Row { return pick(r.Cells(nil), key) }

func pick(cells []row.Cell, numbers []int) (picked row.Row) {
	for _, number := range numbers {
		picked = append(picked, cells[number]...)
	}
	return picked
}
