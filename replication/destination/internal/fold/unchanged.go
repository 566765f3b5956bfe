package fold

import (
	"context"
	"slices"

	"serac/internal/row"
)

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
	a.cells = f.changes[v].New.Cells(a.cells[:0])
	a.mixed = false
	for slices.ContainsFunc(a.cells, row.Cell.IsUnchanged) {
		if oldest = &f.steps[v]; oldest.previous < 0 {
			return oldest
		}
		v = oldest.previous
		a.mixed = true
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

// writeCompleted writes rows whose stored versions are all in one file, reading only the columns that they lack.
func (b *Batch) writeCompleted(ctx context.Context, read locationReader, f *folding, waiting []incomplete) error {
	var a assembler
	var lacking []int
	for _, w := range waiting {
		a.gather(f, w.version)
		lacking = addUnchanged(lacking, a.cells)
	}
	next := 0
	return read(b.columnsAt(lacking), func(_ int64, values row.Row) error {
		a.gather(f, waiting[next].version)
		next++
		for _, i := range lacking {
			var value row.Cell
			value, values = values.Next()
			if a.cells[i].IsUnchanged() {
				a.cells[i] = value
			}
		}
		return b.write(ctx, a.join())
	})
}
