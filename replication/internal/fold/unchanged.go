package fold

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"serac/iceberg"
	"serac/internal/row"
	"serac/staging"
)

// incomplete is a surviving version with unchanged values that only the stored row has.
type incomplete struct {
	version version
	place   staging.RowAddress
}

// assembler puts a row together from its versions.
type assembler struct {
	cells, older []row.Cell
	row          row.Row
	// mixed is set if cells are from more than one version.
	mixed bool
}

// gather sets cells to a version's values, as far as the changes hold them. If some are still unchanged,
// it returns the step that replaced the oldest version.
func (a *assembler) gather(f *folding, v version) (oldest *step) {
	a.cells, a.mixed = f.changes[v].New.Cells(a.cells[:0]), false
	for slices.ContainsFunc(a.cells, row.Cell.IsUnchanged) {
		if oldest = &f.steps[v]; oldest.previous < 0 {
			return oldest
		}
		v, a.mixed = oldest.previous, true
		a.older = f.changes[v].New.Cells(a.older[:0])
		for i, cell := range a.cells {
			if cell.IsUnchanged() {
				a.cells[i] = a.older[i]
			}
		}
	}
	return nil
}

func (a *assembler) join() row.Row {
	a.row = a.row[:0]
	for _, cell := range a.cells {
		a.row = append(a.row, cell...)
	}
	return a.row
}

// writeSurvivors writes in the order of the keys, which keeps the index's additions sorted.
func (r *Replica) writeSurvivors(ctx context.Context, f *folding) error {
	var a assembler
	var waiting []incomplete
	for _, s := range f.slots {
		if s.current < 0 {
			continue
		}
		switch oldest := a.gather(f, s.current); {
		case oldest == nil:
			complete := f.changes[s.current].New
			if a.mixed {
				complete = a.join()
			}
			if err := r.write(ctx, complete); err != nil {
				return err
			}
		case oldest.previous == stored:
			waiting = append(waiting, incomplete{s.current, f.slots[oldest.from].place})
		default:
			return ErrMissingRow
		}
	}
	if len(waiting) == 0 {
		return nil
	}
	slices.SortFunc(waiting, func(a, b incomplete) int {
		return cmp.Or(cmp.Compare(a.place.File, b.place.File), cmp.Compare(a.place.Row, b.place.Row))
	})
	files, err := r.readableFiles(ctx, waiting)
	for len(waiting) > 0 && err == nil {
		number := waiting[0].place.File
		count, _ := slices.BinarySearchFunc(waiting, number+1, func(w incomplete, next uint32) int { return cmp.Compare(w.place.File, next) })
		err = r.completeFrom(ctx, r.readerOf(r.index.File(number), files), f, waiting[:count])
		waiting = waiting[count:]
	}
	return err
}

// reader visits some columns of the rows at some positions of one location.
type reader func(ctx context.Context, columns []row.Column, positions iter.Seq[int64], visit func(int64, row.Row) error) error

func (r *Replica) readerOf(location string, files map[string]iceberg.File) reader {
	return func(ctx context.Context, columns []row.Column, positions iter.Seq[int64], visit func(int64, row.Row) error) error {
		if file, known := files[location]; known {
			return r.table.Reader().Read(ctx, file, columns, positions, visit)
		}
		if r.writer.Holds(location) {
			return r.writer.ReadHeld(ctx, columns, positions, visit)
		}
		if r.heap != nil {
			return r.heap.Read(ctx, location, columns, positions, visit)
		}
		return fmt.Errorf("the row index names %s, which the table does not have", location)
	}
}

// readableFiles returns the table's files and the batch's, by location. The open one is completed only if
// it is needed.
func (r *Replica) readableFiles(ctx context.Context, waiting []incomplete) (map[string]iceberg.File, error) {
	if slices.ContainsFunc(waiting, func(w incomplete) bool { return r.index.File(w.place.File) == r.writer.OpenFile() }) {
		if err := r.Spill(); err != nil {
			return nil, err
		}
	}
	committed, _, err := r.table.Files(ctx)
	files := map[string]iceberg.File{}
	for _, file := range slices.Concat(committed, r.copied, r.writer.Finished()) {
		files[file.Location()] = file
	}
	return files, err
}

// completeFrom writes rows whose stored versions are all in one file, reading only the columns they lack.
func (r *Replica) completeFrom(ctx context.Context, read reader, f *folding, waiting []incomplete) error {
	var a assembler
	var lacking []int
	for _, w := range waiting {
		a.gather(f, w.version)
		for i, cell := range a.cells {
			if cell.IsUnchanged() && !slices.Contains(lacking, i) {
				lacking = append(lacking, i)
			}
		}
	}
	slices.Sort(lacking)
	positions := func(yield func(int64) bool) {
		for _, w := range waiting {
			if !yield(int64(w.place.Row)) {
				return
			}
		}
	}
	next := 0
	return read(ctx, r.columnsAt(lacking), positions, func(_ int64, values row.Row) error {
		a.gather(f, waiting[next].version)
		next++
		for _, i := range lacking {
			var value row.Cell
			if value, values = values.Next(); a.cells[i].IsUnchanged() {
				a.cells[i] = value
			}
		}
		return r.write(ctx, a.join())
	})
}
