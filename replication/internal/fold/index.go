package fold

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"serac/iceberg"
	"serac/iceberg/maintenance"
	"serac/internal/row"
	"serac/replication/internal/target"
	"serac/staging"
)

// indexVersion names the snapshot and the key that an index describes.
func (r *Replica) indexVersion() string {
	version := fmt.Sprint(r.table.SnapshotID())
	for _, column := range r.columnsAt(r.keys.columns) {
		version += fmt.Sprint(" ", column.FieldID, " ", column.Type.Element().Kind)
	}
	return version
}

// write stores a row, and indexes it if there is an index.
func (r *Replica) write(ctx context.Context, stored row.Row) error {
	location, position, err := r.writer.Write(ctx, stored)
	if err != nil || r.index == nil {
		return err
	}
	return r.index.Add(r.keys.ofRow(stored), staging.RowAddress{File: r.index.FileNumber(location), Row: position})
}

// remove deletes a stored row.
func (r *Replica) remove(key staging.Key, place staging.RowAddress) error {
	r.deletes.Add(r.index.File(place.File), place.Row)
	return r.index.Remove(key, place)
}

func (r *Replica) move(key staging.Key, from, to iceberg.RowAddress) error {
	return cmp.Or(r.index.Remove(key, staging.RowAddress{File: r.index.FileNumber(from.Location), Row: from.Position}),
		r.index.Add(key, staging.RowAddress{File: r.index.FileNumber(to.Location), Row: to.Position}))
}

// buildIndex reads the keys of the table and of the batch.
func (r *Replica) buildIndex(ctx context.Context) error {
	written, err := r.flush()
	if err != nil {
		return err
	}
	if r.index, err = r.store.NewIndex(r.indexName); err != nil {
		return err
	}
	columns := r.columnsAt(r.keys.columns)
	add := func(location string, position uint32, cells row.Row) error {
		if r.deletes.Has(location, position) {
			return nil
		}
		return r.index.Add(r.keys.ofCells(cells), staging.RowAddress{File: r.index.FileNumber(location), Row: position})
	}
	if !r.replace {
		if err := (&target.Target{Table: r.table, Heap: r.heap}).Rows().Scan(ctx, columns, add); err != nil {
			return err
		}
	}
	return r.table.Reader().ScanFiles(ctx, slices.Concat(r.copied, written), iceberg.Deletes{}, columns, add)
}

func (r *Replica) columnsAt(numbers []int) (columns []row.Column) {
	for _, number := range numbers {
		columns = append(columns, r.table.Columns[number])
	}
	return columns
}

const (
	// Past mostMoves, building the index anew when it is next needed is no slower than following a compaction.
	mostMoves = 8_000_000
	// mostDeadFiles bounds the names that an index keeps of files that are gone.
	mostDeadFiles = 20_000
)

// Compacted starts the next batch on the version that a compaction has made. The batch must be empty.
func (r *Replica) Compacted(ctx context.Context, c *maintenance.Compaction, table *iceberg.Table) error {
	var err error
	if r.index == nil || c.Rows() > mostMoves || int64(r.index.Files()) > table.Totals().DataFiles+mostDeadFiles {
		r.index, err = nil, r.store.DropIndex(r.indexName)
	} else {
		err = c.Moves(ctx, r.columnsAt(r.keys.columns), func(from, to iceberg.RowAddress, cells row.Row) error {
			return r.move(r.keys.ofCells(cells), from, to)
		})
		err = cmp.Or(err, r.index.Flush())
	}
	if err == nil {
		r.Committed(table)
	}
	return err
}
