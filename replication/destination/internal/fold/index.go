package fold

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"serac/iceberg"
	"serac/iceberg/maintenance"
	"serac/internal/row"
	"serac/staging"
)

// rowIndex has the address of each row of a table with its batch. Index is nil until a change has to find a row, so a
// table that only grows never pays for one.
//
// The batch has its own copy. What is saved in staging describes committed snapshots, and those about to be committed,
// so the end of a batch or of the process takes nothing from it.
type rowIndex struct {
	*staging.Index
	store *staging.Store
	// name is "" for an index that is never saved.
	name string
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

// DropIndex closes the batch's index, which is built again if the batch needs one. What is saved stays.
func (b *Batch) DropIndex() {
	if b.index.exists() {
		b.index.Close()
		b.index.Index = nil
	}
}

// ReopenIndex replaces the batch's index by the one that is saved for its base, if there is one.
func (b *Batch) ReopenIndex() {
	b.DropIndex()
	if b.savesIndexOf(b.base) {
		b.index.Index = b.index.store.OpenIndex(b.index.name, b.indexVersion(b.base))
	}
}

func (b *Batch) savesIndexOf(base Base) bool { return b.index.name != "" && base.ID() != "" }

// SaveIndex comes before the commit of a base that has the rows which the index now describes. Whether or not that
// commit takes place, the next batch on the table finds an index.
func (b *Batch) SaveIndex(next Base) error {
	if !b.index.exists() || !b.savesIndexOf(next) {
		return nil
	}
	// Any other version is left from a commit that has failed, or from a crash just after one.
	b.index.store.DropIndex(b.index.name, b.indexVersion(b.base), b.indexVersion(next))
	return b.index.Save(b.index.name, b.indexVersion(next))
}

// indexVersion names a base and the key that an index describes.
func (b *Batch) indexVersion(base Base) string { return base.ID() + b.keyFormat() }

// keyFormat is the same for two batches on a table only if they give every row the same key.
func (b *Batch) keyFormat() (format string) {
	for i, column := range b.columnsAt(b.keys.columns) {
		format += fmt.Sprint(" ", column.FieldID, " ", b.keys.packedType(i, column.Type))
	}
	return format
}

// sharedIndex is an index on its way from one batch to others. The zero value has none.
type sharedIndex struct {
	index     *staging.Index
	keyFormat string
}

// shareIndex returns a copy of the batch's index, which must be closed.
func (b *Batch) shareIndex() (sharedIndex, error) {
	if !b.index.exists() {
		return sharedIndex{}, nil
	}
	index, err := b.index.Clone()
	return sharedIndex{index: index, keyFormat: b.keyFormat()}, err
}

// adoptIndex replaces the batch's index by a copy of one that describes the rows which the batch now has.
func (b *Batch) adoptIndex(shared sharedIndex) (err error) {
	b.DropIndex()
	if shared.index != nil && shared.keyFormat == b.keyFormat() {
		b.index.Index, err = shared.index.Clone()
	}
	return err
}

func (s *sharedIndex) close() {
	if s.index != nil {
		s.index.Close()
		s.index = nil
	}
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

// probeIndex is staging.Index.Probe. It builds the index if there is none, or if that proves damaged, which may move
// rows and renumbers the files.
func (b *Batch) probeIndex(ctx context.Context, keys []staging.Key, found func(int, staging.RowAddress)) error {
	if !b.index.exists() {
		if err := b.extendSavedIndex(ctx); err != nil {
			return err
		}
	}
	if b.index.exists() {
		if err := b.index.Probe(keys, found); !errors.Is(err, staging.ErrDamaged) {
			return err
		}
	}
	if err := b.buildIndex(ctx); err != nil {
		return err
	}
	return b.index.Probe(keys, found)
}

// extendSavedIndex gives a batch that has only added rows, such as a load's, its base's index with those rows. It does
// nothing if none is saved.
func (b *Batch) extendSavedIndex(ctx context.Context) error {
	written, err := b.completeFiles()
	if err != nil || !b.keepsBase() {
		return err
	}
	b.ReopenIndex()
	if err := b.indexFiles(ctx, slices.Concat(b.files, written)); err != nil {
		b.DropIndex()
		return err
	}
	return nil
}

// keepsBase reports whether the batch has removed no row.
func (b *Batch) keepsBase() bool { return !b.truncated && len(b.deletes.Locations()) == 0 }

// buildIndex reads the keys of the base and of the batch.
func (b *Batch) buildIndex(ctx context.Context) (err error) {
	b.DropIndex()
	defer func() {
		if err != nil {
			b.DropIndex()
		}
	}()
	written, err := b.completeFiles()
	if err != nil {
		return err
	}
	b.index.Index = b.index.store.NewIndex()
	if err := b.indexBase(ctx); err != nil {
		return err
	}
	return b.indexFiles(ctx, slices.Concat(b.files, written))
}

// indexBase fills an empty index with the rows of the base that the batch has left.
func (b *Batch) indexBase(ctx context.Context) error {
	if b.truncated {
		return nil
	}
	if err := b.base.Scan(ctx, b.columnsAt(b.keys.columns), b.indexRow); err != nil {
		return err
	}
	if !b.keepsBase() || !b.savesIndexOf(b.base) {
		return nil
	}
	// The scan need not be repeated if this batch never commits.
	return b.index.Save(b.index.name, b.indexVersion(b.base))
}

// indexFiles adds the rows of some files to the index, if there is one.
func (b *Batch) indexFiles(ctx context.Context, files []iceberg.File) error {
	if !b.index.exists() {
		return nil
	}
	return b.fileTable.Reader().ScanFiles(ctx, files, iceberg.Deletes{}, b.columnsAt(b.keys.columns), b.indexRow)
}

func (b *Batch) indexRow(location string, position uint32, keyCells row.Row) error {
	if b.deletes.Has(location, position) {
		return nil
	}
	return b.index.Add(b.keys.ofCells(keyCells), b.index.address(location, position))
}

func (b *Batch) columnsAt(numbers []int) (columns []row.Column) {
	for _, number := range numbers {
		columns = append(columns, b.fileTable.Columns[number])
	}
	return columns
}

const (
	// A compaction of up to fewMoves rows is always followed.
	fewMoves = 8_000_000
	// mostDeadFiles bounds the numbers that an index has spent on files that are gone.
	mostDeadFiles = 100_000
)

// isWorthFollowing reports whether an index should follow a compaction of some files, rather than be built anew. A
// move takes two entries, and a new index one for each row.
func (x *rowIndex) isWorthFollowing(compaction *maintenance.Compaction, data []iceberg.File) bool {
	var rows int64
	for _, file := range data {
		rows += file.Rows()
	}
	return compaction.Rows() <= max(fewMoves, rows/2) && x.Files() <= len(data)+mostDeadFiles
}

// FollowCompaction tells the index where a compaction moves rows, before that is committed. It takes all data files of
// the base. The batch must be empty. SaveIndex and Rebase must follow, or ReopenIndex after any failure.
func (b *Batch) FollowCompaction(ctx context.Context, compaction *maintenance.Compaction, data []iceberg.File) error {
	if !b.index.exists() || !b.index.isWorthFollowing(compaction, data) {
		b.DropIndex()
		return nil
	}
	b.index.KeepFiles(iceberg.Locations(data))
	err := compaction.Moves(ctx, b.columnsAt(b.keys.columns), func(from, to iceberg.RowAddress, cells row.Row) error {
		return b.index.move(b.keys.ofCells(cells), from, to)
	})
	// A failure of the index comes back here. Staging that has no room for the moves must not hold up compactions.
	if indexErr := b.index.Flush(); indexErr != nil {
		slog.Warn("a row index could not follow a compaction, and will be built again",
			"table", b.fileTable.Name.String(), "error", indexErr)
		b.DropIndex()
		return nil
	}
	return err
}
