package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"

	"serac/iceberg/layout"
	"serac/internal/pgerror"
	"serac/internal/row"
)

// heldRows describes the rows that a Writer holds back in its sorter. Such a row's address is a location that no file
// has, and the number of rows that were held before it.
type heldRows struct {
	// ctx is the context of the last Write. Flush writes the rows under it.
	ctx      context.Context
	location string
	count    uint64
}

// RowTracker keeps track of a Writer's rows by their addresses.
type RowTracker struct {
	// Deletes may name rows that are held back. A Flush leaves those out, and takes them from the set.
	Deletes *Deletes
	// Moved is told where a Flush has put each of the other held rows.
	Moved func(from, to RowAddress, r row.Row) error
}

// Full reports that the writer holds back as much as it should.
func (w *Writer) Full() bool {
	return w.sorter != nil && (w.sorter.Rows.Full() || w.held.count >= math.MaxInt32)
}

// Holds reports whether a location is that of the rows that are held back.
func (w *Writer) Holds(location string) bool { return location == w.held.location }

// hold keeps a row in the sorter, which must have just inspected it, and returns a provisional address for the row.
func (w *Writer) hold(ctx context.Context, r row.Row) (RowAddress, error) {
	w.held.ctx = ctx
	if w.held.location == "" {
		w.held.location = "held:" + uuid.NewString()
	}
	position := w.held.count
	w.held.count++
	return RowAddress{w.held.location, uint32(position)}, w.holdTagged(r, position)
}

func (w *Writer) holdTagged(r row.Row, tag uint64) error {
	err := w.sorter.Hold(r, tag)
	if !errors.Is(err, layout.ErrTooManyPartitions) {
		return err
	}
	name := w.table.Name
	return &TableError{name, pgerror.New(pgerror.ProgramLimitExceeded,
		"the rows for table %q fall into more than %d partitions", name, layout.MaxPartitions).
		WithHint("Choose fewer with ALTER TABLE … SET (partition_by = …): a longer period, bucket or truncate.")}
}

// writeHeld moves the held rows into files, and tells the tracker.
func (w *Writer) writeHeld() error {
	held := w.held
	w.held = heldRows{}
	if w.tracker == nil {
		return w.drain(held.ctx, nil, func(uint64, RowAddress, row.Row) error { return nil })
	}
	deleted := w.tracker.Deletes.byFile[held.location]
	w.tracker.Deletes.Forget(held.location)
	return w.drain(held.ctx, deleted, func(tag uint64, to RowAddress, r row.Row) error {
		return w.tracker.Moved(RowAddress{held.location, uint32(tag)}, to, r)
	})
}

// drain writes the sorter's rows into new files, except for those whose tags are in skipped, which may be nil.
func (w *Writer) drain(
	ctx context.Context, skipped *roaring.Bitmap, written func(uint64, RowAddress, row.Row) error,
) error {
	if w.sorter.HasOrder() {
		w.files.order = new(w.table.Metadata.SortOrder())
	}
	return w.sorter.Drain(func(within *layout.Partition, tag uint64, r row.Row) error {
		if skipped != nil && skipped.Contains(uint32(tag)) {
			return nil
		}
		if within != w.files.partition {
			if err := w.files.roll(within); err != nil {
				return err
			}
		}
		address, err := w.files.write(ctx, r)
		if err != nil {
			return err
		}
		return written(tag, address, r)
	})
}

// Absorb takes over the rows that another writer for the same version holds back, so that each partition gets them
// in one file. Neither may have a RowTracker.
func (w *Writer) Absorb(ctx context.Context, other *Writer) (err error) {
	if other.held.location == "" {
		return nil
	}
	w.sorter.Rows.Absorb(other.sorter.Rows)
	w.held = heldRows{ctx, cmp.Or(w.held.location, other.held.location), w.held.count + other.held.count}
	other.resetSorter()
	if w.Full() {
		_, err = w.Flush()
	}
	return err
}

// ReadHeld is Reader.Read for the rows that are held back. Visit may write more rows.
func (w *Writer) ReadHeld(
	ctx context.Context, columns []row.Column, positions iter.Seq[int64], visit PositionVisitor,
) error {
	var numbers []int
	for _, column := range columns {
		number := row.IndexOf(w.table.Columns, column.Name)
		numbers = append(numbers, number)
	}
	var cells []row.Cell
	// Each round reads the run of the sorter that has the next wanted row.
	for wanted := slices.Collect(positions); len(wanted) > 0; {
		found := map[int64]row.Row{}
		end, err := w.sorter.Rows.Around(wanted[0], func(key, r []byte) error {
			position := int64(layout.TagOf(key))
			if _, isWanted := slices.BinarySearch(wanted, position); isWanted {
				cells = row.Row(r).Cells(cells[:0])
				for _, number := range numbers {
					found[position] = append(found[position], cells[number]...)
				}
			}
			return ctx.Err()
		})
		if err != nil {
			return err
		}
		if end <= wanted[0] {
			return fmt.Errorf("no row %d is held back", wanted[0])
		}
		for ; len(wanted) > 0 && wanted[0] < end; wanted = wanted[1:] {
			if err := visit(wanted[0], found[wanted[0]]); err != nil {
				return err
			}
		}
	}
	return nil
}
