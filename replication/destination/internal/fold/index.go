package fold

import (
	"context"
	"fmt"
	"slices"

	"serac/iceberg"
	"serac/iceberg/maintenance"
	"serac/internal/row"
	"serac/staging"
)

// rowIndex has the address of each row of a table with its batch. Index is nil until a change has to find a row, so a
// table that only grows never pays for one.
type rowIndex struct {
	*staging.Index
	store *staging.Store
	name  string
}

func (x *rowIndex) exists() bool { return x.Index != nil }

func (x *rowIndex) address(location string, position uint32) staging.RowAddress {
	return staging.RowAddress{File: x.FileNumber(location), Row: position}
}

func (x *rowIndex) move(key staging.Key, from, to iceberg.RowAddress) error {
	if err := x.Remove(key, x.address(from.Location, from.Position)); err != nil {
		return err
	}
	return x.Add(key, x.address(to.Location, to.Position))
}

func (x *rowIndex) flush() error {
	if !x.exists() {
		return nil
	}
	return x.Flush()
}

// DropIndex has the index built again when it is next needed.
func (b *Batch) DropIndex() error {
	b.index.Index = nil
	return b.index.store.DropIndex(b.index.name)
}

// indexVersion names the base and the key that an index describes.
func (b *Batch) indexVersion() string {
	version := b.base.ID()
	for _, column := range b.columnsAt(b.keys.columns) {
		version += fmt.Sprint(" ", column.FieldID, " ", column.Type.Kind)
	}
	return version
}

// write stores a row, and indexes it if there is an index.
func (b *Batch) write(ctx context.Context, stored row.Row) error {
	location, position, err := b.writer.Write(ctx, stored)
	if err != nil || !b.index.exists() {
		return err
	}
	return b.index.Add(b.keys.ofRow(stored), b.index.address(location, position))
}

// remove deletes a stored row.
func (b *Batch) remove(key staging.Key, address staging.RowAddress) error {
	b.deletes.Add(b.index.File(address.File), address.Row)
	return b.index.Remove(key, address)
}

// buildIndex reads the keys of the base and of the batch.
func (b *Batch) buildIndex(ctx context.Context) error {
	written, err := b.completeFiles()
	if err != nil {
		return err
	}
	if b.index.Index, err = b.index.store.NewIndex(b.index.name); err != nil {
		return err
	}
	columns := b.columnsAt(b.keys.columns)
	add := func(location string, position uint32, cells row.Row) error {
		if b.deletes.Has(location, position) {
			return nil
		}
		return b.index.Add(b.keys.ofCells(cells), b.index.address(location, position))
	}
	if !b.truncated {
		if err := b.base.Scan(ctx, columns, add); err != nil {
			return err
		}
	}
	return b.fileTable.Reader().ScanFiles(ctx, slices.Concat(b.files, written), iceberg.Deletes{}, columns, add)
}

func (b *Batch) columnsAt(numbers []int) (columns []row.Column) {
	for _, number := range numbers {
		columns = append(columns, b.fileTable.Columns[number])
	}
	return columns
}

const (
	// Past mostMoves, building the index anew when it is next needed is no slower than following a compaction.
	mostMoves = 8_000_000
	// mostDeadFiles bounds the names that an index keeps of files that are gone.
	mostDeadFiles = 20_000
)

// FollowCompaction tells the index where a compaction has moved rows. It takes the number of data files that the table
// has afterwards. The batch must be empty, and Rebase must follow.
func (b *Batch) FollowCompaction(ctx context.Context, compaction *maintenance.Compaction, dataFiles int64) error {
	if !b.index.exists() || compaction.Rows() > mostMoves || int64(b.index.Files()) > dataFiles+mostDeadFiles {
		return b.DropIndex()
	}
	err := compaction.Moves(ctx, b.columnsAt(b.keys.columns), func(from, to iceberg.RowAddress, cells row.Row) error {
		return b.index.move(b.keys.ofCells(cells), from, to)
	})
	if err != nil {
		return err
	}
	return b.index.flush()
}
